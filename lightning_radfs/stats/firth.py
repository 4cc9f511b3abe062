"""Firth's penalised logistic regression, for many variants at once.

References:
    Heinze and Schemper (2002). A solution to the problem of separation in logistic regression.
    Venzon and Moolgavkar (1988). A method for computing profile-likelihood-based intervals.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from lightning_radfs.stats.newton import newton

HALF_CHI2_95 = 1.920729410347062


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
    beta = torch.cat([start.new_zeros(1), start]).repeat(len(value), 1)
    beta = newton(partial(_step, status, 0), beta, terms, inside, beta[:, 0])
    peak, variance, _, inverse = _penalised(status, beta, terms, inside)
    bounds = [
        newton(partial(_step, status, side), beta, terms, inside, peak - HALF_CHI2_95)[:, 0]
        if interval
        else torch.full_like(peak, torch.nan)
        for side in (-1, 1)
    ]
    found = torch.stack([beta[:, 0], *bounds, inverse[:, 0, 0].sqrt()], dim=1)
    return found.where(variance[:, None] < 1e4, torch.nan)


def _penalised(status: Tensor, beta: Tensor, design: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
    """The log likelihood, the first coefficient's variance, the slope and the inverse curvature."""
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
    return height, inverse[:, 0, 0], slope, torch.linalg.inv(curvature)


def _step(
    status: Tensor, side: int, beta: Tensor, design: Tensor, inside: Tensor, target: Tensor
) -> tuple[Tensor, Tensor]:
    """Towards the peak or, on a `side` of -1 or 1, to where the profile has the `target` height."""
    height, _, slope, inverse = _penalised(status, beta, design, inside)
    step = (inverse @ slope[:, :, None])[..., 0]
    if side:
        slack = 2 * (height - target) + (slope * step).sum(1)
        step += side * (slack / inverse[:, 0, 0]).clamp(min=0).sqrt()[:, None] * inverse[:, 0]
    reach = (design @ step[:, :, None]).abs().amax((1, 2))
    return step / (reach / 2).clamp(min=1)[:, None], reach > 1e-4
