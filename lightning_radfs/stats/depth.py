"""Sequencing depth, judged from the features that vary least between samples."""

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
    depth = counts.nan_to_num() @ (say / typical).nan_to_num() / ((~counts.isnan()).float() @ say)
    return counts / torch.where(depth > 0, depth, 1)[:, None]
