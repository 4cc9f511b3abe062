"""Least squares: designs, and what they leave of rows of values."""

import torch
from torch import Tensor

from lightning_radfs.stats.missing import centred


def orthonormal(columns: Tensor) -> Tensor:
    """An orthonormal basis of the columns' span, whatever their rank."""
    basis, size, _ = torch.linalg.svd(columns, full_matrices=False)
    return basis[:, size > 1e-6 * size[:1]]


def design_matrix(covariates: Tensor, people: Tensor) -> Tensor:
    """An intercept and uncorrelated unit-variance covariates among `people`; 0 for the others."""
    inside = people[:, None].double()
    count = inside.sum().clamp(min=1)
    spread = (covariates.double() - (covariates * inside).sum(0) / count) * inside
    spread = spread[:, spread.norm(dim=0) > 1e-9 * (covariates * inside).norm(dim=0)]
    return torch.cat([inside, orthonormal(spread / spread.norm(dim=0)) * count.sqrt()], dim=1)


def unit_residuals(rows: Tensor, design: Tensor) -> Tensor:
    """Rows less their fit on a `design_matrix`, of length 1: their products are correlations."""
    inside = design[:, 0]
    rows = centred(rows)
    rows = torch.addmm(rows * inside, rows @ design / -inside.sum().clamp(min=1), design.T)
    length = rows.norm(dim=1, keepdim=True)
    return rows * torch.where(length > 1e-3, 1 / length, 0)


def explained(weighted: Tensor, weight: Tensor, design: Tensor) -> Tensor:
    """The weighted least-squares fit on `design` of each row, given as row times weight."""
    terms = design.shape[1]
    columns = design.T.contiguous()
    if len(weight) < terms:
        gram = ((weight[:, None] * columns) @ design).double()
    else:
        products = (columns[:, None] * columns).flatten(0, 1)
        gram = (weight @ products.T).view(-1, terms, terms).double()
    ridge = 1e-12 + 1e-6 * gram[:, 0, 0, None] * (torch.arange(terms, device=gram.device) > 0)
    slopes = torch.linalg.solve(gram + ridge.diag_embed(), (weighted @ design).double())
    return slopes.to(design.dtype) @ design.T
