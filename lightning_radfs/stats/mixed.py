"""A mixed model on top of any null model: tests that allow for relatives and structure.

The null model's standardised residuals get a polygenic term, with a kinship from markers, and a
correlation between close relatives. Unrelated people need neither, and are tested as they are.

References:
    Chen et al. (2016). Control for population structure and relatedness for binary traits.
    Thornton and McPeek (2010). ROADTRIPS: case-control testing with unknown structure.
    Svishcheva et al. (2012). Rapid variance components-based method for whole-genome association.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lightning_radfs.stats.kinship import Relatives
from lightning_radfs.stats.linear import explained
from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.polygenic import Kinship, Polygenic

ENOUGH_MARKERS = 1000


@dataclass(frozen=True)
class Structure:
    """How a study's people are related. `kinship` is None where the markers show no structure."""

    relatives: Relatives
    kinship: Kinship | None


class MixedModel:
    """One endpoint's `null` model under a `structure`, with `freedom` residual degrees."""

    def __init__(self, null: NullModel, structure: Structure | None, freedom: int) -> None:
        self.null = null
        self.relatives = structure.relatives if structure and len(structure.relatives) else None
        self.kinship = structure.kinship if structure else None
        self.polygenic = Polygenic.fit(null, self.kinship, freedom) if self.kinship else None
        self.left = 1.0  # The inflation from close relatives that the polygenic term leaves.
        if self.relatives:
            self.left = float(_among_relatives(self.relatives, null.residual[None]))
            if self.polygenic:
                self.left = self.polygenic.unexplained(self.relatives)
            closeness = (2 * self.relatives.relatedness).clamp(0, 1)
            first, second = (null.residual / null.weight.sqrt()).nan_to_num()[self.relatives.pairs]
            spread = (closeness * (first**2 + second**2)).sum().clamp(min=1e-9) / 2
            self.resemblance = closeness * float(
                ((closeness * first * second).sum() / spread).relu()
            )

    @property
    def residuals(self) -> Tensor:
        """`[people, segments]`: in place of the null's residual, in a scan by its own variance."""
        residuals = self.polygenic.residuals() if self.polygenic else self.null.residual[:, None]
        return residuals / (max(self.left, 1) * self.null.overfit) ** 0.5

    def adjusted(self, values: Tensor, variants: Tensor) -> Tensor:
        """Values of these variants' loci, as they enter a marginal test."""
        if not self.polygenic:
            return values
        return self.polygenic.whitened(values, self.polygenic.kinship.at_locus(variants))

    def z(
        self, null: NullModel, values: Tensor, variants: Tensor | None, marginal: bool = True
    ) -> Tensor:
        """The accurate score of values of these variants, against this null model or a refit.

        Rows that are not `marginal`, or have no variants, may be about people whom the labels
        chose. Their variance is at least that of a random variant among those people.
        """
        if not (self.relatives or self.kinship) or not len(values):
            return null.z(values)
        polygenic, given = None if variants is None else self.polygenic, values
        if polygenic and variants is not None:
            out = polygenic.kinship.at_locus(variants)
            values = polygenic.whitened(values, out) if marginal else values
        scores, z = null.scores(values), null.z(values)
        factor = torch.ones_like(z)
        if self.relatives:
            # A rare variant may lie in one family, which the average over variants would hide.
            rows = scores.value * scores.weight.sqrt()
            carried = self.relatives.cross_products(rows, self.resemblance)
            factor += (carried / scores.information.clamp(min=1e-9)).relu()
        if polygenic and marginal:
            variance = polygenic.variance(scores, out) * factor.clamp(min=self.left)
            z = _rescaled(z, scores.z.double(), variance)
            if not self.relatives or self.left < 1.05 or out.shape[1] >= ENOUGH_MARKERS:
                return z
            # Few markers miss part of what relatives share, so their own variance must hold too.
            spread = _among_relatives(self.relatives, null.scores(given).residual).clamp(min=1)
            return torch.minimum(z.abs(), null.z(given).abs() / spread.sqrt()) * z.sign()
        if polygenic:
            factor = torch.maximum(factor, polygenic.variance(scores, out))
        if self.relatives:
            factor = torch.maximum(factor, _among_relatives(self.relatives, scores.residual))
        if self.kinship and (variants is None or not marginal):
            factor = torch.maximum(factor, _among_markers(self.kinship, scores, null.design))
        return z / factor.sqrt()


def _rescaled(accurate: Tensor, plain: Tensor, variance: Tensor) -> Tensor:
    """The score at another variance. A smaller one is not let into the tail of a rare variant.

    By Bernstein's form of a tail, 1/z² is the variance's part plus a part for single large
    residuals, which the two scores reveal, and which a polygenic term does not shrink.
    """
    ratio = (plain / accurate).square().nan_to_num(1, 1).clamp(min=1)
    smaller = (variance + ratio - 1) / ratio
    return accurate / torch.where(variance < 1, smaller, variance).sqrt()


def _among_relatives(relatives: Relatives, residuals: Tensor) -> Tensor:
    """The variance of a random variant's score, over that among unrelated people."""
    shared = relatives.cross_products(residuals, relatives.relatedness)
    return 1 + shared / residuals.square().sum(1).clamp(min=1e-9)


def _among_markers(kinship: Kinship, scores: Scores, design: Tensor) -> Tensor:
    """The same under the whole kinship. Markers with an effect are capped at four mean squares."""
    residual, weight = scores.residual.float(), scores.weight.float()
    residual = residual - weight * explained(residual, weight, design.float())
    mass = weight.sum(1, keepdim=True).clamp(min=1e-6)
    variance = weight @ kinship.squares.T - (weight @ kinship.values.T).square() / mass
    squares = (residual @ kinship.values.T).square() / variance.clamp(min=1e-3)
    capped_mean = 0.9205  # E[min(χ², 4)] on one degree of freedom
    factor, share = torch.ones_like(mass), kinship.squares.mean(1, keepdim=True)
    for _ in range(12):
        factor = torch.minimum(squares, 4 * factor) @ share / share.sum() / capped_mean
    return factor[:, 0].double()
