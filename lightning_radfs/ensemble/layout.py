"""What a trained ensemble needs to read new data: features, windows and scaling."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from lightning_radfs.stats.panel import flip


class EnsembleLayout(nn.Module):
    """The description that travels with the weights. It holds nothing about any one person.

    Members are numbered by window, then learner, then penalty.

    Attributes:
        features: Lists of `name` and, for variants, `chrom`, `pos`, `effect_allele` and
            `other_allele`.
        windows: The run of features that each network sees. All are padded to `width`.
        categories: The number of genotype classes, or 0 for continuous features.
        counts: Whether they are read counts, with a `typical_count` and `depth_weight` each.
        layers: The hidden widths that the size rule gave.
        learners: The number of learners for each window and penalty.
        penalties: The grid of λ.
        origin: Digests of the `cohort` and the `plan` that it was trained on, and `blind`, which
            is true if the labels played no part.
        blocks: The blocks of a haplotype network, and the haplotypes of each; else empty.
        mean: Each feature's mean, as the file counts it.
        flipped: Variants whose other allele is the minor one, which is what networks count.
        centre, scale: A network reads `(value - centre) / scale`, after flipping.
        chosen: Each learner's index in `penalties`.
    """

    mean: Tensor
    flipped: Tensor
    centre: Tensor
    scale: Tensor
    chosen: Tensor

    def __init__(
        self,
        features: dict[str, list],
        ends: list[int],
        categories: int,
        counts: bool,
        layers: list[int],
        learners: int,
        penalties: list[float],
        origin: dict[str, Any],
        blocks: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.features = features
        self.windows = [slice(*span) for span in zip([0, *ends], ends, strict=False)]
        self.width = max(window.stop - window.start for window in self.windows)
        self.categories, self.counts, self.layers = categories, counts, layers
        self.learners, self.penalties, self.origin = learners, penalties, origin
        self.blocks = list(blocks)
        self.register_buffer("mean", torch.zeros(ends[-1]))
        self.register_buffer("flipped", torch.zeros(ends[-1], dtype=torch.bool))
        self.register_buffer("centre", torch.zeros(ends[-1]))
        self.register_buffer("scale", torch.ones(ends[-1]))
        self.register_buffer("chosen", torch.zeros(learners, dtype=torch.long))

    def get_extra_state(self) -> dict[str, Any]:
        """The arguments that rebuild this layout, as plain values."""
        plain = ("features", "categories", "counts", "layers", "learners", "penalties", "origin")
        ends = [window.stop for window in self.windows]
        state = {"ends": ends, **{name: getattr(self, name) for name in plain}}
        return state | ({"blocks": self.blocks} if self.blocks else {})

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """Nothing is left to set: the model builds its layout from this state before loading."""

    @property
    def members(self) -> int:
        return len(self.windows) * self.learners * len(self.penalties)

    @property
    def table(self) -> pd.DataFrame:
        """The `features` and their `mean`, by which other data are aligned."""
        return pd.DataFrame(self.features).assign(mean=self.mean.cpu().numpy())

    def size(self, window: int) -> int:
        """A window's number of features."""
        return self.windows[window].stop - self.windows[window].start

    def member(self, window: int, learners: Tensor, penalty: int | None = None) -> Tensor:
        """The members behind some learners of a window, by default at their chosen penalty."""
        first = (window * self.learners + learners) * len(self.penalties)
        return first + (self.chosen[learners] if penalty is None else penalty)

    def orient(self, values: Tensor, span: slice) -> Tensor:
        """Count the minor allele in `[..., features]`. A second call undoes the first."""
        return flip(values, self.flipped[span], self.categories) if self.categories else values

    def pad(self, values: Tensor, fill: float = torch.nan) -> Tensor:
        """Widen `[..., features]` to the networks' width, as a new contiguous tensor."""
        padded = values.new_empty((*values.shape[:-1], self.width))
        padded[..., : values.shape[-1]], padded[..., values.shape[-1] :] = values, fill
        return padded


def counts_major_allele(dosages: Tensor, categories: int) -> Tensor:
    """Which rows of `[variants, people]` count the commoner allele.

    Where both alleles are equally common, the first person who leans either way decides, so that
    swapping a file's alleles always swaps the answer.
    """
    lean = (dosages - (categories - 1) / 2).nan_to_num_()
    total = lean.sum(1)
    tied = total.abs() < 1e-3
    rows = lean[tied]
    total[tied] = rows.gather(1, (rows != 0).byte().argmax(1, keepdim=True))[:, 0]
    return total > 0
