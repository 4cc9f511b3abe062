"""Population structure, from variants that are spread over the panel."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.ld import prune
from lightning_radfs.stats.linear import design_matrix, unit_residuals
from lightning_radfs.stats.missing import centred, mean_of, observed
from lightning_radfs.stats.panel import CLUMP_R, Panel

MAX_MARKERS = 3000
MAX_COMPONENTS = 10
NEIGHBOURS = 32  # markers whose LD is removed together
STRETCHES = 12
ABOVE_NOISE = 1.02


@dataclass(frozen=True)
class Markers:
    """Evenly spread variants, the common ones if there are enough.

    Attributes:
        variants: Their places in the panel.
        dosages: Of the minor allele, `[markers, people]`.
        common: Whether each has a frequency of 5% or more.
        unlinked: The positions among them of a set at r² < 0.2.
        clonal: Whether people are haploid or inbred, so that LD may span the genome.
    """

    variants: Tensor
    dosages: Tensor
    common: Tensor
    unlinked: Tensor
    clonal: bool

    @classmethod
    def of(cls, panel: Panel, most: int = MAX_MARKERS) -> Self:
        variants = evenly(panel.variants, 2 * most)
        dosages = panel.minor(variants)
        frequency = mean_of(dosages).nan_to_num() / (panel.categories - 1)
        # Calls that go missing together would look like ancestry.
        usable = (observed(dosages).mean(1) > 0.8) & (frequency * panel.people > 2)
        common = usable & (frequency >= 0.05)
        rows = evenly((common if common.sum() >= 300 else usable).nonzero()[:, 0], most)
        sample = evenly(dosages[rows].T, 600).T
        between, top = ((sample - 1).abs() < 0.3).sum(), (sample > 1.7).sum()
        unit = torch.nn.functional.normalize(centred(sample), dim=1, eps=1e-3)
        unlinked = prune((unit @ unit.T).abs_() > CLUMP_R)
        clonal = panel.categories == 2 or bool(between < top / 4)
        return cls(variants[rows], dosages[rows], common[rows], unlinked, clonal)

    def standardised(self, rows: Tensor, design: Tensor) -> Tensor:
        """Some of them, free of a `design_matrix` and with a variance of 1."""
        return unit_residuals(self.dosages[rows], design) * design[:, 0].sum().sqrt()


def components(markers: Markers, panel: Panel) -> Tensor:
    """`[people, components]`: the principal components that are ancestry.

    A component must clear the noise edge, and load on many markers. One that the controls do not
    share must be strong or broad, and unlike a pattern of minor alleles. That keeps LD, and the
    very signal that the study is looking for, out of the covariates.
    """
    values = markers.standardised(markers.unlinked, panel.design)
    count, people = values.shape
    freedom = max(people - panel.design.shape[1], 1)
    run = max(min(freedom // 8, max(count // 10, 8), NEIGHBOURS), 1)
    if count < 10:
        return values[:0].T.double()
    # Weak LD between neighbours would pass for ancestry, the more so the more people there are.
    values = torch.cat([_uncorrelated(rows) for rows in values.split(run)])
    loadings, size, scores = _leading(values)
    variance = size.square() / people
    loaded = 1 / loadings.pow(4).sum(0)
    # The Marchenko-Pastur edge, for independent runs of orthogonal rows. Short runs leave some LD.
    edge = (ABOVE_NOISE * ((count - run) ** 0.5 + (freedom - run) ** 0.5)) ** 2 / freedom
    edge = max(edge, 1.8 - 0.8 * run / NEIGHBOURS)
    if variance[0] > edge:
        # Shuffling the people in each stretch of the panel keeps its LD, and breaks up ancestry.
        generator = torch.Generator().manual_seed(0)
        parts = values.tensor_split(min(STRETCHES, max(count // 25, 4)))
        apart = torch.cat([rows[:, torch.randperm(people, generator=generator)] for rows in parts])
        edge = max(edge, float(1.03 * _leading(apart)[1][0]) ** 2 / people)
    shared = (scores * size[:, None])[:, panel.controls].var(1) > max((1 + edge) / 2, 1.2)
    clear = variance > edge
    broad = (variance > max(1.05 * edge, 2)) & (loaded > max(count / 6, 18))
    real = shared | ((variance > 3) | broad) & (not _are_patterns(loadings[:, clear & ~shared]))
    real &= clear & (loaded > max(count / 12, 10))
    return scores[real][:MAX_COMPONENTS].T.double()


def is_structured(markers: Markers, panel: Panel) -> bool:
    """Whether distant markers are correlated in the controls, as relatives and lineages make them.

    Polygenic signal does not do this, however much it inflates the tests.
    """
    rows = evenly(markers.unlinked, 400)
    if markers.clonal:
        rows = evenly(torch.arange(len(markers.variants), device=rows.device), 400)
    controls = evenly(panel.controls.nonzero()[:, 0], 1000)
    design = design_matrix(panel.covariates[controls], panel.controls[controls]).float()
    unit = unit_residuals(markers.dosages[rows][:, controls], design)
    place = markers.variants[rows]
    squares = (unit @ unit.T)[place[:, None] - place > panel.size / 4].square()
    squares *= len(controls) - design.shape[1]
    if len(squares) < 50:
        return False
    # Lineages tie few pairs tightly. In outbred people that would be LD in an unsorted file.
    excess = squares.clamp(max=12).mean() if markers.clonal else squares.median() / 0.455
    return bool(excess > 1 + max(0.25, 9 / len(squares) ** 0.5))


def evenly(rows: Tensor, count: int) -> Tensor:
    """At most `count` rows, evenly spaced."""
    if len(rows) <= count:
        return rows
    return rows[torch.arange(count, device=rows.device) * len(rows) // count]


def _are_patterns(loadings: Tensor) -> bool:
    """Whether components span a direction in which people gain minor alleles and lose none.

    Another ancestry also loses some. Contrasts between several endpoints' patterns have loadings
    of both signs too, which is why they are judged together.
    """
    gained = torch.nn.functional.normalize(loadings @ loadings.sum(0), dim=0)
    loaded = 1 / gained.pow(4).sum().clamp(min=1e-9)
    return bool((gained * gained.abs()).sum() > (0.7 if loaded < 18 else 0.88) and loaded < 150)


def _leading(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The loadings, singular values and scores of the leading components, by subspace iteration."""
    width = min(3 * MAX_COMPONENTS, *values.shape)
    basis = torch.randn(len(values), width, generator=torch.Generator().manual_seed(0)).to(values)
    for _ in range(6):
        basis = torch.linalg.qr(values @ (values.T @ basis)).Q
    turn, size, scores = torch.linalg.svd(basis.T @ values, full_matrices=False)
    return basis @ turn, size, scores


def _uncorrelated(rows: Tensor) -> Tensor:
    """Standardised rows, each less its fit on those before it, and standardised again."""
    correlation = rows @ rows.T / rows.shape[1] + 1e-3 * torch.eye(len(rows)).to(rows)
    return torch.linalg.solve_triangular(torch.linalg.cholesky(correlation), rows, upper=False)
