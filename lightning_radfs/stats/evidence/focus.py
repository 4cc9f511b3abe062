"""The variants that the costlier kinds of evidence look at."""

from functools import cached_property

from torch import Tensor

from lightning_radfs.stats.panel import Panel

SIZE = 512


def strongest(plain: Tensor, count: int) -> Tensor:
    """The `count` variants with the largest |score|, in the panel's order."""
    return plain.abs().topk(min(count, len(plain))).indices.sort().values


class Focus:
    """An outcome's strongest variants, with what several kinds of evidence need of them."""

    def __init__(self, panel: Panel, plain: Tensor) -> None:
        self.panel, self.variants = panel, strongest(plain, SIZE)

    @cached_property
    def dosages(self) -> Tensor:
        """Of the minor allele, `[variants, people]`."""
        return self.panel.minor(self.variants)

    @cached_property
    def correlation(self) -> Tensor:
        return self.panel.correlation(self.variants, self.variants)

    @property
    def linked(self) -> Tensor:
        return self.correlation > self.panel.chance
