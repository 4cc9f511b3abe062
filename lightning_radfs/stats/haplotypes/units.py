"""What the selection reads from a learned code."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor

from lightning_radfs.stats.haplotypes.haplotype import Haplotype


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

    def context(self, unit: int) -> Tensor:
        """Those, with any beside them that `without_each_variant` reads."""

    def without_each_variant(self, unit: int, distrusted: Tensor) -> Tensor:
        """`[variants, people]`: the unit as it is found when one of its variants is hidden.

        The `distrusted` variants of its context are hidden throughout.
        """

    def quality(self, unit: int) -> Tensor:
        """`[measures, people]` that show poor genotyping, at the unit and elsewhere."""

    def haplotypes(self, units: Sequence[int]) -> tuple[Haplotype, ...]:
        """The haplotypes that these units count; none if units are not haplotypes."""
