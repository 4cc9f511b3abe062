"""The polygenic term of a mixed model, with the tested locus left out of the kinship.

The kinship is never formed. A ridge regression on the markers is the same model, takes time in
proportion to the people, and lets each test drop its own markers by a small update.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.ancestry import Markers, evenly
from lightning_radfs.stats.kinship import Relatives
from lightning_radfs.stats.linear import unit_residuals
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.panel import Panel

MAX_MARKERS = 1500
SEGMENTS = 40  # a test leaves out its own stretch of the panel, and the two beside it
LINKED = 0.3
COPY, FEWEST_COPIES = 0.7, 0.05  # In a clonal panel, this share of markers has a distant copy.


@dataclass(frozen=True)
class Kinship:
    """The markers whose products give the kinship.

    Attributes:
        panel: The genotypes.
        variants: The markers' places in it.
        values: `[markers, people]`, free of the covariates, with a variance of up to 1.
        clonal: Whether LD marks a lineage, and so must stay in the kinship.
    """

    panel: Panel
    variants: Tensor
    values: Tensor
    clonal: bool

    @classmethod
    def of(cls, markers: Markers, panel: Panel) -> Self:
        rows = evenly(torch.arange(len(markers.variants)), MAX_MARKERS).to(markers.variants)
        values = markers.standardised(rows, panel.design)
        kinship = cls(panel, markers.variants[rows], values, False)
        if not markers.clonal:
            return kinship
        distant = ~kinship.beside(kinship.segment(kinship.variants))
        linked = ((values @ values.T / panel.people).square() - 9 / panel.people).relu() * distant
        if (linked.amax(1) > COPY).float().mean() < FEWEST_COPIES:
            return kinship  # Haploid, but too recombined or recurrent for lineages to be marked.
        # Recurrent and private mutations mark no lineage, and would dilute those that do.
        weights = (linked.sum(1, keepdim=True).clamp(max=1) + 0.01).sqrt()
        return cls(panel, kinship.variants, values * weights, True)

    @cached_property
    def squares(self) -> Tensor:
        return self.values.square()

    def segment(self, variants: Tensor) -> Tensor:
        return variants // max(-(-self.panel.size // SEGMENTS), 8)

    def beside(self, segments: Tensor) -> Tensor:
        """`[segments, markers]`: the markers in or next to each."""
        return (segments[:, None] - self.segment(self.variants)).abs() <= 1

    def at_locus(self, variants: Tensor) -> Tensor:
        """`[variants, markers]`: those nearby, and those in LD wherever the file has them.

        In a clonal panel only the variant itself: the markers that count are its lineage's.
        """
        if self.clonal:
            return variants[:, None] == self.variants
        near = self.beside(self.segment(variants))
        r = unit_residuals(self.panel.genotypes[variants], self.panel.design) @ self.values.T
        return near | (r.abs() > max(LINKED * self.panel.people**0.5, 4))


@dataclass(frozen=True)
class Polygenic:
    """Standardised residuals with the covariance `noise * (I + markers' @ markers / ridge)`.

    Attributes:
        markers: `[markers, people]`, free of the null's covariates, before its weights.
        inverse: Of the markers' weighted Gram matrix plus the ridge.
    """

    null: NullModel
    kinship: Kinship
    markers: Tensor
    inverse: Tensor
    ridge: float
    noise: float

    @classmethod
    def fit(cls, null: NullModel, kinship: Kinship, freedom: int) -> Self | None:
        """By restricted maximum likelihood; None if the endpoint shows no heritability."""
        markers = torch.cat([null.scores(rows).value for rows in kinship.values.split(256)])
        weighted = markers * null.weight.sqrt().float()
        residual = (null.residual / null.weight.sqrt()).nan_to_num(0, 0, 0).float()
        products = (weighted @ residual).double() * freedom**0.5 / residual.norm().clamp(min=1e-9)
        total = float(weighted.square().sum())
        if products.square().sum() <= total:  # The likelihood falls from a heritability of 0.
            return None
        size, vectors = torch.linalg.eigh(weighted @ weighted.T)
        size, vectors = size.double().relu(), vectors.double()
        heritability = torch.linspace(0.01, 0.95, 95).to(size)
        ridge = (total / freedom * (1 / heritability - 1))[:, None]
        left = freedom - ((products @ vectors).square() / (size + ridge)).sum(1)
        left = left.clamp(min=1e-3 * freedom)
        best = int((freedom * left.log() + (size / ridge).log1p().sum(1)).argmin())
        inverse = (vectors / (size + ridge[best])) @ vectors.T
        noise = float(left[best]) / freedom
        return cls(null, kinship, markers, inverse, float(ridge[best]), noise)

    def whitened(self, values: Tensor, out: Tensor) -> Tensor:
        """Rows less their prediction from the markers, of which each row leaves some `out`."""
        return values - self._predicted(centred(values).float() * self.null.weight.float(), out)

    def variance(self, scores: Scores, out: Tensor) -> Tensor:
        """The variance of the rows' scores, over that of independent people."""
        shared = ((scores.value * scores.weight).float() @ self.markers.T * ~out).square().sum(1)
        return self.noise * (1 + shared.double() / self.ridge / scores.information.clamp(min=1e-9))

    def residuals(self) -> Tensor:
        """`[people, segments]`: what the other segments leave, scaled for a typical variant."""
        segments = self.kinship.segment(self.kinship.panel.variants).unique()
        out = self.kinship.beside(segments)
        # What the other markers leave of the left-out ones is the inverse of their corner.
        real, dropped, corner = self._corner(out)
        left = (torch.linalg.inv(corner).diagonal(dim1=1, dim2=2) - self.ridge) * real
        whole = (self.markers.square() @ self.null.weight.float())[dropped] * real
        own = (self.kinship.segment(self.kinship.variants)[dropped] == segments[:, None]) + 1e-3
        gain = (((left * own).sum(1) + 1e-9) / ((whole * own).sum(1) + 1e-9)).clamp(min=1e-3)
        return self._left(out).T / (self.noise * gain).sqrt()

    def unexplained(self, relatives: Relatives) -> float:
        """How much more relatives still resemble each other than this term expects: a factor."""
        # A test leaves markers out, and with them their part of the resemblance.
        left = self._left(self.kinship.at_locus(evenly(self.kinship.variants, 8)))
        seen = relatives.cross_products(left, relatives.relatedness).sum() / left.square().sum()
        weight = self.null.weight.float()
        weighted = (self.markers * weight).T
        fitted = weighted @ self.inverse.float()
        some = evenly(torch.arange(len(relatives), device=left.device), 4000)
        first, second = relatives.pairs[:, some]
        due = (fitted[first] * weighted[second]).sum(1) @ relatives.relatedness[some]
        due *= -2 * len(relatives) / len(some) / (weight.sum() - (fitted * weighted).sum())
        return 1 + float((seen - due) / (1 + due).clamp(min=0.7))

    def _left(self, out: Tensor) -> Tensor:
        residual = self.null.residual.expand(len(out), -1)
        return residual - self.null.weight * self._predicted(residual.float(), out)

    def _predicted(self, weighted: Tensor, out: Tensor) -> Tensor:
        """The ridge fit of each row, given times the weights, without that row's `out` markers."""
        slopes = (weighted @ self.markers.T).double() @ self.inverse
        real, dropped, corner = self._corner(out)
        undone = torch.linalg.solve(corner, slopes.gather(1, dropped) * real)
        slopes -= torch.zeros_like(slopes).scatter_(1, dropped, undone) @ self.inverse
        return slopes.float() @ self.markers

    def _corner(self, out: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The `out` markers' part of the inverse, padded: which places are real, and whose."""
        real, dropped = out.double().topk(max(int(out.sum(1).max()), 1), dim=1)
        corner = self.inverse[dropped[:, :, None], dropped[:, None]]
        return real, dropped, corner * real[:, :, None] * real[:, None] + (1 - real).diag_embed()
