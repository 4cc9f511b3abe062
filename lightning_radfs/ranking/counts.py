"""Counts in which cases and controls differ neither in depth nor in overall level."""

import numpy as np
from torch import Tensor

from lightning_radfs.ranking.blocks import LabelBlocks
from lightning_radfs.stats.depth import matched_depth, thinned


def at_matched_depth(
    values: Tensor, depth: np.ndarray, blocks: LabelBlocks, random: np.random.Generator
) -> tuple[Tensor, float]:
    """Counts as if cases and controls were sequenced alike, and the share of reads that costs."""
    counts = values.cpu().numpy() * depth[:, None]
    # Estimated counts are often whole. Abundances such as TPM are not, and have no reads to drop.
    small = counts[(counts > 0) & (counts < 100)]
    if np.sum(np.abs(small - small.round()) < 1e-3) < 0.2 * len(small):
        return values, 0.0
    target = matched_depth(depth, blocks.case, blocks.stratum)
    even = thinned(counts, target / depth, random) / target[:, None]
    return values.new_tensor(even), 1 - target.sum() / depth.sum()


def at_one_level(counts: Tensor, blocks: LabelBlocks, basis: np.ndarray) -> Tensor:
    """Counts have no absolute level, so the median of the abundant features is taken as unchanged.

    Otherwise, features that rise in cases would raise their depth, and all others seem to fall.
    """
    logs = counts.log1p()
    level = logs.nanmean(0)
    weights = blocks.contrast - basis @ (blocks.contrast @ basis)
    changes = logs.new_tensor(weights / (weights @ blocks.case)) @ (logs - level).nan_to_num()
    change = changes[level >= level.nanmedian()].median()
    return counts * (-change * logs.new_tensor(blocks.case)).exp()[:, None]
