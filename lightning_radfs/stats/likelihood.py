"""Effects under a faint normal prior, for many rows of values at once."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from lightning_radfs.stats.profile import Profile

# From coefficients, values and who is inside: the height, the slope and the negative Hessian.
Likelihood = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, ...]]

EFFECT_SD, NUISANCE_SD = 5.0, 30.0


def maximise(likelihood: Likelihood, start: Tensor, value: Tensor, inside: Tensor) -> Tensor:
    """Each row's coefficients. A faint normal prior keeps them finite under separation."""
    return _profile(likelihood).peak(start, value, inside)


def estimate(
    likelihood: Likelihood, start: Tensor, values: Tensor, known: Tensor, interval: bool
) -> Tensor:
    """`[rows, 4]`: the values' coefficient, its 95% bounds if asked for, and its standard error."""
    inside = (~values.isnan() & known).double()
    value = values.double().nan_to_num() * inside
    value = (value - (value.sum(1) / inside.sum(1).clamp(min=1))[:, None]) * inside
    beta = maximise(likelihood, start, value, inside)
    peak, _, inverse = _posterior(likelihood, beta, value, inside)
    bounds = _profile(likelihood).bounds(beta, peak, interval, value, inside)
    informed = inverse[:, :1, 0] < 0.99 * EFFECT_SD**2
    return torch.stack([beta[:, 0], *bounds, inverse[:, 0, 0].sqrt()], dim=1).where(
        informed, torch.nan
    )


def bordered_gram(value: Tensor, design: Tensor, weight: Tensor) -> Tensor:
    """`[rows, terms, terms]`: weighted products of each row's `value` and the shared `design`."""
    terms = design.shape[1]
    edge = (value * weight) @ design
    inner = weight @ (design[:, :, None] * design[:, None]).flatten(1)
    corner = (value.square() * weight).sum(1, keepdim=True)
    lower = torch.cat([edge[:, :, None], inner.view(len(value), terms, terms)], dim=2)
    return torch.cat([torch.cat([corner, edge], dim=1)[:, None], lower], dim=1)


def _posterior(likelihood: Likelihood, beta: Tensor, *data: Tensor) -> tuple[Tensor, ...]:
    precision = torch.full_like(beta[0], NUISANCE_SD**-2)
    precision[0] = EFFECT_SD**-2
    height, slope, information = likelihood(beta, *data)
    # A row of very few people can stray until rounding ruins it. That must not stop the others.
    inverse = torch.linalg.inv_ex(information + precision.diag()).inverse
    return height - beta.square() @ precision / 2, slope - beta * precision, inverse


def _profile(likelihood: Likelihood) -> Profile:
    return Profile(partial(_posterior, likelihood), lambda step, *_: step.abs().amax(1), 1e-3)
