"""Linkage disequilibrium: pruning it, and the number of tests that it leaves."""

import numpy as np
import torch
from scipy.special import ndtr, owens_t
from torch import Tensor

from lightning_radfs.stats.linear import design_matrix, unit_residuals
from lightning_radfs.stats.panel import Panel, blocks
from lightning_radfs.stats.sources import Spread, serially


def prune(linked: Tensor) -> Tensor:
    """Keep each variant that is not linked to an earlier kept one; gives their positions."""
    table = linked.cpu().numpy()
    keep = np.ones(len(table), dtype=bool)
    for variant, row in enumerate(table):
        if keep[variant]:
            keep[variant + 1 :] &= ~row[variant + 1 :]
    return torch.from_numpy(keep).to(linked.device).nonzero()[:, 0]


class EffectiveTests:
    """How many independent two-sided tests a panel amounts to, at a given |z|.

    Hunter's bound: the chance that any variant passes is at most the sum, over variants, of the
    chance that it passes while its closest earlier neighbour does not. It takes the scores to be
    jointly normal, with the variants' correlation.
    """

    _GRID = np.array([0.0, 1, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 8, 12, 20])

    def __init__(self, panel: Panel, spread: Spread = serially) -> None:
        self.size = panel.size
        # A large panel's LD is measured on about 500 people; the bound is flat in weak LD.
        step = slice(None, None, 1 if panel.size <= 20_000 else max(panel.people // 500, 1))
        design = design_matrix(
            panel.covariates[step], torch.ones_like(panel.controls[step])
        ).float()

        def closest(block: slice) -> np.ndarray:
            start = max(block.start - 128, 0)
            unit = unit_residuals(panel.genotypes[start : block.stop][:, step], design)
            earlier = (unit[block.start - start :] @ unit.T).tril_(block.start - start - 1)
            return earlier.abs_().amax(1).cpu().numpy()

        r = np.concatenate(spread(closest, blocks(panel.size, 256)))
        levels, counts = np.unique(np.floor(r.clip(max=1) * 2000) / 2000, return_counts=True)
        z = self._GRID[:, None]
        alone = 2 * owens_t(z, np.sqrt((1 - levels) / (1 + levels))) / ndtr(-z)
        self._counts = np.maximum(np.where(levels < 0.1, 1, alone) @ counts, 1)

    @property
    def distinct(self) -> float:
        """The count for tests inside contexts, which tell apart all but the nearest copies."""
        return float(self(np.array(12.0)))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return np.interp(np.abs(z), self._GRID, self._counts)
