"""Time to an event, by proportional hazards.

References:
    Cox (1972). Regression models and life-tables. J R Stat Soc B 34.
    Efron (1977). The efficiency of Cox's likelihood function for censored data. JASA 72.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_radfs.stats.likelihood import bordered_gram, estimate, maximise
from lightning_radfs.stats.nulls.residual import ScaleModel


class Cox(ScaleModel):
    """Rows of a time and an event (1) or censoring (0). Effects are log hazard ratios.

    Ties follow Efron, each set has its own baseline hazard, and the residual is the martingale's.
    """

    measure = "hazard_ratio"

    def fit(self) -> tuple[Tensor, Tensor]:
        time, event = self.outcome.nan_to_num().T
        self.risk_sets = RiskSets(time, event, self.strata)
        inside = self.design[None, :, 0]
        self.beta = maximise(self._likelihood, 0 * self.terms[0], 0 * inside, inside)[0]
        relative = (self.terms[:, 1:] @ self.beta[1:]).exp() * inside
        _, share, count = self.risk_sets.ties(inside)
        self.jumps = count / self.risk_sets.total(relative, share)
        hazard = self.risk_sets.exposure(self.jumps, share)
        # A person's own hazard depends on when they left. The chance of an event over a typical
        # follow-up does not, and that is the residual's variance.
        quartiles = hazard[0, self.known].quantile(torch.linspace(0.125, 0.875, 4).to(time))
        weight = -(-relative.T * (quartiles + 0.05 * hazard.mean())).expm1().mean(1)
        # A log hazard ratio is a log odds ratio while events are rare, and smaller later.
        self.latent_unit = 1 + (2**0.5 - 1) * float(event.sum() / inside.sum())
        return event - (relative * hazard)[0], weight * event.sum() / weight.sum()

    @property
    def skew(self) -> Tensor:
        return self.weight * (1 - self.weight).clamp(min=0)

    def predictor(self, level: float) -> Tensor:
        """The log of the cumulative hazard at that time."""
        times = self.outcome[self.risk_sets.order[self.risk_sets.place], 0]
        hazard = self.jumps[0, times <= level].sum().clamp(min=1e-6)
        return self.terms[:, 1:] @ self.beta[1:] + hazard.log()

    def _estimated(self, values: Tensor, interval: bool) -> Tensor:
        return estimate(self._likelihood, self.beta, values, self.known, interval)

    def _likelihood(self, beta: Tensor, value: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
        sets, covariates = self.risk_sets, self.terms[:, 1:]
        linear = torch.addcmul(beta[:, 1:] @ covariates.T, beta[:, :1], value)
        relative, (event, share, count) = linear.exp() * inside, sets.ties(inside)
        total = sets.total(relative, share)
        expected = relative * sets.exposure(count / total, share)
        columns = (value, *covariates.T)
        means = torch.stack([sets.total(relative * x, share, floor=False) for x in columns], dim=1)
        means *= (count / total)[:, None]
        residual = event - expected
        return (
            (event * linear).sum(1) - (count * total.log()).sum(1),
            torch.cat([(residual * value).sum(1, keepdim=True), residual @ covariates], dim=1),
            bordered_gram(value, covariates, expected) - means @ means.mT,
        )


class RiskSets:
    """Who is at risk at each event. Sums run over `[rows, people]` and give `[rows, events]`."""

    def __init__(self, time: Tensor, event: Tensor, sets: Tensor | None) -> None:
        # By set, then from the latest time to the earliest, with a time's events last.
        width = 2 * len(time)
        sets = torch.zeros_like(time, dtype=torch.long) if sets is None else sets
        key = sets * width + 2 * (-time).unique(return_inverse=True)[1] + event.long()
        key, self.order = key.sort(stable=True)
        self.event, self.place = event, (key % 2).nonzero()[:, 0]
        own = key[self.place]
        self.start = torch.searchsorted(key, own // width * width)
        self.first, self.end = torch.searchsorted(key, own), torch.searchsorted(key, own + 1)

    def ties(self, inside: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Who has an event; for each event, the share of its ties gone before, and if it counts."""
        running = self._running(inside)
        before, tied = (running[:, at] - running[:, self.first] for at in (self.place, self.end))
        return inside * self.event, before / tied.clamp(min=1), inside[:, self.order[self.place]]

    def total(self, rows: Tensor, share: Tensor, floor: bool = True) -> Tensor:
        running = self._running(rows)
        total = running[:, self.end].lerp(running[:, self.first], share) - running[:, self.start]
        return total.clamp(min=1e-12) if floor else total

    def exposure(self, jumps: Tensor, share: Tensor) -> Tensor:
        """For each person, the sum of the `jumps` at which they were at risk."""
        steps = jumps.new_zeros(len(jumps), len(self.order) + 1).index_add_(1, self.start, jumps)
        steps.index_add_(1, self.first, -jumps * share).index_add_(1, self.end, jumps * (share - 1))
        return steps.cumsum(1)[:, self.order.argsort()]

    def _running(self, rows: Tensor) -> Tensor:
        return pad(rows.index_select(1, self.order).cumsum(1), (1, 0))
