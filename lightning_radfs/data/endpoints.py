"""The kinds of endpoint. Each holds a phenotype, and names the model that tests it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # Reading a study must not wait for torch.
    from torch import Tensor

    from lightning_radfs.stats.nulls.base import NullModel


@dataclass(frozen=True)
class Endpoint(ABC):
    """One phenotype. `values` has an entry for each person, NaN where it is unknown."""

    values: np.ndarray

    @property
    @abstractmethod
    def status(self) -> np.ndarray:
        """1 affected, 0 unaffected, NaN unknown. The unaffected train the network."""

    @abstractmethod
    def null_model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel":
        """The fit on `[people, covariates]`, on their device, and within any small strata."""


class Binary(Endpoint):
    """Yes (1) or no (0)."""

    @property
    def status(self) -> np.ndarray:
        return self.values

    def null_model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel":
        from lightning_radfs.stats.nulls.conditional import logistic_within

        return logistic_within(covariates.new_tensor(self.values), covariates, strata)


class Count(Endpoint):
    """How many of several endpoints a person has."""

    @classmethod
    def of(cls, endpoints: list[Endpoint]) -> "Count":
        status = np.stack([endpoint.status for endpoint in endpoints])
        return cls(np.where(np.isnan(status).all(0), np.nan, np.nansum(status, 0)))

    @property
    def status(self) -> np.ndarray:
        return np.minimum(self.values, 1)

    def null_model(self, covariates: "Tensor", strata: "Tensor | None") -> "NullModel":
        from lightning_radfs.stats.nulls.pooled import Pooled

        return Pooled(covariates.new_tensor(self.values), covariates, strata)
