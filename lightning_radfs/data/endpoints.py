"""The kinds of endpoint. Each holds a phenotype, and names the model that tests it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from lightning_radfs.stats.endpoints import ANY

if TYPE_CHECKING:  # Reading a study must not wait for torch.
    from torch import Tensor

    from lightning_radfs.stats.nulls.base import NullModel
    from lightning_radfs.stats.nulls.residual import ScaleModel

AFFECTED_SHARE, AFFECTED_PEOPLE = 0.1, 20  # of a scale, whichever is more
UNAFFECTED_SHARE = 0.2  # of a follow-up, at least


@dataclass(frozen=True)
class Endpoint(ABC):
    """One phenotype.

    Attributes:
        values: An entry or a row for each person, NaN where it is unknown.
        own: Covariates that adjust this endpoint only, such as its baseline.
        kind: What the user's tables and score files call it.
        subtype: Whether it may be one of several diagnoses that exclude each other.
    """

    values: np.ndarray
    own: pd.DataFrame | None = field(default=None, kw_only=True)
    kind: ClassVar[str]
    subtype: ClassVar[bool] = False

    @property
    def status(self) -> np.ndarray:
        """1 affected, 0 unaffected, NaN unknown. The unaffected train the network."""
        return self.values

    def null_model(self, covariates: "Tensor", strata: "Tensor | None" = None) -> "NullModel":
        """The fit on `[people, covariates]`, on their device, and within any small strata."""
        import torch

        from lightning_radfs.stats.covariates import winsorised

        if self.own is not None:
            own = winsorised(covariates.new_tensor(self.own.to_numpy(float)))[0]
            covariates = torch.cat([covariates, own], dim=1)
        return self._model(covariates, strata)

    @abstractmethod
    def _model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel": ...

    def take(self, people: np.ndarray) -> Self:
        """The endpoint of some people."""
        own = None if self.own is None else self.own.iloc[people]
        return replace(self._mapped(lambda part: part[people]), own=own)

    def without(self, people: np.ndarray) -> Self:
        """The endpoint, unknown for the people of a mask."""
        return self._mapped(lambda part: np.where(people, np.nan, part.T).T)

    def _mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        parts: dict[str, Any] = {
            name: change(part) for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        return replace(self, **parts)


class Binary(Endpoint):
    """Yes (1) or no (0)."""

    kind, subtype = "binary", True

    def _model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel":
        from lightning_radfs.stats.nulls.conditional import logistic_within

        return logistic_within(covariates.new_tensor(self.values), covariates, strata)


@dataclass(frozen=True)
class Ranked(Endpoint):
    """An endpoint that orders people.

    Attributes:
        affected: The worst of them.
        level: The value from which they are affected, or the time that a risk refers to.
        model: The module and class of its `NullModel`.
    """

    affected: np.ndarray
    level: float
    model: ClassVar[str]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The affected lie above the cut that comes nearest to the highest tenth."""
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        above = 1 - counts.cumsum()[:-1] / counts.sum()
        wanted = np.clip(AFFECTED_PEOPLE / counts.sum(), AFFECTED_SHARE, 0.5)
        too_few = np.minimum(above, 1 - above) * counts.sum() < 4.5
        cut = levels[1 + np.lexsort((np.abs(logit(above) - logit(wanted)), too_few))[0]]
        return cls(values, np.where(np.isnan(values), np.nan, values >= cut), float(cut))

    @property
    def status(self) -> np.ndarray:
        return self.affected

    @property
    def meaning(self) -> str:
        """What a risk is that of."""
        return f"{self.level:.4g} or more"

    @property
    def badness(self) -> tuple[np.ndarray, np.ndarray]:
        """Values of which the higher is the worse, and whether each was seen or is censored."""
        return self.values, np.ones(len(self.values), bool)

    @abstractmethod
    def profile(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distribution among the people of a mask, as points for a figure."""

    def predictor(self, covariates: "Tensor") -> np.ndarray:
        """Each person's fit, on the scale of the effects."""
        return self._model(covariates, None).predictor(self.level).numpy()

    def _model(self, covariates: "Tensor", strata: "Tensor | None") -> "ScaleModel":
        outcome, status = (covariates.new_tensor(part) for part in (self.values, self.status))
        model = resolve_name(f"lightning_radfs.stats.nulls.{self.model}")
        return model(outcome, status, covariates, strata)


class Graded(Ranked):
    """Ordered grades, of which the higher is the worse."""

    kind, model = "graded", "ordinal:ProportionalOdds"

    @property
    def meaning(self) -> str:
        return f"grade {self.level:.4g} or more"

    def profile(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share at each grade."""
        grades = np.unique(self.values[~np.isnan(self.values)])
        return grades, (self.values[people, None] == grades).mean(axis=0)


class Continuous(Ranked):
    """A measurement."""

    kind, model = "continuous", "normal:NormalScores"

    def profile(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Five quantiles."""
        shares = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
        return shares, np.quantile(self.values[people], shares)


class TimeToEvent(Ranked):
    """Rows of a time, and whether it ended in the event (1) or was censored (0)."""

    kind, model = "time", "cox:Cox"

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The affected had the event. If nearly everyone did, the latest count as unaffected."""
        time, event = values.T
        times = np.sort(time[event == 1])
        most = int((1 - UNAFFECTED_SHARE) * (~np.isnan(event)).sum())
        late = time >= max(times[most], np.nextafter(times[0], np.inf)) if len(times) > most else 0
        horizon = max(np.nanquantile(time, 0.5, method="lower"), times[0])
        return cls(values, event * (1 - late), float(horizon))

    @property
    def meaning(self) -> str:
        return f"an event by time {self.level:g}"

    @property
    def badness(self) -> tuple[np.ndarray, np.ndarray]:
        return -self.values[:, 0], self.values[:, 1] == 1

    def profile(self, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One less the Kaplan-Meier curve, until the last twentieth of everyone's follow-up."""
        time, event = self.values[people].T
        times, events = np.unique(time[event == 1], return_counts=True)
        free = np.cumprod(np.r_[1, 1 - events / (len(time) - np.sort(time).searchsorted(times))])
        grid = np.linspace(0, min(np.nanquantile(self.values[:, 0], 0.95), time.max()), 61)
        return grid, 1 - free[times.searchsorted(grid, "right")]


@dataclass(frozen=True)
class Pool(Endpoint):
    """Several endpoints as one. The affected are those of any part."""

    parts: tuple[Endpoint, ...]
    kind = "binary"

    @classmethod
    def of(cls, endpoints: list[Endpoint]) -> Self:
        return cls(np.fmax.reduce([endpoint.status for endpoint in endpoints]), tuple(endpoints))

    def _model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel":
        from lightning_radfs.stats.nulls.pooled import Pooled

        parts = [part.null_model(covariates, strata) for part in self.parts]
        return Pooled(parts, covariates.new_tensor(self.values), covariates, strata)


def with_pool(endpoints: dict[str, Endpoint]) -> dict[str, Endpoint]:
    """The endpoints and, if there are several, `any`."""
    return endpoints | {ANY: Pool.of([*endpoints.values()])} if len(endpoints) > 1 else endpoints
