"""What endpoints with more than two values share: one test of their residuals."""

from abc import abstractmethod
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.linear import design_matrix, explained, orthonormal
from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.nulls.conditional import logistic_within
from lightning_radfs.stats.permutation import Shuffled, totals, within_sets
from lightning_radfs.stats.strata import within_strata

EXTREME_SHARE = 0.2


class ResidualModel(NullModel):
    """A model whose residuals are tested by their permutation distribution.

    A subclass fits the residuals, so a wrong model costs power and not validity.

    Args:
        outcome: One entry, or one row, for each person; NaN where unknown.
        status: 1 affected, 0 unaffected, NaN unknown.
        covariates: `[people, covariates]`.
        strata: A code for each person in small strata, within which people are compared.
    """

    def __init__(
        self, outcome: Tensor, status: Tensor, covariates: Tensor, strata: Tensor | None = None
    ) -> None:
        self.outcome, self.status = outcome.double(), status
        self.covariates, self.strata = covariates.double(), strata
        self.known, self.cases = ~status.isnan(), status > 0
        self.design = self.terms = design_matrix(covariates, self.known)
        inside = self.design[None, :, 0]
        if strata is not None:
            within = self._centred(self.design.T, inside).T
            self.terms = design_matrix(within * (within.abs() > 1e-9), self.known)
        self.residual, self.weight = (part * inside[0] for part in self.fit())
        if strata is not None:
            self.residual = self._left(self.residual[None], inside, inside)[0]
            self.weight = inside[0] * self.residual.square().sum() / self._freedom(inside)

    @abstractmethod
    def fit(self) -> tuple[Tensor, Tensor]:
        """Each person's residual, and its variance given the covariates."""

    @cached_property
    def binary(self) -> NullModel:
        return logistic_within(self.status, self.covariates, self.strata)

    @cached_property
    def risk(self) -> Tensor:  # type: ignore[override]
        return self.binary.risk

    @cached_property
    def extremes(self) -> Tensor:
        count = max(int(EXTREME_SHARE * self.known.sum()), 1)
        chosen = self.residual.abs().topk(count).indices
        return torch.zeros_like(self.known).index_fill(0, chosen, True)

    @property
    def as_covariates(self) -> Tensor:
        return torch.stack([self.residual, (~self.known).double()], dim=1)

    @property
    def basis(self) -> Tensor:
        root = self.weight.sqrt()[:, None]
        return orthonormal(self.terms * root) * root

    def given(self, more: Tensor) -> Self:
        covariates = torch.cat([self.covariates, more.double()], dim=1)
        return type(self)(self.outcome, self.status, covariates, self.strata)

    def scores(self, values: Tensor) -> Scores:
        inside = observed(values).mul_(self.known.to(values.dtype))
        weight, residual = (part.to(values.dtype) * inside for part in (self.weight, self.residual))
        value = self._left(values.nan_to_num().mul_(inside), weight, inside)
        if self.strata is not None:
            residual = self._centred(residual, inside)
            sizes = totals(inside, self.strata)
            variances = totals(residual.square(), self.strata) / (sizes - 1).clamp(min=1)
            freedom = self._freedom(inside)
            # The covariates took their share of each set's sum of squares.
            variances *= ((freedom + self.terms.shape[1] - 1) / freedom)[:, None]
            return Scores.of(value, residual, variances[:, self.strata] * inside)
        mass = weight.sum(1, keepdim=True).clamp(min=1e-12)
        residual -= weight * (residual.sum(1, keepdim=True) / mass)
        dispersion = residual.square().sum(1) * inside.sum(1) / self._freedom(inside)
        return Scores.of(value, residual, weight.mul_(dispersion[:, None] / mass))

    def z(self, values: Tensor) -> Tensor:
        values = values.double()
        inside = observed(values).mul_(self.known.double())
        if self.strata is None:
            z, far, plain, accurate = self._shuffled(values.nan_to_num().mul_(inside), inside)
        else:
            scores = self.scores(values)
            z, far = scores.z, _far(scores.z)
            parts = scores.value[far], scores.residual[far], inside[far]
            plain = z[far] * (1 + (self.terms.shape[1] - 1) / self._freedom(inside[far])).sqrt()
            accurate = within_sets(*parts, self.strata) if len(far) else plain
        # The correction fades in, since near the centre the normal approximation is as good.
        size, plain = z[far].abs(), plain.abs()
        change = (accurate.abs() - plain) * (size / plain).clamp(max=1)
        size = size + change.nan_to_num() * (2 * size - 1).clamp(0, 1)
        return z.index_put((far,), size.clamp(min=0) * z[far].sign())

    def _shuffled(self, values: Tensor, inside: Tensor) -> tuple[Tensor, ...]:
        """Each row's z, the rows that are far out, and those rows' two scores by `Shuffled`."""
        value, residual = (self._left(x, inside, inside) for x in (values, self.residual * inside))
        size, freedom = inside.sum(1).clamp(min=1), self._freedom(inside)

        def predict(rows: Tensor) -> Tensor:
            """A fit that is no better than chance is shrunk away."""
            rest = self._left(rows, inside, inside)
            fitted = (rows - rest - (rows.sum(1) / size)[:, None]) * inside
            chance = 1.5 * (self.terms.shape[1] - 1) * rest.square().sum(1) / freedom
            return fitted * (1 - chance / fitted.square().sum(1).clamp(min=1e-12)).relu()[:, None]

        # Covariates that take most of the values, as a variant in strong LD does, leave nothing
        # but the remainder to shuffle.
        left, whole = value.square().sum(1), values.square().sum(1) - values.sum(1) ** 2 / size
        law = Shuffled(values.where((2 * left > whole)[:, None], value), predict, inside)
        squares = residual.square()
        # The larger of the variances with the values taken as random, and with the outcome.
        by_values = (squares * law.variance).sum(1) / law.variance.sum(1) * left
        by_outcome = (value.square() @ self.weight) / (inside @ self.weight) * squares.sum(1)
        variance = torch.maximum(by_values, by_outcome) * size / freedom
        z = ((value * residual).sum(1) / variance.sqrt()).where(variance > 1e-6, torch.nan)
        far = _far(z)
        plain, accurate = (each.abs() for each in law.z(residual, far))
        # A thin tail is believed only as far as the rounded values gave the same score.
        agreed = (1 - 4 * (plain / z[far].abs() - 1).abs()).relu()
        return z, far, plain, accurate.lerp(torch.minimum(accurate, plain), 1 - agreed)

    def _left(self, rows: Tensor, weight: Tensor, inside: Tensor) -> Tensor:
        """What the covariates and the strata leave of each row."""
        rows = self._centred(rows, inside)
        rows = rows - explained(rows * weight, weight, self.terms.to(rows.dtype))
        return self._centred(rows.mul_(inside), inside)

    def _centred(self, rows: Tensor, inside: Tensor) -> Tensor:
        return rows if self.strata is None else within_strata(rows, inside, self.strata) * inside

    def _freedom(self, inside: Tensor) -> Tensor:
        means = 1 if self.strata is None else (totals(inside, self.strata) > 0).sum(1)
        return (inside.sum(1) - means - (self.terms.shape[1] - 1)).clamp(min=1)


class ScaleModel(ResidualModel):
    """The regression of one endpoint, with effects and predictions on its own scale."""

    @abstractmethod
    def _estimated(self, values: Tensor, interval: bool) -> Tensor:
        """`[rows, 4]`: the columns of `effects`, and the standard error."""

    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        return self._estimated(values, interval)[:, :3]

    def estimates(self, values: Tensor) -> Tensor:
        return self._estimated(values, False)[:, ::3]

    @abstractmethod
    def predictor(self, level: float) -> Tensor:
        """Each person's fit on the model's own scale, where it needs one at a `level`."""


def _far(z: Tensor) -> Tensor:
    return (z.abs() > 0.5).nonzero()[:, 0]
