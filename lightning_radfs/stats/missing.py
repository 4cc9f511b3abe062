"""Sums and means of rows that hold NaN, without the slow passes of torch's boolean tensors."""

import torch
from torch import Tensor


def observed(values: Tensor) -> Tensor:
    """1 where there is a value and 0 at NaN, in the values' own type."""
    return torch.eq(values, values, out=torch.empty_like(values))


def mean_of(rows: Tensor, keepdim: bool = False) -> Tensor:
    """`nanmean` over the last dimension.

    >>> mean_of(torch.tensor([[1.0, 3, torch.nan]])).tolist()
    [2.0]
    """
    mean = rows.mean(-1, keepdim)
    if not mean.isnan().any():
        return mean
    return rows.nansum(-1, keepdim) / observed(rows).sum(-1, keepdim)


def centred(rows: Tensor) -> Tensor:
    """Each row less its mean, with 0 for NaN."""
    return (rows - mean_of(rows, keepdim=True)).nan_to_num_()
