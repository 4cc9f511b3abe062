"""The tail of a score when fixed residuals are dealt to genotypes at random.

It assumes nothing about the residuals, so it holds for skewed outcomes, few events and rare
variants alike. All tensors are `[rows, people]`, and 0 outside a row's people.

References:
    Booth and Butler (1990). Randomization distributions and saddlepoint approximations in
    generalized linear models. Biometrika 77.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from lightning_radfs.stats.newton import newton

LEVELS = 5  # values are rounded to as many, which is exact for genotypes
LEAN = 5  # at most, which is two copies of an allele that is ten times as common


class Shuffled:
    """Each person's value as a draw from the row's own values, given the row's total.

    Where covariates such as ancestry predict the values, the draws lean towards that prediction,
    which `predict` gives for any rows as a departure from their mean.

    Attributes:
        variance: Of each person's draw.
    """

    def __init__(self, values: Tensor, predict: Callable[[Tensor], Tensor], inside: Tensor) -> None:
        values, self.inside = _spanning_one(values, inside), inside
        level = (values * (LEVELS - 1)).round().long()
        counts = values.new_zeros(len(values), LEVELS).scatter_add_(1, level, inside)
        means = torch.zeros_like(counts).scatter_add_(1, level, values) / counts.clamp(min=1)
        support = _spanning_one(means, counts.clamp(max=1))
        self.values, used = support.gather(1, level) * inside, counts.sum(0) > 0
        used[0] = True
        self.support, self.shares = support[:, used, None], counts.log().clamp(min=-1e4)[:, used]
        shares = counts / counts.sum(1, keepdim=True).clamp(min=1)
        mean = (shares * support).sum(1, keepdim=True).clamp(1e-9, 1 - 1e-9)
        spread = (shares * (support - mean) ** 2).sum(1, keepdim=True).clamp(min=1e-12)
        expected = (mean + predict(self.values)).clamp(mean / 10, 1 - (1 - mean) / 10)
        lean = ((expected.logit() - mean.logit()) * mean * (1 - mean) / spread).clamp(-LEAN, LEAN)
        self.lean = self._fit(lean, torch.zeros_like(lean), slice(None))[1]
        self.height, self.mean, self.variance = _moments(
            self.lean, self.support, self.shares, inside
        )

    def z(self, residual: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The normal scores of some rows: by the normal approximation, and by the saddlepoint."""
        residual, values, inside = residual[rows], self.values[rows], self.inside[rows]
        before, centre, spread = _spread(self.variance[rows], residual)
        plain = ((values - self.mean[rows]) * (residual - centre[:, None])).sum(1) / spread.sqrt()
        slope, lean = self._fit(self.lean[rows], residual, rows)
        height, _, variance = _moments(lean, self.support[rows], self.shares[rows], inside)
        gain = (values * (lean - self.lean[rows]) - height + self.height[rows]).sum(1)
        mass, _, spread = _spread(variance, residual)
        # Where the values are wholly sorted by the residual, their total has no variance left.
        ratio = mass.clamp(min=before.clamp(max=0.04)) / before
        return plain, _r_star(gain, slope, spread, ratio)

    def _fit(self, lean: Tensor, residual: Tensor, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        """The slope on the residual, and the leanings, that expect what was seen."""

        def step(
            fit: Tensor, lean: Tensor, residual: Tensor, values: Tensor, *law: Tensor
        ) -> tuple:
            _, mean, variance = _moments(lean + fit[:, :1] + fit[:, 1:] * residual, *law)
            mass, centre, spread = _spread(variance, residual)
            rise = (values - mean).sum(1) / mass
            tilt = ((values - mean) * (residual - centre[:, None])).sum(1) / spread
            change = torch.stack([rise - tilt * centre, tilt], dim=1)
            moves = (change[:, :1] + change[:, 1:] * residual).abs()
            # People whose value is already all but certain may move further.
            reach = (moves * (variance / variance.amax(1, keepdim=True)) ** 0.25).nan_to_num()
            damping = (reach.amax(1, keepdim=True) / 3).clamp(min=1)
            return change / damping, rise**2 * mass + tilt**2 * spread > 1e-4

        data = (part[rows] for part in (self.values, self.support, self.shares, self.inside))
        fit = newton(step, lean.new_zeros(len(lean), 2), lean, residual, *data)
        return fit[:, 1], lean + fit[:, :1] + fit[:, 1:] * residual


def totals(rows: Tensor, sets: Tensor) -> Tensor:
    """`[rows, sets]`: the sum over each set's people."""
    return rows.new_zeros(len(rows), int(sets.max()) + 1).index_add_(1, sets, rows)


def within_sets(value: Tensor, residual: Tensor, inside: Tensor, sets: Tensor) -> Tensor:
    """The normal score of `value @ residual`, both centred in each set, under shuffles within sets.

    A set's term is taken as one of its residuals, scaled and signed to have the term's first three
    moments. That is exact for pairs and for sets with one carrier.
    """
    size = totals(inside, sets).clamp(min=2)
    scale = (totals(value**2, sets) * size / (size - 1)).sqrt()
    skew = totals(value**3, sets) * size**2 / ((size - 1) * (size - 2)) / scale**3
    skew = skew.nan_to_num(0, 0, 0).clamp(-1, 1)[:, sets]
    terms, chance = scale[:, sets] * residual, inside / totals(inside, sets).clamp(min=1)[:, sets]
    terms = torch.cat([terms, -terms], dim=1)
    chance = torch.cat([chance * (1 + skew), chance * (1 - skew)], dim=1) / 2
    seen, sets = totals(value * residual, sets), sets.repeat(2)
    score = seen.sum(1)
    terms = (terms * score.sign()[:, None]).masked_fill(chance < 1e-9, -1e9)
    top = torch.zeros_like(size).scatter_reduce_(1, sets.expand_as(terms), terms, "amax")
    # Measured down from each set's largest term, so that no exponential overflows.
    terms = (terms - top[:, sets]).masked_fill(chance < 1e-9, 0)
    target = (seen * score.sign()[:, None] - top).clamp(max=0).sum(1)

    def cumulants(slope: Tensor, terms: Tensor, chance: Tensor) -> tuple[Tensor, ...]:
        tilted = chance * (slope[:, None] * terms).exp()
        mass = totals(tilted, sets)
        mass = mass.masked_fill(mass == 0, 1)
        mean, square = (totals(tilted * terms**power, sets) / mass for power in (1, 2))
        return mass.log().sum(1), mean.sum(1), (square - mean**2).sum(1).clamp(min=1e-100)

    def step(slope: Tensor, terms: Tensor, chance: Tensor, target: Tensor) -> tuple:
        _, mean, variance = cumulants(slope, terms, chance)
        change, limit = (target - mean) / variance, slope.abs() / 2 + 1 / top.amax()
        return change.clamp(-limit, limit), change**2 * variance > 1e-6

    chance = chance * (chance >= 1e-9)
    slope = newton(step, torch.zeros_like(score), terms, chance, target)
    height, _, variance = cumulants(slope, terms, chance)
    gain = slope * target - height
    return _r_star(gain, slope, variance, torch.ones_like(gain)) * score.sign()


def _spanning_one(rows: Tensor, inside: Tensor) -> Tensor:
    low = rows.masked_fill(inside == 0, torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0)
    rows = (rows - low) * inside
    return rows / rows.amax(1, keepdim=True).clamp(min=1e-12)


def _moments(lean: Tensor, support: Tensor, shares: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
    """Each person's log normaliser, mean and variance."""
    logits = torch.addcmul(shares[:, :, None], support, lean[:, None])
    top = logits.amax(1, keepdim=True)
    powers = torch.cat([torch.ones_like(support), support, support**2], dim=2).mT
    mass, mean, square = (powers @ logits.sub_(top).clamp_(min=-600).exp_()).unbind(1)
    mean = mean / mass
    variance = (square / mass - mean**2).clamp_(min=0)
    return (mass.log() + top[:, 0]) * inside, mean * inside, variance * inside


def _spread(weight: Tensor, residual: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mass = weight.sum(1).clamp(min=1e-100)
    centre = (weight * residual).sum(1) / mass
    return mass, centre, (weight * (residual - centre[:, None]).square()).sum(1).clamp(min=1e-100)


def _r_star(gain: Tensor, slope: Tensor, information: Tensor, ratio: Tensor) -> Tensor:
    """Barndorff-Nielsen's r*. At the edge of the support it gives half that outcome's chance."""
    root = (2 * gain).clamp(min=1e-12).sqrt()
    wald = (slope.abs() * information.sqrt()).clamp(min=root.clamp(max=math.sqrt(2 / math.pi)))
    return (root + (wald * ratio.sqrt() / root).log() / root).clamp(min=0) * slope.sign()
