"""What the statistics need from a cohort, a network and a group of processes."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from torch import Tensor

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


class Spread(Protocol):
    """A `map` that may share its items among processes. Each gets all outputs, in order."""

    def __call__(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]: ...


def serially(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """The `Spread` of a single process."""
    return [work(item) for item in items]
