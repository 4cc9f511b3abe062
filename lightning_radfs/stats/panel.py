"""A cohort's variants as the tests see them: oriented, and with their LD."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from lightning_radfs.stats.linear import design_matrix, unit_residuals
from lightning_radfs.stats.missing import centred, mean_of
from lightning_radfs.stats.sources import Genotypes

CLUMP_R = 0.2**0.5
TRACE = 0.1
BLOCK_CELLS = 2**20


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, max(size, 1))]


def flip(dosages: Tensor, flipped: Tensor, categories: int) -> Tensor:
    """Count the other allele where `flipped`, which broadcasts.

    >>> flip(torch.tensor([0.0, 0.5]), torch.tensor([False, True]), 3).tolist()
    [0.0, 1.5]
    """
    sign = flipped.to(dosages.dtype)
    return (dosages * (1 - 2 * sign)).add_(sign * (categories - 1))


@dataclass(frozen=True)
class Panel:
    """The genotypes, with what is needed to tell LD from a shared cause.

    Attributes:
        genotypes: The dosages.
        covariates: `[people, covariates]`.
        controls: The shared controls.
        categories: The number of genotype classes.
        chromosome: A code for each variant, -1 where unknown; None if all are.
    """

    genotypes: Genotypes
    covariates: Tensor
    controls: Tensor
    categories: int = 3
    chromosome: Tensor | None = None

    @property
    def size(self) -> int:
        return self.genotypes.shape[0]

    @property
    def people(self) -> int:
        return self.genotypes.shape[1]

    @property
    def variants(self) -> Tensor:
        return torch.arange(self.size, device=self.controls.device)

    @property
    def blocks(self) -> list[slice]:
        """Blocks of variants that fit in a processor's cache."""
        return blocks(self.size, max(BLOCK_CELLS // self.people, 64))

    @cached_property
    def design(self) -> Tensor:
        return design_matrix(self.covariates, torch.ones_like(self.controls)).float()

    @cached_property
    def _group_designs(self) -> tuple[Tensor, Tensor]:
        """The shared controls' and the other people's; everyone's in place of a tiny group's."""
        controls, others = (
            design_matrix(self.covariates, group).float() if group.sum() >= 30 else self.design
            for group in (self.controls, ~self.controls)
        )
        return controls, others

    @cached_property
    def genotype_counts(self) -> Tensor:
        """`[2, variants]`: how many people have one minor allele, and how many have more."""
        calls = (self.calls(block) for block in self.blocks)
        return torch.cat([torch.stack([(c == 1).sum(1), (c == 2).sum(1)]) for c in calls], dim=1)

    def minor(self, variants: slice | Tensor) -> Tensor:
        """Dosages of the minor allele, so that no result depends on which one a file counts.

        A trace of it is read as none. Imputed people all have one and typed people do not, which
        could tell them apart perfectly where carriers are few.
        """
        dosages = self.genotypes[variants]
        major = mean_of(dosages, keepdim=True) > (self.categories - 1) / 2
        return torch.threshold_(flip(dosages, major, self.categories), TRACE, 0)

    def calls(self, variants: slice | Tensor) -> Tensor:
        """The nearest of 0, 1 and 2 or more minor alleles; NaN where missing."""
        return self.minor(variants).round_().clamp_(max=2)

    def correlation(self, first: slice | Tensor, second: slice | Tensor) -> Tensor:
        """The strength of LD, |r| given the covariates, between two sets of variants.

        A pattern ties variants together in the cases, and epistasis can tie them one way in the
        cases and the other way in the controls. LD shows everywhere, so this is the smaller of
        its values in everyone and in the shared controls, and 0 if the cases contradict it. Near
        copies count even where the controls have no carrier.
        """
        a = centred(self.genotypes[first])
        b = a if second is first else centred(self.genotypes[second])

        def given(design: Tensor) -> Tensor:
            unit = unit_residuals(a, design)
            return unit @ (unit if b is a else unit_residuals(b, design)).T

        everyone, controls, others = map(given, (self.design, *self._group_designs))
        sign, size = controls.sign(), everyone.abs()
        agreed = torch.minimum(everyone * sign, controls.abs()).clamp_(min=0)
        agreed *= others * sign > -4 / self._group_designs[1][:, 0].sum().sqrt()
        return torch.where(size > 0.95, size, agreed)

    @property
    def chance(self) -> float:
        """Variants with a higher `correlation` are linked: neither builds the other's contexts."""
        return min(max(0.12, 3.5 / self.people**0.5), CLUMP_R)

    def one_for_each_locus(self, variants: Tensor) -> Tensor:
        """The variants, less any whose LD neighbours are in LD with those of an earlier one."""
        bar, kept, taken = max(0.15, 5 / self.people**0.5), [], variants[:0]
        for at, variant in enumerate(variants.tolist()):
            near, own = self.variants[max(variant - 48, 0) : variant + 49], variants[at : at + 1]
            near = near[(self.correlation(near, own)[:, 0] > self.chance) | (near == variant)]
            linked = self.correlation(near, taken) > bar
            if self.chromosome is not None:
                linked &= self.chromosome[near][:, None] == self.chromosome[taken]
            if not linked.any():
                kept.append(at)
                taken = torch.cat([taken, near])
        return variants[kept]

    def leads(self, hits: Tensor) -> Tensor:
        """For hits in order of strength, the lead of each one's LD clump."""
        lead = torch.full_like(hits, -1)
        while (free := (lead < 0).nonzero()[:, 0]).numel():
            lead[free[self.clumped(hits[free], hits[free[0]])]] = hits[free[0]]
        return lead

    def clumped(self, variants: Tensor, lead: Tensor) -> Tensor:
        """Whether each variant is at r² ≥ 0.2 with one lead, and not on another chromosome."""
        close = self.correlation(variants, lead[None])[:, 0] >= CLUMP_R
        if self.chromosome is not None and self.chromosome[lead] >= 0:
            own = self.chromosome[variants]
            close &= (own == self.chromosome[lead]) | (own < 0)
        return close | (variants == lead)
