"""Every set of rare variants against one endpoint."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtrc
from torch import Tensor

from lightning_radfs.data.rare import GAP, RareSets
from lightning_radfs.stats.effects import Cumulants, approximate
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.set_tests import log_p_combined, log_p_variance_component

ACCURATE_SETS = 12
MAX_UNITS = 256  # In a set with more variants, the variance component pools neighbours.
OUTLYING = 2.0


class SetTests:
    """A quick approximation for all sets, and the accurate test for those that could matter.

    A poor sample gains false rare alleles everywhere, so poor samples among the cases would lift
    every set. Given a person's number of rare alleles in the whole panel, the number that fall in
    one set says nothing of their sample. So if that load goes with the endpoint, each set is also
    tested with it as a covariate, and keeps the larger p-value.
    """

    def __init__(self, rare: RareSets, model: MixedModel) -> None:
        self.rare, self.model, self.null = rare, model, model.null
        self.z_burden, self.log_p_spread = self._approximate(self.null)

    def table(self) -> pd.DataFrame:
        """Each set's `z_burden`, and natural logs of its p-values: `log_p_spread` of the variance
        component, `log_p_plain` of the two combined, and `log_p` allowing for the load."""
        z, spread = self.z_burden.copy(), self.log_p_spread.copy()
        plain, given = log_p_combined(z, spread), np.full(len(z), -np.inf)
        if self.loaded:
            given = log_p_combined(*self._approximate(self.null.given(self.load().T)))
        log_p = np.maximum(plain, given)
        order = log_p.argsort()
        wanted = (np.arange(len(z)) < ACCURATE_SETS) | (log_p[order] < math.log(5 / len(z)))
        for number in order[wanted & (log_p[order] < math.log(0.15))]:
            z[number], spread[number] = self.parts(number, self.null)
            plain[number] = log_p_combined(z[number], spread[number])
            log_p[number] = max(plain[number], self._given_load(number, self.null))
        columns = {"z_burden": z, "log_p_spread": spread, "log_p_plain": plain, "log_p": log_p}
        return pd.DataFrame(columns)

    def log_p(self, number: int, null: NullModel) -> float:
        """One set's accurate log p-value."""
        return max(float(log_p_combined(*self.parts(number, null))), self._given_load(number, null))

    def parts(self, number: int, null: NullModel) -> tuple[np.ndarray, np.ndarray]:
        """The burden's score, and the log p-value of the variance component."""
        rows = self._tensor(self.rare.weighted[self.rare.rows(number)].toarray())
        if len(rows) > MAX_UNITS:
            rows = torch.stack([part.sum(0) for part in rows.tensor_split(MAX_UNITS)])
        scores = null.scores(rows)
        root = scores.value * scores.weight.sqrt()
        anchors = torch.full((len(rows) + 1,), self.rare.anchor(number), device=rows.device)
        tested = self.model.z(null, torch.cat([rows.sum(0)[None], rows]), anchors)
        z = tested.nan_to_num().cpu().numpy()
        plain, covariance = (x.cpu().numpy() for x in (scores.z.nan_to_num(), root @ root.T))
        return z[0], np.array(log_p_variance_component(z[1:], plain, covariance))

    def nulls(self, number: int) -> list[NullModel]:
        """The models against which a set must pass."""
        return [self.null, *self._loaded_null(number, self.null)]

    def load(self, number: int | None = None) -> Tensor:
        """`[2, people]`: rare alleles in the background and one set, counted alike and by rarity.

        Miscalls fall evenly on sites, and real differences in proportion to their frequency.
        """
        inside = self._background.copy()
        if number is not None:
            inside[self.rare.rows(number)] = True
        frequency = self.rare.variants.frequency.to_numpy()
        return self._tensor(np.stack([inside, inside / frequency**0.5]) @ self.rare.dosages)

    @cached_property
    def loaded(self) -> bool:
        """Whether the load goes with the endpoint. One stretch of a chromosome cannot tell."""
        sites = self.rare.variants
        lone = sites.chrom.nunique() == 1 and 0 < np.ptp(sites.pos) < GAP
        lone &= not self.rare.annotated
        return not lone and bool((self.null.z(self.load()).abs() > 2).any())

    @cached_property
    def _background(self) -> np.ndarray:
        """The rare variants outside the sets that stand out from the rest, as a true hit would."""
        centre = np.median(self.z_burden) if len(self.z_burden) > 2 else 0
        outlying = np.abs(self.z_burden - centre) > OUTLYING
        return outlying @ self.rare.members == 0

    def _loaded_null(self, number: int, null: NullModel) -> list[NullModel]:
        others = self._background.sum() > self._background[self.rare.rows(number)].sum()
        return [null.given(self.load(number).T)] if others and self.loaded else []

    def _given_load(self, number: int, null: NullModel) -> float:
        parts = (self.parts(number, loaded) for loaded in self._loaded_null(number, null))
        return max((float(log_p_combined(*each)) for each in parts), default=-math.inf)

    def _approximate(self, null: NullModel) -> tuple[np.ndarray, np.ndarray]:
        """`parts` for every set, from the scores' first three cumulants."""
        rare = self.rare
        typical = rare.burdens[:: max(len(rare.sets) // 64, 1)].toarray()
        cumulants = Cumulants([null], self._tensor(typical).float())
        each, summed = (cumulants.of_sparse(rows)[0] for rows in (rare.weighted, rare.burdens))
        found = approximate(*summed)[2], approximate(*each)[2], each[1]
        z_burden, z, variance = (values.nan_to_num().cpu().numpy() for values in found)
        ratio = rare.members @ (variance * z**2) / (rare.members @ variance).clip(min=1e-12)
        return z_burden, np.log(chdtrc(rare.freedom, ratio * rare.freedom).clip(min=1e-300))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.null.residual)
