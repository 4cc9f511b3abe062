"""Ancestry and relatedness, from variants that are spread over the genome."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.ld import prune
from lightning_radfs.stats.linear import explained, unit_residuals
from lightning_radfs.stats.missing import centred, mean_of, observed
from lightning_radfs.stats.nulls.base import Scores
from lightning_radfs.stats.panel import CLUMP_R, Panel

MIN_MARKERS = 300
MAX_CANDIDATES = 3000
MAX_CONTROL_MARKERS = 1500
MAX_COMPONENTS = 10
NEIGHBOURS = 32  # markers whose LD is removed together
ABOVE_NOISE = 1.02


@dataclass(frozen=True)
class Markers:
    """Variants for genomic control, `[markers, people]`, free of the covariates."""

    values: Tensor
    squares: Tensor

    @classmethod
    def of(cls, markers: Tensor, panel: Panel) -> Self:
        chosen = _evenly(markers, MAX_CONTROL_MARKERS)
        values = unit_residuals(chosen, panel.design) * panel.people**0.5
        return cls(values, values.square())


def markers(panel: Panel) -> Tensor | None:
    """Standardised common variants at r² < 0.2, or None if they are too few to show structure."""
    if panel.size < MIN_MARKERS:
        return None
    dosages = panel.minor(_evenly(panel.variants, 2 * MAX_CANDIDATES))
    common = mean_of(dosages) >= 0.05 * (panel.categories - 1)
    # Calls that go missing together would look like ancestry.
    dosages = _evenly(dosages[common & (observed(dosages).mean(1) > 0.8)], MAX_CANDIDATES)
    sample = centred(_evenly(dosages.T, 600).T)
    sample = sample / sample.norm(dim=1, keepdim=True).clamp(min=1e-3)
    kept = prune((sample @ sample.T).abs_() > CLUMP_R)
    if len(kept) < MIN_MARKERS:
        return None
    return unit_residuals(dosages[kept], panel.design) * panel.people**0.5


def ancestry(markers: Tensor, panel: Panel) -> Tensor:
    """`[people, components]`: the principal components that are neither noise, LD nor one locus.

    A component must clear the noise edge, and load on many markers. That keeps a long LD block,
    or the very pattern that the study is looking for, out of the covariates.
    """
    count, people = markers.shape
    freedom = max(people - panel.design.shape[1], 1)
    run = min(max(freedom // 8, 1), NEIGHBOURS)
    # Weak LD between neighbours would pass for ancestry, the more so the more people there are.
    markers = torch.cat([_uncorrelated(rows) for rows in markers.split(run)])
    start = torch.randn(
        count, min(3 * MAX_COMPONENTS, people), generator=torch.Generator().manual_seed(0)
    )
    basis = start.to(markers.device)
    for _ in range(6):
        basis = torch.linalg.qr(markers @ (markers.T @ basis)).Q
    turn, size, scores = torch.linalg.svd(basis.T @ markers, full_matrices=False)
    loaded = 1 / (basis @ turn).pow(4).sum(0)
    # The Marchenko-Pastur edge, for independent runs of orthogonal rows.
    edge = ((count - run) ** 0.5 + (freedom - run) ** 0.5) * (people / freedom) ** 0.5
    real = (size > ABOVE_NOISE * edge) & (loaded > max(count / 12, 40))
    return scores[real][:MAX_COMPONENTS].T.double()


def _uncorrelated(rows: Tensor) -> Tensor:
    """Standardised rows, each less its fit on those before it, and standardised again."""
    correlation = rows @ rows.T / rows.shape[1] + 1e-3 * torch.eye(len(rows)).to(rows)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(correlation), rows, upper=False)


def inflation(rows: Scores, markers: Markers, design: Tensor) -> Tensor:
    """Each row's genomic-control factor: how much the markers' scores, among that row's people,
    vary beyond what unrelated people would give. At least 1.

    It assumes that most markers have no effect. The few that do are capped at four times the
    mean square.
    """
    residual, weight = rows.residual.float(), rows.weight.float()
    residual = residual - weight * explained(residual, weight, design.float())
    mass = weight.sum(1, keepdim=True).clamp(min=1e-6)
    variance = weight @ markers.squares.T - (weight @ markers.values.T).square() / mass
    squares = (residual @ markers.values.T).square() / variance.clamp(min=1e-3)
    capped_mean = 0.9205  # E[min(χ², 4)] on one degree of freedom
    factor = torch.ones_like(mass)
    for _ in range(12):
        factor = torch.minimum(squares, 4 * factor).mean(1, keepdim=True) / capped_mean
    return factor[:, 0].double().clamp(min=1)


def _evenly(rows: Tensor, count: int) -> Tensor:
    if len(rows) <= count:
        return rows
    return rows[torch.arange(count, device=rows.device) * len(rows) // count]
