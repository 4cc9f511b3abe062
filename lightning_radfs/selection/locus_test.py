"""The test of a locus as a whole, such as a gene or a haplotype."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from torch import Tensor

from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.nulls.base import NullModel


@dataclass(frozen=True)
class LocusTest:
    """What a `LocusEvidence` gives.

    Attributes:
        name: What was tested, such as a gene's name.
        variants: The panel's variants that lie in the locus, by position. It may hold none.
        log_p: The natural log of the raw p-value.
        tests: How many independent tests this kind of evidence makes in the whole panel.
        values: One number for each person that stands for the locus in LD, such as a burden.
        retest: `log_p` again, against a null model that has more covariates.
        span: Chromosome, start and end. By default those of `variants`.
        lead: The panel's variant that best stands for the locus, if any does.
        describe: Further columns of `loci.tsv`. It is called only for the tests that are listed.
            A variant's position under `explained_by` says that its own hit is the simpler.
        is_artefact: Whether genotyping errors could have made it. Only a hit is asked.
        haplotypes: What was tested, if it was haplotypes.
    """

    name: str
    variants: frozenset[int]
    log_p: float
    tests: float
    values: Tensor
    retest: Callable[[NullModel], float]
    span: tuple[str, int, int] | None = None
    lead: int | None = None
    describe: Callable[[], dict[str, Any]] = dict
    is_artefact: Callable[[], bool] = bool
    haplotypes: tuple[Haplotype, ...] = ()


@dataclass(frozen=True)
class Signal:
    """A decided `LocusTest`, or a clump of variants, in values that can pass between processes.

    Attributes:
        log_adjusted: Orders signals, also where `p_adjusted` is 0 or 1.
        tags: Variant hits outside the locus that are in LD with it, and so belong to it.
        via: The endpoint whose test it is, if `any` or the union has it from one.
    """

    name: str
    evidence: str
    variants: frozenset[int]
    span: tuple[str, int, int] | None
    lead: int | None
    log_p: float
    log_adjusted: float
    p_adjusted: float
    selected: bool
    tags: frozenset[int] = frozenset()
    details: dict[str, Any] = field(default_factory=dict)
    haplotypes: tuple[Haplotype, ...] = ()
    via: str = ""

    def with_share(self, share: float, alpha: float) -> Self:
        """The signal in a family where it has only this share of `alpha`."""
        p, log_adjusted = min(self.p_adjusted / share, 1), self.log_adjusted - math.log(share)
        selected = self.selected and p <= alpha
        return replace(self, p_adjusted=p, log_adjusted=log_adjusted, selected=selected)


def overlap(a: LocusTest | Signal, b: LocusTest | Signal) -> bool:
    """Whether two loci share a variant, or a stretch of a chromosome."""
    if a.span and b.span and a.span[0] == b.span[0]:
        return a.span[1] <= b.span[2] and b.span[1] <= a.span[2]
    return not a.variants.isdisjoint(b.variants)
