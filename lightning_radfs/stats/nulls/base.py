"""What the tests need from the model of an endpoint."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.linear import orthonormal

Z95 = 1.959963984540054
SLIGHT = 0.02  # a mean leverage that the tests can ignore


@dataclass(frozen=True)
class Scores:
    """Rows of values, each set against an endpoint among its own people.

    Attributes:
        value: `[rows, people]`, with the covariates projected out; 0 outside the row's people.
        residual: Each person's outcome less its expectation; 0 outside.
        weight: The variance of that residual; 0 outside.
        information: The variance of each row's score; exactly 0 where the row can say nothing.
        terms: Each person's share of the score, which has variance 1 under the null.
    """

    value: Tensor
    residual: Tensor
    weight: Tensor
    information: Tensor
    terms: Tensor

    @classmethod
    def of(
        cls, value: Tensor, residual: Tensor, weight: Tensor, variance: Tensor | None = None
    ) -> Self:
        """The scores of independent people, unless each row's `variance` is given."""
        variance = value.square().mul_(weight).sum(1) if variance is None else variance
        variance = variance * (variance > 1e-6)
        scale = variance.rsqrt().nan_to_num(posinf=0)
        return cls(value, residual, weight, variance, (value * residual).mul_(scale[:, None]))

    @property
    def z(self) -> Tensor:
        """The normal approximation, NaN for a row that can say nothing."""
        return self.terms.sum(1).where(self.information > 0, float("nan"))


class NullModel(ABC):
    """An endpoint fitted on the covariates, against which any per-person values can be tested.

    Values are `[rows, people]`, and NaN leaves a person out of that row. A positive score means
    that higher values go with a worse outcome. The attributes are float64, one for each person.

    Attributes:
        design: The `design_matrix` of the covariates.
        known: Whose outcome is known.
        cases: The affected, among whom screens look for patterns and interactions.
        risk: The chance of being affected, given the covariates; 0 where unknown.
        residual: The slope of the log likelihood in a person's linear predictor; 0 where unknown.
        weight: Its variance.
        latent_unit: The log odds ratio that an effect of 1 is comparable to.
        measure: What `shown` effects are, and their column: odds_ratio, hazard_ratio or beta.
        unit: The effect that a score over its information of 1 stands for.
    """

    design: Tensor
    known: Tensor
    cases: Tensor
    risk: Tensor
    residual: Tensor
    weight: Tensor
    latent_unit, measure, unit = 1.0, "odds_ratio", 1.0

    @abstractmethod
    def scores(self, values: Tensor) -> Scores:
        """Each row's score, in the values' precision.

        A row gets its own intercept, so neither a context that is rich in cases nor calls that
        go missing more often in one group can move its score.
        """

    @abstractmethod
    def z(self, values: Tensor) -> Tensor:
        """Each row's normal score, accurate in the far tail; NaN if the row can say nothing."""

    @abstractmethod
    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        """`[rows, 3]`: the effect of one unit and, if asked for, its 95% bounds; else NaN."""

    @abstractmethod
    def given(self, more: Tensor) -> Self:
        """The same endpoint, adjusted for further `[people, covariates]`."""

    def estimates(self, values: Tensor) -> Tensor:
        """`[rows, 2]`: the effect of one unit, and its standard error."""
        effect, low, high = self.effects(values, interval=True).T
        return torch.stack([effect, (high - low) / (2 * Z95)], dim=1)

    @property
    def for_effects(self) -> "NullModel":
        """The model whose residuals and weights are on the scale of `effects`, over `unit`."""
        return self

    @property
    def binary(self) -> "NullModel":
        """The model of the `cases` against the rest."""
        return self

    @property
    def skew(self) -> Tensor:
        """The slope of each person's `weight` in their linear predictor."""
        return self.weight * 0

    @property
    def extremes(self) -> Tensor:
        """The few people who hold most of the information: here the cases, or the controls."""
        return self.cases if self.cases.sum() <= self.controls.sum() else self.controls

    @property
    def as_covariates(self) -> Tensor:
        """`[people, terms]` that adjust another endpoint for this one."""
        return torch.stack([self.cases, ~self.known], dim=1).double()

    @property
    def overfit(self) -> float:
        """The factor by which fitting many covariates has understated a score's variance."""
        return 1.0

    def _overfit(self, free: float = 1) -> float:
        """That of weights which are fitted, when a share of the degrees of freedom is `free`."""
        leverage = self.basis.square().sum() / self.weight.sum().clamp(min=1e-9) / free
        leverage -= 1 / free / (self.weight > 0).sum().clamp(min=1)  # The intercept's.
        return 1 / (1 - float((leverage - SLIGHT).clamp(0, 0.9)) / (1 - SLIGHT))

    def shown(self, effects: Tensor) -> Tensor:
        """Effects as their `measure`."""
        return effects.exp()

    @property
    def controls(self) -> Tensor:
        return self.known & ~self.cases

    @property
    def basis(self) -> Tensor:
        """`[people, terms]`: the scores of complete rows g and h, centred in any strata, have the
        covariance `(g * weight) @ h - (g @ basis) @ (h @ basis)`."""
        root = self.weight.sqrt()[:, None]
        return orthonormal(self.design * root) * root
