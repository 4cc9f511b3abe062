"""The one test behind all evidence: a value against an outcome, among some of the people."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.null import Null


@dataclass(frozen=True)
class Contrast:
    """Rows of values, each ready to be tested among its own people. All are `[rows, people]`.

    Attributes:
        inside: 1 for the people of the row, else 0.
        value: The value with the covariates projected out; 0 outside.
        logit: The null's log odds, moved so that they expect the row's own number of cases.
        residual: Status less its expectation; 0 outside.
        weight: The variance of status; 0 outside.
    """

    inside: Tensor
    value: Tensor
    logit: Tensor
    residual: Tensor
    weight: Tensor

    @property
    def information(self) -> Tensor:
        """The variance of each row's score; exactly 0 where the row can say nothing."""
        variance = self.value.square().mul_(self.weight).sum(1)
        return variance * (variance > 1e-6)

    @property
    def terms(self) -> Tensor:
        """Each person's share of the score statistic, scaled to unit null variance."""
        scale = self.information.rsqrt().nan_to_num(posinf=0)
        return (self.value * self.residual).mul_(scale[:, None])


def contrast(values: Tensor, null: Null) -> Contrast:
    """Prepare `[rows, people]` values, in which NaN leaves a person out of that row.

    Each row gets its own intercept, so neither a context that is rich in cases nor calls that
    go missing more often in one group can move its score.
    """
    status, design = null.status.to(values.dtype), null.design.to(values.dtype)
    inside = observed(values).mul_(null.known.to(values.dtype))
    cases = inside @ status
    inside *= ((cases > 0) & (cases < inside.sum(1))).to(values.dtype)[:, None]
    size = inside.sum(1).clamp(min=1)
    base = null.logit.to(values.dtype)
    shift = (cases / size).logit(1e-6) - (inside @ base.sigmoid() / size).logit(1e-6)
    for _ in range(30):
        logit = base + shift[:, None]
        mean = logit.sigmoid()
        residual = (status - mean).mul_(inside)
        weight = (1 - mean).mul_(mean).mul_(inside)
        step = residual.sum(1) / weight.sum(1).clamp(min=1e-12)
        if not (step.abs() > 1e-4).any():
            break
        shift = shift + step.clamp(-1, 1)
    value = values.nan_to_num().mul_(inside)
    value.sub_(explained(value * weight, weight, design)).mul_(inside)
    return Contrast(inside, value, logit, residual, weight)


def explained(weighted: Tensor, weight: Tensor, design: Tensor) -> Tensor:
    """The weighted least-squares fit on `design` of each row, given as row times weight."""
    terms = design.shape[1]
    columns = design.T.contiguous()
    gram = (weight @ (columns[:, None] * columns).flatten(0, 1).T).view(-1, terms, terms).double()
    ridge = 1e-12 + 1e-6 * gram[:, 0, 0, None] * (torch.arange(terms, device=gram.device) > 0)
    slopes = torch.linalg.solve(gram + ridge.diag_embed(), (weighted @ design).double())
    return slopes.to(design.dtype) @ design.T


def saddlepoint_z(rows: Contrast) -> Tensor:
    """The normal score of each row's mid-p, conditional on its number of cases.

    Null hypothesis: among the row's people, status is independent of the value, given the
    covariates. People are independent and the null model is right. This is Skovgaard's double
    saddlepoint with the lattice mid-p correction, for values on a scale of whole calls. It
    follows Fisher's exact test into the far tail and into cells of a few people.

    >>> from lightning_radfs.stats.null import fit_null
    >>> status = (torch.arange(100) < 10).double()
    >>> carrier = (torch.arange(100) < 4).double()[None]  # mid-p 2.7e-5; the plain z is 6.1
    >>> z = saddlepoint_z(contrast(carrier, fit_null(status, torch.zeros(100, 0))))
    >>> round(z.item(), 1)
    4.0
    """
    score = rows.terms.sum(1)
    # Near the centre the correction is 0/0, and the plain score is as good.
    far = (score.abs() > 0.05).nonzero()[:, 0]
    inside, start = rows.inside[far], rows.logit[far]
    status = (rows.residual[far] > 0).to(inside.dtype)
    value = rows.value[far]
    value = value / (value.amax(1) - value.amin(1)).clamp(max=1)[:, None]
    logit, slope, spread, total = _fit(value, start, status, inside)
    gain = ((status * (logit - start) - softplus(logit) + softplus(start)) * inside).sum(1)
    root = (2 * gain).clamp(min=1e-12).sqrt()
    # Where a variance vanishes the distribution is a point mass, whose "density" is 1.
    floor = 1 / (2 * math.pi)
    ratio = total.clamp(min=floor) / rows.weight[far].sum(1).clamp(min=floor)
    wald = 2 * (slope.abs() / 2).tanh() * (spread.clamp(min=floor) * ratio).sqrt()
    interior = root + (wald / root).log() / root
    # At the edge of the support, the mid-p is half the chance of that one outcome.
    edge = -torch.special.ndtri((0.5 * (-gain).exp() / ratio.sqrt()).clamp(1e-300, 0.5))
    corrected = torch.where((spread < floor) & (gain < 600), edge, interior).clamp(min=0)
    return score.index_put((far,), corrected * score[far].sign())


def _fit(
    value: Tensor, start: Tensor, status: Tensor, inside: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Damped Newton for an intercept and a slope: logits, slopes and their two informations."""
    logit = start.clone()
    slope, spread, total = (value.new_zeros(len(value)) for _ in range(3))
    active = torch.arange(len(value), device=value.device)
    for _ in range(50):
        mean = logit[active].sigmoid()
        residual = (status - mean) * inside
        weight = mean * (1 - mean) * inside
        mass = weight.sum(1).clamp(min=1e-100)
        centred = value - ((weight * value).sum(1) / mass)[:, None]
        variance = (weight * centred.square()).sum(1).clamp(min=1e-100)
        total[active], spread[active] = mass, variance
        rise, tilt = residual.sum(1) / mass, (residual * centred).sum(1) / variance
        moving = rise.square() * mass + tilt.square() * variance > 1e-6
        step = (rise[:, None] + tilt[:, None] * centred) * inside
        damping = (step.abs().amax(1) / 3).clamp(min=1)
        logit[active] += step / damping[:, None]
        slope[active] += tilt / damping
        if not moving.any():
            break
        if not moving.all():
            active, value, status, inside = (t[moving] for t in (active, value, status, inside))
    return logit, slope, spread, total
