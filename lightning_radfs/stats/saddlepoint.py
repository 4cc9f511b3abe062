"""The tail of a score test on a yes/no outcome, accurate for rare variants and few cases.

References:
    Skovgaard (1987). Saddlepoint expansions for conditional distributions. J Appl Probab 24.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

from lightning_radfs.stats.newton import newton

# Where a variance vanishes the distribution is a point mass, whose "density" is 1.
POINT_MASS = 1 / (2 * math.pi)


def double_saddlepoint(value: Tensor, start: Tensor, status: Tensor, inside: Tensor) -> Tensor:
    """The size of the normal score of each row's mid-p, conditional on its number of cases.

    All are `[rows, people]`. Null hypothesis: the people `inside` are independent, and are cases
    with the log odds `start`. It follows Fisher's exact test into the far tail and into cells of
    a few people.
    """
    value = on_lattice(value)

    def moments(fit: Tensor, value: Tensor, start: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
        logit = start + fit[:, :1] + fit[:, 1:] * value
        mean = logit.sigmoid()
        weight = mean * (1 - mean) * inside
        mass = weight.sum(1).clamp(min=1e-100)
        centre = (weight * value).sum(1) / mass
        spread = (weight * (value - centre[:, None]).square()).sum(1).clamp(min=1e-100)
        return logit, mean, mass, centre, spread

    def step(fit: Tensor, value: Tensor, start: Tensor, status: Tensor, inside: Tensor) -> tuple:
        _, mean, mass, centre, spread = moments(fit, value, start, inside)
        residual = (status - mean) * inside
        rise = residual.sum(1) / mass
        tilt = (residual * (value - centre[:, None])).sum(1) / spread
        change = torch.stack([rise - tilt * centre, tilt], dim=1)
        reach = ((change[:, :1] + change[:, 1:] * value) * inside).abs().amax(1, keepdim=True)
        return change / (reach / 3).clamp(min=1), rise**2 * mass + tilt**2 * spread > 1e-6

    fit = newton(step, value.new_zeros(len(value), 2), value, start, status, inside)
    logit, _, mass, _, spread = moments(fit, value, start, inside)
    gain = ((status * (logit - start) - softplus(logit) + softplus(start)) * inside).sum(1)
    before = (start.sigmoid() * (-start).sigmoid() * inside).sum(1)
    ratio = mass.clamp(min=POINT_MASS) / before.clamp(min=POINT_MASS)
    return mid_p_score(gain, fit[:, 1], spread, ratio)


def on_lattice(value: Tensor) -> Tensor:
    """Rows stretched to span at least 1, the step of whole calls that `mid_p_score` assumes."""
    return value / (value.amax(1) - value.amin(1)).clamp(max=1)[:, None]


def mid_p_score(gain: Tensor, slope: Tensor, information: Tensor, ratio: Tensor) -> Tensor:
    """Barndorff-Nielsen's |r*| with the lattice mid-p correction.

    Args:
        gain: The log likelihood at its peak, less that under the null.
        slope: Where the peak is.
        information: Of the slope, at the peak.
        ratio: The information of the nuisance terms at the peak, over that under the null.
    """
    root = (2 * gain).clamp(min=1e-12).sqrt()
    wald = 2 * (slope.abs() / 2).tanh() * (information.clamp(min=POINT_MASS) * ratio).sqrt()
    interior = root + (wald / root).log() / root
    # At the edge of the support, the mid-p is half the chance of that one outcome.
    edge = -torch.special.ndtri((0.5 * (-gain).exp() / ratio.sqrt()).clamp(1e-300, 0.5))
    return torch.where((information < POINT_MASS) & (gain < 600), edge, interior).clamp(min=0)
