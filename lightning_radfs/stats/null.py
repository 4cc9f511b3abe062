"""The model of an endpoint with no genetic effect."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Null:
    """A logistic regression of one binary outcome on the covariates, in float64.

    Attributes:
        status: 1 for a case, else 0.
        known: Whose outcome is known.
        logit: Each person's fitted log odds.
        design: `[people, terms]`: an intercept, then the covariates.
    """

    status: Tensor
    known: Tensor
    logit: Tensor
    design: Tensor

    @property
    def cases(self) -> Tensor:
        return self.status > 0

    @property
    def controls(self) -> Tensor:
        return self.known & ~self.cases

    @property
    def residual(self) -> Tensor:
        return (self.status - self.logit.sigmoid()) * self.known

    @property
    def weight(self) -> Tensor:
        return self.logit.sigmoid() * (-self.logit).sigmoid() * self.known


def orthonormal(columns: Tensor) -> Tensor:
    """An orthonormal basis of the columns' span, whatever their rank."""
    basis, size, _ = torch.linalg.svd(columns, full_matrices=False)
    return basis[:, size > 1e-6 * size[:1]]


def design_matrix(covariates: Tensor, people: Tensor) -> Tensor:
    """An intercept and uncorrelated unit-variance covariates among `people`; 0 for the others."""
    inside = people[:, None].double()
    count = inside.sum().clamp(min=1)
    centred = (covariates.double() - (covariates * inside).sum(0) / count) * inside
    centred = centred[:, centred.norm(dim=0) > 1e-9 * (covariates * inside).norm(dim=0)]
    return torch.cat([inside, orthonormal(centred / centred.norm(dim=0)) * count.sqrt()], dim=1)


def fit_null(outcome: Tensor, covariates: Tensor) -> Null:
    """Fit an outcome (1, 0 or NaN for unknown) on `[people, covariates]`.

    A faint ridge keeps the fit finite when a covariate separates, as a centre of cases does.

    >>> null = fit_null(torch.tensor([1.0, 0, 0, 0, torch.nan]), torch.zeros(5, 0))
    >>> round(null.logit[0].sigmoid().item(), 6)
    0.25
    """
    known = ~outcome.isnan()
    status = outcome.double().nan_to_num()
    design = design_matrix(covariates, known)
    ridge = torch.full_like(design[0], 1e-2)
    ridge[0] = 1e-9
    beta = torch.zeros_like(ridge)
    for _ in range(100):
        null = Null(status, known, design @ beta, design)
        information = design.T @ (design * null.weight[:, None]) + ridge.diag()
        step = torch.linalg.solve(information, design.T @ null.residual - ridge * beta)
        reach = (design @ step).abs().max()
        beta = beta + step / (reach / 4).clamp(min=1)
        if reach < 1e-8:
            break
    return Null(status, known, design @ beta, design)
