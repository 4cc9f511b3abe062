"""A yes/no endpoint in matched sets or other small strata, by conditional logistic regression."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, one_hot, pad

from lightning_radfs.stats.linear import design_matrix, explained, orthonormal
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.newton import newton
from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.nulls.logistic import Logistic
from lightning_radfs.stats.saddlepoint import mid_p_score, on_lattice
from lightning_radfs.stats.strata import stratum_sums, within_strata

PRIOR_SD = 2.5  # of a log odds ratio, which keeps an estimate finite under separation


def logistic_within(outcome: Tensor, covariates: Tensor, strata: Tensor | None) -> NullModel:
    """Logistic regression, conditional if there are strata."""
    if strata is None:
        return Logistic(outcome, covariates)
    return Conditional(outcome, covariates, strata)


class Conditional(NullModel):
    """An outcome (1, 0 or NaN) on `[people, covariates]`, given each stratum's number of cases.

    The tail comes from the exact conditional likelihood, so 1:1 sets are as safe as large ones.
    """

    def __init__(self, outcome: Tensor, covariates: Tensor, strata: Tensor) -> None:
        self.outcome, self.covariates, self.strata = outcome, covariates.double(), strata
        self.known, self.cases = ~outcome.isnan(), outcome > 0
        self.design = design_matrix(covariates, self.known)
        order, sizes = strata.argsort(stable=True), strata.bincount()
        place = torch.arange(int(sizes.max()), device=strata.device)[:, None]
        slots = (sizes.cumsum(0) - sizes + place).clamp(max=len(order) - 1)
        self._members = order[slots].where(place < sizes, len(order))  # `[places, strata]`
        terms, inside = self.design.T, self._informative(self.known.double()[None])

        def step(beta: Tensor) -> tuple[Tensor, Tensor]:
            logit = beta @ terms
            weight = self._moments(logit, inside)[1]
            spread = within_strata(terms, weight, strata)
            slope = self._likelihood(spread, *(x.expand_as(terms) for x in (logit, inside)))[1]
            curvature = (spread * weight) @ spread.T + 0.1 * torch.eye(len(terms)).to(terms)
            change = torch.linalg.solve(curvature, slope - 0.1 * beta[0])[None]
            reach = (change @ spread).abs().amax(1)
            return change / (reach / 2).clamp(min=1), reach > 1e-3

        logit = newton(step, terms.new_zeros(1, len(terms))) @ terms
        self.logit = within_strata(logit, self.known.double()[None], strata)[0].clamp(-8, 8)
        risk, weight = self._moments(self.logit[None], inside)
        self._terms = within_strata(terms, weight, strata).T.contiguous()
        self._terms[:, 0] = 1
        residual = (self.cases.double() - risk) * inside
        self.residual = (residual - weight * explained(residual, weight, self._terms))[0]
        self.risk = torch.where(inside > 0, risk, self.cases.double())[0].clamp(max=0.999)
        self.weight = weight[0]

    @property
    def basis(self) -> Tensor:
        root = self.weight.sqrt()[:, None]
        return orthonormal(self._terms * root) * root

    @cached_property
    def overfit(self) -> float:
        used = self.strata[self.weight > 0]
        return self._overfit(max(1 - len(used.unique()) / max(len(used), 1), 0.5))

    def given(self, more: Tensor) -> Self:
        covariates = torch.cat([self.covariates, more.double()], dim=1)
        return type(self)(self.outcome, covariates, self.strata)

    def scores(self, values: Tensor) -> Scores:
        inside = self._informative(observed(values).mul_(self.known.to(values.dtype)))
        risk, weight = self._moments(self.logit.to(values.dtype)[None], inside)
        value = within_strata(values.nan_to_num(), weight, self.strata)
        value = value - explained(value * weight, weight, self._terms.to(values.dtype))
        value = within_strata(value, weight, self.strata) * inside
        return Scores.of(value, (self.cases.to(values.dtype) - risk) * inside, weight)

    def z(self, values: Tensor) -> Tensor:
        scores = self.scores(values.double())
        z = scores.z
        far = (z.abs() > 0.5).nonzero()[:, 0]
        slope, gain, information = self._peak(on_lattice(scores.value[far]), scores.weight[far], 0)
        size = mid_p_score(gain, slope, information, torch.ones_like(gain))
        return z.index_put((far,), size.where(gain > 1e-3, 0) * slope.sign()) / self.overfit**0.5

    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        scores = self.scores(values.double())
        slope, _, information = self._peak(scores.value, scores.weight, PRIOR_SD**-2)
        reach = (1.959964 if interval else torch.nan) * (information + PRIOR_SD**-2).rsqrt()
        found = torch.stack([slope, slope - reach, slope + reach], dim=1)
        return found.where(scores.information[:, None] > 0, torch.nan)

    def _informative(self, inside: Tensor) -> Tensor:
        """Those of the people whose stratum holds both a case and a control among them."""
        cases, size = (stratum_sums(rows, self.strata) for rows in (inside * self.cases, inside))
        return inside * ((cases > 0) & (cases < size))

    def _moments(self, logit: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
        """Each person's expected status and weight: exact for one case a set, or equal odds."""
        odds = logit.clamp(-30, 30).exp() * inside
        cases, size, total = (
            stratum_sums(rows, self.strata) for rows in (inside * self.cases, inside, odds)
        )
        risk = cases * odds / total.clamp(min=1e-30)
        weight = risk * (size - cases)
        if self.design.shape[1] > 1 and (several := cases > 1).any():
            # With several cases a risk levels off, as under an intercept for each stratum.
            share = (cases / size.clamp(min=1)).logit(1e-6)
            logit = share + within_strata(logit, inside, self.strata)
            for _ in range(3):
                mean = logit.sigmoid() * inside
                total, slope = (stratum_sums(x, self.strata) for x in (mean, mean * (1 - mean)))
                logit = logit + ((cases - total) / slope.clamp(min=1e-6)).clamp(-2, 2)
            mean = logit.sigmoid() * inside
            risk = mean.where(several, risk)
            weight = (mean * (-logit).sigmoid() * size).where(several, weight)
        return risk, weight / (size - 1).clamp(min=1)

    def _peak(self, value: Tensor, weight: Tensor, ridge: float) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's best slope, the log likelihood that it gains, and its information there."""
        inside, start = (weight > 0).double(), self.logit.expand_as(value)

        def step(slope: Tensor, value: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
            _, score, information = self._likelihood(value, self.logit + slope * value, inside)
            score = score - ridge * slope[:, 0]
            change = score / (information + ridge).clamp(min=1e-12)
            reach = change.abs() * value.abs().amax(1)
            return (change / (reach / 2).clamp(min=1))[:, None], change * score > 1e-4

        slope = newton(step, value.new_zeros(len(value), 1), value, inside)
        height, _, information = self._likelihood(value, start + slope * value, inside)
        return slope[:, 0], height - self._likelihood(value, start, inside)[0], information

    def _likelihood(self, value: Tensor, logit: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
        """Each row's conditional log likelihood, and its slope and curvature along `value`.

        People join their strata one at a time. For each possible number of cases so far, this
        keeps its chance, and the first two moments of the cases' summed values.
        """
        cases = inside * self.cases
        logits, values, case, present = (
            pad(rows, (0, 1)).T[self._members] for rows in (logit, value, cases, inside)
        )
        # A stratum's level cancels. Setting it at the lowest case keeps the chances from
        # vanishing when the values separate the cases.
        logits -= logits.masked_fill(case == 0, torch.inf).amin(0).nan_to_num(posinf=0)
        height = (logsigmoid(logits * (2 * case - 1)) * present).sum((0, 1))
        logits.masked_fill_(present == 0, -torch.inf)
        counts = case.sum(0).long()
        classes = int(counts.max()) + 1 if counts.numel() else 1
        state = value.new_zeros(3, classes, *counts.shape)
        state[0, 0] = 1
        for yes, no, added in zip(logits.sigmoid(), (-logits).sigmoid(), values, strict=True):
            zero, one, two = state[:, :-1] * yes
            state *= no
            first = torch.addcmul(one, added, zero)
            state[:, 1:] += torch.stack([zero, first, torch.addcmul(two, added, one + first)])
        zero, one, two = (state * one_hot(counts, classes).permute(2, 0, 1)).sum(1)
        mean, square = one / zero.clamp_(min=1e-300), two / zero
        return (
            height - zero.log().sum(0),
            (value * cases).sum(1) - mean.sum(0),
            (square - mean.square()).sum(0),
        )
