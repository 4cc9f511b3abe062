"""Effects that a covariate, such as the dose, modifies.

People are compared within bands of the covariate, each with its own baseline and variance, so
the tests hold whatever shape the covariate's own effect has.

References:
    Kraft et al. (2007). Exploiting gene-environment interaction to detect genetic associations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtrc
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import find_column
from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.evidence.base import GenotypeEvidence
from lightning_radfs.selection.evidence.inheritance import rough_scores
from lightning_radfs.selection.hypotheses import Hypotheses, log_chi2_tail
from lightning_radfs.selection.scan import Scan, strongest
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.panel import Panel

BANDS, MOST_LEVELS, LISTED = 5, 12, 100


@dataclass(frozen=True)
class Joint(Hypotheses):
    """The cells' scores are tested in the span of the `directions` alone."""

    def log_p(self, z: Tensor) -> Tensor:
        assert self.directions is not None
        basis, size, _ = torch.linalg.svd((self.directions * ~z.isnan()[:, None]).mT, False)
        spanned = size > 1e-6 * size[:, :1]
        parts = (z.nan_to_num()[:, None] @ basis)[:, 0] * spanned
        return log_chi2_tail(parts.square().sum(1), spanned.sum(1)) + self.burden.log()


class Modifier(GenotypeEvidence):
    """A variant's effect and its trend along one covariate, jointly.

    Args:
        covariate: Its name.
        bands: Each person's band, from 0.
        contrasts: `[contrasts, bands]`: the ways in which the effect may differ among them.
        labels: Each band's median, or its level if that is text.
    """

    name, share = "gxe", 0.25

    def __init__(
        self, covariate: str, bands: np.ndarray, contrasts: np.ndarray, labels: list[Any]
    ) -> None:
        self.covariate, self.bands, self.labels = covariate, bands, labels
        self.terms = np.vstack([np.ones(contrasts.shape[1]), contrasts])

    @classmethod
    def of(cls, study: Study, covariate: str) -> Self:
        """Fifths of a number, or the levels of a covariate that has them."""
        named = [*study.levels, *(term for term in study.covariates if "=" not in term)]
        if covariate.casefold() not in map(str.casefold, named):
            raise InputError(f"selection: the modifier {covariate!r} must be among the covariates.")
        name = find_column(covariate, named)
        if name in study.levels:
            codes = study.factors[name].to_numpy()
            values = pd.to_numeric(np.array(study.levels[name])[codes], errors="coerce")
            if np.isnan(values).any():
                if len(study.levels[name]) > MOST_LEVELS:
                    raise InputError(f"selection: a modifier may have {MOST_LEVELS} levels.")
                return cls(name, codes, np.eye(len(study.levels[name]))[1:], study.levels[name])
        else:
            values = study.covariates[name].to_numpy()
        levels, bands, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(levels) > BANDS:
            middle = (counts.cumsum() - counts / 2) / len(values)
            bands = np.unique((middle * BANDS).astype(int), return_inverse=True)[1][bands]
        medians = pd.Series(values).groupby(bands).median().to_numpy(float)
        trend = (medians - medians.mean())[None] / (medians.std() or 1)
        return cls(name, bands, trend, medians.tolist())

    def scores(self, model: MixedModel, dosages: Tensor, variant: Tensor) -> tuple[Tensor, Tensor]:
        """One variant's score in each band, and the root of its information there; or 0 and 0."""
        inside = one_hot(variant.new_tensor(self.bands), len(self.labels)).T > 0
        cells = dosages.where(inside, torch.nan)
        z = model.z(model.null, cells, variant.expand(len(cells)), False).double()
        root = model.null.scores(cells).information.double().sqrt()
        return z.nan_to_num(), root.where(~z.isnan(), 0)

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        yield self._strongest(scan.panel, scan.model)

    def note(self, scan: Scan) -> str:
        return (
            f"Each variant's effect and its change with {self.covariate} were tested jointly, "
            f"within {self.terms.shape[1]} bands of {self.covariate}."
        )

    def table(self, analysis: Analysis, names: np.ndarray) -> pd.DataFrame:
        """Each endpoint's strongest variants: the joint test, and that of the change alone."""
        parts = {name: self._rows(analysis.panel, each) for name, each in analysis.models.items()}
        table = pd.concat(parts, names=["endpoint"]).reset_index(level=0).reset_index(drop=True)
        return table.assign(variant=names[table["variant"]])

    def _rows(self, panel: Panel, model: MixedModel) -> pd.DataFrame:
        found = self._strongest(panel, model)
        cells = torch.stack([panel.genotypes[found.variant]] * len(self.terms.T), dim=1)
        cells = cells.where(~found.values.isnan(), torch.nan)
        effects = torch.stack([model.null.effects(rows, True) for rows in cells])
        p = np.array([self._p_change(*rows.T) for rows in effects.cpu().numpy()])
        shown = model.null.shown(effects[..., 0]).cpu().numpy()
        table = {
            "variant": found.variant.cpu().numpy(),
            "p_joint": found.log_p(found.tested(model)).exp().cpu().numpy(),
            "p_interaction": p,
            "p_interaction_adjusted": np.minimum(p * panel.size, 1),
        } | {f"effect_band_{at}": column for at, column in enumerate(shown.T, 1)}
        return pd.DataFrame(table).sort_values("p_joint")

    def _p_change(self, effect: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
        """Inverse-variance regression of the bands' effects on the contrasts."""
        root = np.nan_to_num(2 * 1.96 / (high - low), posinf=0)
        design, scaled = self.terms.T * root[:, None], np.nan_to_num(effect) * root
        fits = [np.linalg.lstsq(columns, scaled) for columns in (design, design[:, :1])]
        gain = np.sum((design @ fits[0][0] - design[:, :1] @ fits[1][0]) ** 2)
        return float(chdtrc(fits[0][2] - 1, gain)) if fits[0][2] > 1 else np.nan

    def _strongest(self, panel: Panel, model: MixedModel) -> Joint:
        null, terms = model.null, model.null.weight.new_tensor(self.terms)
        groups = one_hot(panel.variants.new_tensor(self.bands), terms.shape[1]) > 0
        directions = terms * normalize((null.weight @ groups.double()).sqrt(), dim=0)
        z = rough_scores(panel, null, lambda dosages: dosages, groups).double()
        strength = (z @ torch.linalg.qr(directions.T).Q).square().sum(1)
        chosen = strongest(strength, max(LISTED, min(int((strength > 25).sum()), 1000)))
        return Joint(
            chosen,
            panel.minor(chosen)[:, None].where(groups.T, torch.nan),
            torch.ones_like(strength[chosen]),
            null,
            chosen.new_empty(len(chosen), 0),
            directions=directions.expand(len(chosen), -1, -1),
        )
