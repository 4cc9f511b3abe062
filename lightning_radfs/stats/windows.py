"""Cut a cohort's variants into the windows that single networks see."""

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.stats.sources import Genotypes

REACH = 8  # variants on each side of a cut whose correlations count
PEOPLE = 512  # enough to tell strong LD from none


def ld_windows(genotypes: Genotypes, chromosomes: np.ndarray, width: int) -> list[slice]:
    """Consecutive windows of at most `width` variants.

    A window ends at the last chromosome end that it can reach. Failing that, it ends where LD is
    weakest in its last quarter.

    >>> ld_windows(torch.zeros(9, 4), np.array(list("111122233")), 7)
    [slice(0, 7, None), slice(7, 9, None)]
    """
    total = len(chromosomes)
    ends = np.append(np.flatnonzero(chromosomes[1:] != chromosomes[:-1]) + 1, total)
    windows, start = [], 0
    while start < total:
        reachable = ends[(ends > start) & (ends <= start + width)]
        if len(reachable):
            stop = int(reachable[-1])
        else:
            stop = _weakest_cut(genotypes, start + width - width // 4, start + width)
        windows.append(slice(start, stop))
        start = stop
    return windows


def _weakest_cut(genotypes: Genotypes, first: int, last: int) -> int:
    """The cut in `first..last` with the least r² across it; the latest of equals."""
    offset = max(first - REACH, 0)
    block = genotypes[offset : last + REACH]
    across = _r2_across(block[:, :: max(block.shape[1] // PEOPLE, 1)])
    return last - int(across[first - offset - 1 : last - offset].flip(0).argmin())


def _r2_across(block: Tensor) -> Tensor:
    """For the gap after each variant, the sum of r² over the near pairs that it separates."""
    centred = (block - block.nanmean(1, keepdim=True)).nan_to_num()
    unit = torch.nn.functional.normalize(centred, dim=1)
    near = (unit @ unit.T).square().triu(1).tril(REACH)
    return (near.sum(1) - near.sum(0)).cumsum(0)
