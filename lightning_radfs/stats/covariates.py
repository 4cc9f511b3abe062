"""Covariates that no single person can dominate, and that may act along a curve."""

import torch
from torch import Tensor

from lightning_radfs.stats.linear import orthonormal
from lightning_radfs.stats.nulls.base import NullModel

FEW = 5  # people who cannot by themselves show how a covariate acts
KNOTS = (0.0, 0.5, 0.8, 0.25, 0.92, 0.65)  # quantiles, in the order in which they are afforded
MOST_TERMS = 18
CURVED = 0.02  # the p-value at which a straight line is given up


def winsorised(covariates: Tensor) -> tuple[Tensor, Tensor]:
    """`[people, covariates]` with isolated extremes pulled in, and a mask of the far outliers.

    >>> ages = torch.cat([torch.linspace(40, 80, 99), torch.tensor([612.0])])[:, None]
    >>> tamed, far = winsorised(ages)
    >>> round(tamed.max().item()), far.nonzero().tolist()
    (96, [[99, 0]])
    """
    ordered, few = covariates.sort(dim=0).values, min(FEW, len(covariates) // 20 + 1)
    low, high = ordered[few - 1], ordered[-few]
    margin = 1.5 * covariates.clamp(low, high).std(dim=0) if covariates.numel() else low
    margin = margin.where(margin > 0, torch.inf)  # A rare level is fitted on its own.
    far = torch.maximum(covariates - high, low - covariates) > torch.maximum(high - low, margin)
    return covariates.clamp(low - margin, high + margin), far


def bends(null: NullModel, covariates: Tensor) -> dict[int, Tensor]:
    """Spline terms `[people, terms]` for each covariate whose effect is evidently not a line.

    They are piecewise linear in its ranks, so that no value can have much leverage.
    """
    affordable, found = min(int(min(null.cases.sum(), null.controls.sum())) // 10, MOST_TERMS), {}
    for at, column in enumerate(covariates.T):
        if not affordable or len(column.unique()) < 4:
            continue
        ordered, column = column.sort().values, column.contiguous()
        rank = sum(torch.searchsorted(ordered, column, right=side) for side in (False, True))
        terms = (rank / (2 * len(column)) - column.new_tensor(KNOTS[:affordable])[:, None]).relu()
        scores = null.scores(terms)
        root = null.weight.sqrt()
        basis = orthonormal((scores.value * root)[scores.information > 1e-4].T)
        statistic = ((null.residual / root).nan_to_num(0, 0, 0) @ basis).square().sum()
        if torch.special.gammaincc(root.new_tensor(basis.shape[1] / 2), statistic / 2) < CURVED:
            found[at], affordable = terms.T, affordable - len(terms)
    return found
