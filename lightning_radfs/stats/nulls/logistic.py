"""A yes/no endpoint, by logistic regression."""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.stats.firth import firth
from lightning_radfs.stats.linear import design_matrix, explained
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.newton import newton
from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.ridge_logistic import ridge_logistic
from lightning_radfs.stats.saddlepoint import double_saddlepoint


class Logistic(NullModel):
    """An outcome (1, 0 or NaN for unknown) on `[people, covariates]`. Effects are Firth's.

    A faint ridge keeps the fit finite when a covariate separates, as a centre of cases does.

    >>> null = Logistic((torch.arange(100) < 10).double(), torch.zeros(100, 0))
    >>> carrier = (torch.arange(100) < 4).double()[None]  # Fisher's mid-p is 2.7e-5
    >>> round(null.scores(carrier).z.item(), 1), round(null.z(carrier).item(), 1)
    (6.1, 4.0)
    """

    def __init__(self, outcome: Tensor, covariates: Tensor) -> None:
        self.outcome, self.covariates = outcome, covariates.double()
        self.known, self.cases = ~outcome.isnan(), outcome > 0
        self.design = design_matrix(covariates, self.known)
        prior_sd = np.r_[3e4, np.full(self.design.shape[1] - 1, 10.0)]
        design, case = (x[self.known].double().cpu().numpy() for x in (self.design, self.cases))
        self.beta = torch.from_numpy(ridge_logistic(design, case, prior_sd).weights).to(self.design)
        # Someone whom the model calls impossible would add to every score, but not to its variance.
        logit, bound = self.design @ self.beta, np.log(max(int(self.known.sum()), 100))
        self.logit = torch.where(self.cases, logit.clamp(min=-bound), logit.clamp(max=bound))
        self.risk = self.logit.sigmoid() * self.known
        self.residual = self.cases.double() - self.risk
        self.weight = self.risk * (-self.logit).sigmoid()

    @property
    def skew(self) -> Tensor:
        return self.weight * (1 - 2 * self.risk)

    @cached_property
    def overfit(self) -> float:
        return self._overfit()

    def given(self, more: Tensor) -> Self:
        return type(self)(self.outcome, torch.cat([self.covariates, more.double()], dim=1))

    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        return firth(values, self.cases.double(), self.design, self.beta, interval)[:, :3]

    def estimates(self, values: Tensor) -> Tensor:
        return firth(values, self.cases.double(), self.design, self.beta, False)[:, ::3]

    def scores(self, values: Tensor) -> Scores:
        return self._refitted(values)[0]

    def z(self, values: Tensor) -> Tensor:
        scores, logit, inside = self._refitted(values.double())
        z = scores.z
        # Near the centre the correction is 0/0, and the plain score is as good.
        far = (z.abs() > 0.05).nonzero()[:, 0]
        status = self.cases.double().expand(len(far), -1)
        size = double_saddlepoint(scores.value[far], logit[far], status, inside[far])
        return z.index_put((far,), size * z[far].sign()) / self.overfit**0.5

    def _refitted(self, values: Tensor) -> tuple[Scores, Tensor, Tensor]:
        """The scores, the log odds that expect each row's own number of cases, and its people."""
        status, base = self.cases.to(values.dtype), self.logit.to(values.dtype)
        inside = observed(values).mul_(self.known.to(values.dtype))
        cases = inside @ status
        inside *= ((cases > 0) & (cases < inside.sum(1))).to(values.dtype)[:, None]
        size = inside.sum(1).clamp(min=1)

        def step(shift: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
            mean = (base + shift[:, None]).sigmoid_().mul_(inside)
            expected = mean.sum(1)
            change = (inside @ status - expected) / (expected - mean.square_().sum(1) + 1e-12)
            return change.clamp(-1, 1), change.abs() > 1e-2

        start = (cases / size).logit(1e-6) - (inside @ base.sigmoid() / size).logit(1e-6)
        logit = base + (newton(step, start, inside) if len(self.beta) > 1 else start)[:, None]
        mean = logit.sigmoid()
        residual, weight = (status - mean).mul_(inside), (1 - mean).mul_(mean).mul_(inside)
        value = values.nan_to_num().mul_(inside)
        value.sub_(explained(value * weight, weight, self.design.to(values.dtype))).mul_(inside)
        return Scores.of(value, residual, weight), logit, inside
