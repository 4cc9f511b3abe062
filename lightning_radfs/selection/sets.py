"""Every set of rare variants against one endpoint."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtrc
from torch import Tensor

from lightning_radfs.data.rare import GAP, RareSets
from lightning_radfs.stats.effects import Cumulants, approximate
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.set_tests import log_p_combined, log_p_variance_component

# The accurate scores of some rows of one set, against a null model.
Score = Callable[[NullModel, Tensor, int], Tensor]

ACCURATE_SETS = 40
MAX_UNITS = 256  # In a set with more variants, the variance component pools neighbours.
OUTLYING = 2.5


class SetTests:
    """A quick approximation for all sets, and the accurate test for those that could matter.

    A poor sample gains false rare alleles everywhere, so poor samples among the cases would lift
    every set. Given a person's number of rare alleles in the whole panel, the number that fall in
    one set says nothing of their sample. So if that load goes with the endpoint, each set is also
    tested with it as a covariate, and keeps the larger p-value.
    """

    def __init__(self, rare: RareSets, null: NullModel, score: Score) -> None:
        self.rare, self.null, self.score = rare, null, score
        typical = rare.burdens[:: max(len(rare.sets) // 64, 1)]
        cumulants = Cumulants([null], self._tensor(typical.toarray()).float())
        each, summed = (cumulants.of_sparse(rows)[0] for rows in (rare.weighted, rare.burdens))
        self.z_burden = approximate(*summed)[2].nan_to_num().cpu().numpy()
        z, variance = (x.nan_to_num().cpu().numpy() for x in (approximate(*each)[2], each[1]))
        ratio = rare.members @ (variance * z**2) / (rare.members @ variance).clip(min=1e-12)
        self.log_p_spread = np.log(chdtrc(rare.freedom, ratio * rare.freedom).clip(min=1e-300))

    def table(self) -> pd.DataFrame:
        """Each set's `z_burden`, and the natural logs `log_p_spread`, `log_p_plain` and `log_p`."""
        z, spread = self.z_burden.copy(), self.log_p_spread.copy()
        log_p = log_p_combined(z, spread)
        order, plain = log_p.argsort(), log_p.copy()
        wanted = (np.arange(len(z)) < ACCURATE_SETS) | (log_p[order] < math.log(10 / len(z)))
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
        z = self.score(null, torch.cat([rows.sum(0)[None], rows]), number).nan_to_num().cpu().numpy()
        return z[0], np.array(log_p_variance_component(z[1:], (root @ root.T).cpu().numpy()))

    def load(self, number: int | None = None) -> Tensor:
        """`[2, people]`: rare alleles in the background and in one set, counted alike and by rarity.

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
        lone = not self.rare.annotated and sites.chrom.nunique() == 1 and np.ptp(sites.pos) < GAP
        return not lone and bool((self.null.z(self.load()).abs() > 2).any())

    @cached_property
    def _background(self) -> np.ndarray:
        """The rare variants outside the sets that stand out from the rest, as a true hit would."""
        centre = np.median(self.z_burden) if len(self.z_burden) > 2 else 0
        outlying = np.abs(self.z_burden - centre) > OUTLYING
        return outlying @ self.rare.members == 0

    def _given_load(self, number: int, null: NullModel) -> float:
        own = self._background[self.rare.rows(number)].sum()
        if own == self._background.sum() or not self.loaded:
            return -math.inf
        return float(log_p_combined(*self.parts(number, null.given(self.load(number).T))))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.null.residual)
