"""Firth's penalised logistic regression, for many variants at once.

References:
    Heinze and Schemper (2002). A solution to the problem of separation in logistic regression.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from lightning_radfs.stats.profile import Profile


def firth(dosages: Tensor, status: Tensor, design: Tensor, start: Tensor, interval: bool) -> Tensor:
    """`[variants, 4]`: each row's log odds ratio, 95% profile bounds and standard error.

    The model holds a `design_matrix`, whose coefficients begin at `start`, and leaves out missing
    calls. Estimates are finite under separation. They are NaN if a dosage does not vary, and the
    bounds if not asked for.
    """
    inside = ~dosages.isnan() * design[:, 0]
    value = dosages.double().nan_to_num() * inside
    value = value - (value.sum(1) / inside.sum(1).clamp(min=1))[:, None]
    terms = torch.cat([value[:, :, None], design.expand(len(value), -1, -1)], dim=2)
    terms = terms * inside[:, :, None]
    profile = Profile(partial(_penalised, status), _reach, 5e-5)
    beta = profile.peak(torch.cat([start.new_zeros(1), start]), terms, inside)
    peak, _, inverse, variance = profile.surface(beta, terms, inside)
    bounds = profile.bounds(beta, peak, interval, terms, inside)
    found = torch.stack([beta[:, 0], *bounds, inverse[:, 0, 0].sqrt()], dim=1)
    return found.where(variance[:, None] < 1e4, torch.nan)


def _penalised(status: Tensor, beta: Tensor, design: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
    """The log likelihood, its slope and inverse curvature, and the first coefficient's variance."""
    ridge = 1e-7 * torch.eye(beta.shape[1]).to(beta)
    logit = (design @ beta[:, :, None])[..., 0]
    mean = logit.sigmoid()
    weighted = design * (mean * (1 - mean))[:, :, None]
    information = weighted.mT @ design + ridge
    inverse = torch.linalg.inv(information)
    leverage = ((design @ inverse) * weighted).sum(2)
    slope = ((status - mean + leverage * (0.5 - mean))[:, None] @ design)[:, 0]
    height = ((status * logit - softplus(logit)) * inside).sum(1) + information.logdet() / 2
    # The penalty adds curvature; without it, steps overshoot where one person has leverage.
    curvature = (weighted * (1 + leverage[:, :, None])).mT @ design + ridge
    return height, slope, torch.linalg.inv(curvature), inverse[:, 0, 0]


def _reach(step: Tensor, design: Tensor, inside: Tensor) -> Tensor:
    """A step may move a person's log odds by 2."""
    return (design @ step[:, :, None]).abs().amax((1, 2)) / 2
