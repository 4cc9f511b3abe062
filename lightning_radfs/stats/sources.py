"""What the statistics need from a cohort, a network and a group of processes."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from torch import Tensor

from lightning_radfs.stats.haplotypes.haplotype import Haplotype

Item = TypeVar("Item")
Output = TypeVar("Output")


class Genotypes(Protocol):
    """Dosages on a device, read by blocks of variants."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Variants, people."""

    def __getitem__(self, variants: slice | Tensor) -> Tensor:
        """Float32 `[variants, people]`, NaN where missing. A plain tensor qualifies."""


class Reconstruction(Protocol):
    """What the networks make of each person. Only learners that held a person out score them."""

    @property
    def windows(self) -> Sequence[slice]:
        """Consecutive runs of variants that cover the cohort. A network sees one window."""

    def errors(self, window: int, visible: Tensor | None = None) -> Tensor:
        """Float32 `[masks, variants of the window, people]`, NaN where the call is missing.

        `visible` is boolean `[masks, variants of the window]`. A hidden variant reaches the
        network as a missing call would, and still gets its error. None is one mask that hides
        nothing.
        """

    def expected(self, window: int, visible: Tensor | None = None) -> Tensor:
        """Held-out mean dosages `[masks, variants, people]` of the file's allele, never NaN."""

    def probabilities(self, window: int, visible: Tensor | None = None) -> Tensor:
        """Held-out `[masks, variants, classes, people]`: class k is k of the file's allele."""

    def codes(self, window: int, visible: Tensor | None = None) -> Tensor:
        """Latent codes `[masks, units, people]`, each from the first learner that held them out.

        Each fold has its own learner, so a unit need not mean the same in two folds.
        """


class Code(Protocol):
    """Units that describe each person at each locus, and were learned without the labels.

    Each attribute has an entry for each unit.

    Attributes:
        first, last: The variants at the ends of its window, by position.
        segment: The number of the run of variants in LD that holds it.
        place: The middle of its window, counted along the variants of all segments.
        carriers: The share of people in whom it is above 0; a half for a unit that is not sparse.
        variance: Among people.
    """

    first: Tensor
    last: Tensor
    segment: Tensor
    place: Tensor
    carriers: Tensor
    variance: Tensor

    def products(self, weights: Tensor) -> Tensor:
        """Each unit's values times a weight for each person, summed."""

    def values(self, units: Tensor) -> Tensor:
        """`[units, people]`, NaN for a person with too few calls there."""

    def variants(self, unit: int) -> Tensor:
        """The variants that a unit is learned from."""

    def without_each_variant(self, unit: int) -> Tensor:
        """`[variants, people]`: the unit as it is found when one of its variants is hidden."""

    def quality(self, unit: int) -> Tensor:
        """`[measures, people]` that show poor genotyping, at the unit and elsewhere."""

    def haplotypes(self, units: Sequence[int]) -> tuple[Haplotype, ...]:
        """The haplotypes that these units count; none if units are not haplotypes."""


class Spread(Protocol):
    """A `map` that may share its items among processes. Each gets all outputs, in order."""

    def __call__(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]: ...


def serially(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """The `Spread` of a single process."""
    return [work(item) for item in items]
