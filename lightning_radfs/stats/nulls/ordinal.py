"""Grades, by proportional odds.

References:
    McCullagh (1980). Regression models for ordinal data. J R Stat Soc B 42.
"""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, one_hot, pad

from lightning_radfs.stats.likelihood import bordered_gram, estimate, maximise
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.nulls.residual import ScaleModel


class ProportionalOdds(ScaleModel):
    """Ordered grades. An effect is the log odds ratio of a higher grade, wherever the cut."""

    def fit(self) -> tuple[Tensor, Tensor]:
        levels = self.outcome[self.known].unique()
        grade = torch.searchsorted(levels, self.outcome.nan_to_num(float(levels[0])))
        inside, covariates = self.design[None, :, 0], self.design[:, 1:]
        self.members = one_hot(grade, len(levels)).double() * inside.T
        # A person is below the cut above their grade and above the cut under it. The likelihood
        # is that of those two yes/no outcomes, times a term in the gap between the cuts.
        below, above = (self.members[:, part].sum(1) > 0 for part in (slice(-1), slice(1, None)))
        self.people = torch.cat([below.nonzero(), above.nonzero()])[:, 0]
        self.side = torch.cat([-inside[0, below], inside[0, above]])
        cuts = torch.cat([self.members[below, :-1], self.members[above, 1:]])
        self.stacked = torch.cat([covariates[self.people], -cuts], dim=1) * self.side[:, None]
        shares = self.members.sum(0).cumsum(0)[:-1] / inside.sum()
        start = torch.cat([shares.new_zeros(self.design.shape[1]), shares.logit()])
        self.beta = maximise(self._likelihood, start, 0 * inside, inside)[0]
        slopes, cuts = self.beta[1:].tensor_split([covariates.shape[1]])
        under = pad(pad((cuts - (covariates @ slopes)[:, None]).sigmoid(), (1, 0)), (0, 1), value=1)
        residuals, chances = under[:, 1:] + under[:, :-1] - 1, under.diff(dim=1)
        self._skew = (chances * residuals**3).sum(1) * inside[0]
        return (residuals * self.members).sum(1), (chances * residuals**2).sum(1)

    @property
    def skew(self) -> Tensor:
        return self._skew

    def predictor(self, level: float) -> Tensor:
        """The log odds of that grade or a higher one."""
        first, below = self.design.shape[1], int((self.outcome[self.known].unique() < level).sum())
        return self.design[:, 1:] @ self.beta[1:first] - self.beta[first + max(below - 1, 0)]

    def _estimated(self, values: Tensor, interval: bool) -> Tensor:
        """In matched sets, this is the effect of a person's departure from the set's mean."""
        if self.strata is not None:
            inside = observed(values).double() * self.known
            values = self._centred(values.nan_to_num() * inside, inside).where(
                inside > 0, torch.nan
            )
        return estimate(self._likelihood, self.beta, values, self.known, interval)

    def _likelihood(self, beta: Tensor, value: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
        middle, first = (inside @ self.members)[:, 1:-1] + 1e-3, self.design.shape[1]
        value, inside = value[:, self.people] * self.side, inside[:, self.people]
        logit = torch.addcmul(beta[:, 1:] @ self.stacked.T, beta[:, :1], value)
        miss = (-logit).sigmoid() * inside
        slope = torch.cat([(miss * value).sum(1, keepdim=True), miss @ self.stacked], dim=1)
        information = bordered_gram(value, self.stacked, miss * (1 - miss))
        differences = torch.eye(beta.shape[1]).to(beta)[first:].diff(dim=0)
        gap = (beta @ differences.T).clamp(min=1e-4)
        pull = 1 / gap.expm1()
        return (
            (logsigmoid(logit) * inside).sum(1) - (middle * pull.log1p()).sum(1),
            slope + (middle * pull) @ differences,
            information + differences.T @ ((middle * pull * (1 + pull))[:, :, None] * differences),
        )
