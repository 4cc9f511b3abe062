"""Sequencing depth, judged from the features that vary least between samples."""

import numpy as np
import torch
from torch import Tensor


def depth_reference(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's typical count, and its say in a sample's depth, from `[samples, features]`.

    A plain total would let a few abundant genes that change make all the others seem to.
    """
    typical = counts.nanmean(0)
    say = typical / (typical + 10)
    for _ in range(2):
        even = at_common_depth(counts, typical, say)
        typical = even.nanmean(0)
        variation = (even - typical).square().nanmean(0) / typical.square()
        say = (variation + 0.05).pow(-2).nan_to_num()
    return typical, say


def at_common_depth(counts: Tensor, typical: Tensor, say: Tensor) -> Tensor:
    """`[samples, features]` counts, each sample divided by its depth. NaN stays NaN.

    >>> at_common_depth(torch.tensor([[2.0, 8], [1, 4]]), torch.tensor([1.0, 4]), torch.ones(2))
    tensor([[1., 4.],
            [1., 4.]])
    """
    return counts / depth_of(counts, typical, say)[:, None]


def depth_of(counts: Tensor, typical: Tensor, say: Tensor) -> Tensor:
    """Each sample's depth, as a multiple of the typical one."""
    depth = counts.nan_to_num() @ (say / typical).nan_to_num() / ((~counts.isnan()).float() @ say)
    return torch.where(depth > 0, depth, 1)


def matched_depth(depth: np.ndarray, case: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Depths no greater than `depth`, spread alike among the cases and controls of a stratum.

    >>> matched_depth(np.array([1.0, 4, 2, 3]), np.arange(4) < 2, np.zeros(4))
    array([1., 3., 1., 3.])
    """
    target = depth.copy()
    for level in np.unique(stratum):
        sides = [np.flatnonzero((stratum == level) & side) for side in (case, ~case)]
        for own, other in (sides, sides[::-1]) if all(map(len, sides)) else ():
            place = (depth[own].argsort().argsort() + 0.5) / len(own)
            target[own] = np.minimum(depth[own], np.quantile(depth[other], place, method="hazen"))
    return target


def thinned(counts: np.ndarray, share: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`[samples, features]` counts, had each sample kept that `share` of its reads.

    Division evens out the mean of a count, but not its noise, nor the mean of its logarithm.
    """
    whole = np.nan_to_num(counts + 1e-3).astype(np.int64)
    return random.binomial(whole, share[:, None]) + (counts - whole).round(3) * share[:, None]
