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
    """Reconstruction errors of each person, from learners that never trained on that person."""

    @property
    def windows(self) -> Sequence[slice]:
        """Consecutive runs of variants that cover the cohort. A network sees one window."""

    def errors(self, window: int, visible: Tensor | None = None) -> Tensor:
        """Float32 `[masks, variants of the window, people]`, NaN where the call is missing.

        `visible` is boolean `[masks, variants of the window]`. A hidden variant reaches the
        network as a missing call would, and still gets its error. None is one mask that hides
        nothing.
        """


class Spread(Protocol):
    """A `map` that may share its items among processes. Each gets all outputs, in order."""

    def __call__(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]: ...


def serially(work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """The `Spread` of a single process."""
    return [work(item) for item in items]
