"""Firth's penalised logistic regression, for many variants at once."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from lightning_radfs.stats.null import Null

HALF_CHI2_95 = 1.920729410347062


def firth(dosages: Tensor, null: Null, interval: bool = False) -> Tensor:
    """`[variants, 3]`: the log odds ratio of each row, and its 95% profile-likelihood bounds.

    The model holds the null's covariates, and leaves out missing calls. Estimates are finite
    under separation. They are NaN if a dosage does not vary, and the bounds if not asked for.

    >>> from lightning_radfs.stats.null import fit_null
    >>> null = fit_null((torch.arange(20) < 10).double(), torch.zeros(20, 0))
    >>> firth((torch.arange(20) < 3).double()[None], null)[0, 0].exp().item()  # 3.5/0.5 * 10.5/7.5
    9.8...
    """
    inside = (~dosages.isnan() & null.known).double()
    value = dosages.double().nan_to_num() * inside
    value = value - (value.sum(1) / inside.sum(1).clamp(min=1))[:, None]
    design = torch.cat([value[:, :, None], null.design.expand(len(value), -1, -1)], dim=2)
    design = design * inside[:, :, None]
    start = torch.linalg.solve(null.design.T @ null.design, null.design.T @ null.logit)
    beta = torch.cat([start.new_zeros(1), start]).repeat(len(value), 1)
    beta, peak, variance = _climb(design, null.status, inside, beta)
    bounds = [
        _climb(design, null.status, inside, beta, peak - HALF_CHI2_95, side)[0][:, 0]
        if interval
        else torch.full_like(peak, torch.nan)
        for side in (-1, 1)
    ]
    return torch.stack([beta[:, 0], *bounds], dim=1).where(variance[:, None] < 1e4, torch.nan)


def _climb(
    design: Tensor,
    status: Tensor,
    inside: Tensor,
    beta: Tensor,
    target: Tensor | None = None,
    side: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Newton steps to the peak, or (Venzon and Moolgavkar) to a `target` height on one side.

    Gives the coefficients, the penalised log likelihood and the first coefficient's variance.
    """
    beta = beta.clone()
    height, variance = beta.new_zeros(len(beta)), beta.new_zeros(len(beta))
    ridge = 1e-7 * torch.eye(beta.shape[1]).to(beta)
    active = torch.arange(len(beta), device=beta.device)
    for _ in range(100):
        logit = (design @ beta[active, :, None])[..., 0]
        mean = logit.sigmoid()
        weighted = design * (mean * (1 - mean))[:, :, None]
        information = weighted.mT @ design + ridge
        inverse = torch.linalg.inv(information)
        leverage = ((design @ inverse) * weighted).sum(2)
        score = ((status - mean + leverage * (0.5 - mean))[:, None] @ design)[:, 0]
        fit = ((status * logit - softplus(logit)) * inside).sum(1)
        height[active], variance[active] = fit + information.logdet() / 2, inverse[:, 0, 0]
        # The penalty adds curvature; without it, steps overshoot where one person has leverage.
        inverse = torch.linalg.inv((weighted * (1 + leverage[:, :, None])).mT @ design + ridge)
        step = (inverse @ score[:, :, None])[..., 0]
        if target is not None:
            slack = 2 * (height[active] - target[active]) + (score * step).sum(1)
            step = (
                step
                + side * (slack / inverse[:, 0, 0]).clamp(min=0).sqrt()[:, None] * inverse[:, 0]
            )
        reach = (design @ step[:, :, None]).abs().amax((1, 2))
        beta[active] += step / (reach / 2).clamp(min=1)[:, None]
        moving = reach > 1e-4
        if not moving.any():
            break
        if not moving.all():
            active, design, inside = active[moving], design[moving], inside[moving]
    return beta, height, variance
