"""The form in which every kind of evidence is proposed, and the p-value of one."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import BLOCK_CELLS


@dataclass(frozen=True)
class Hypotheses:
    """Tests of variants, each among people (its context) who were chosen without that variant.

    Attributes:
        variant: The variant that each hypothesis is about.
        values: `[hypotheses, cells, people]`: what is compared, NaN outside the cell. The cells
            of a hypothesis are independent under the null.
        burden: How many such hypotheses the variant could have had: its Bonferroni factor.
        null: What the values are tested against.
        partners: `[hypotheses, partners]`: the variants behind each context, padded with -1.
        one_sided: Whether only higher values in the cases count.
        directions: `[hypotheses, directions, cells]`: weighted sums of the cells' scores that are
            tried beside their sum of squares. They must not depend on the labels.
        marginal: Whether the values recode the variant's own locus, among everyone.
        z: `[hypotheses, cells]` scores, once `Scan.test` has given them.
    """

    variant: Tensor
    values: Tensor
    burden: Tensor
    null: NullModel
    partners: Tensor
    one_sided: bool = False
    directions: Tensor | None = None
    marginal: bool = False
    z: Tensor | None = None

    def __getitem__(self, rows: Tensor | slice) -> Self:
        parts = {name: part[rows] for name, part in vars(self).items() if isinstance(part, Tensor)}
        return replace(self, **parts)  # type: ignore[arg-type]

    def log_p(self, z: Tensor) -> Tensor:
        """The log p-value, burden included, of `[hypotheses, cells]` scores."""
        if z.shape[1] > 1:
            tail = log_chi2_tail(z.square().nansum(1), (~z.isnan()).sum(1))
            if self.directions is not None:
                weights = self.directions.double() * ~z.isnan()[:, None]
                sums = (weights * z.nan_to_num()[:, None]).sum(2) / weights.norm(dim=2)
                best = log_two_sided(sums).amin(1) + math.log(weights.shape[1])
                tail = torch.minimum(tail, best) + math.log(2)
        elif self.one_sided:
            tail = torch.special.log_ndtr(-z[:, 0]).nan_to_num()
        else:
            tail = log_two_sided(z[:, 0])
        return tail + self.burden.log()

    def promising(self, level: float) -> Self:
        """Those that the normal approximation puts near `level`; the rest are not worth a test."""
        if self.z is not None:
            return self
        blocks = self._split(self.values.flatten(0, 1))
        z = torch.cat([self.null.scores(rows).z for rows in blocks]).double()
        # The approximation understates a shortage of cases in a small cell, hence the margin.
        return self[self.log_p(1.25 * z.view(self.values.shape[:2])) < math.log(level)]

    def tested(self, model: MixedModel) -> Tensor:
        """The `[hypotheses, cells]` scores, with an accurate tail and allowing for structure."""
        variants = self.variant.repeat_interleave(self.values.shape[1])
        blocks = zip(self._split(self.values.flatten(0, 1)), self._split(variants), strict=True)
        z = [model.z(self.null, rows, at, self.marginal) for rows, at in blocks]
        return torch.cat(z).view(self.values.shape[:2])

    def _split(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Into blocks that fit in a processor's cache."""
        return rows.split(max(BLOCK_CELLS // 8 // self.values.shape[2], 16))


@dataclass(frozen=True)
class Association:
    """One tested hypothesis.

    Attributes:
        evidence: The name of its kind.
        hypothesis: A batch of one, whose burden includes its kind's share of the error rate.
        z: `[1, cells]` scores.
        log_p: The log p-value, burden included.
        tests: How many variants it is corrected for.
    """

    evidence: str
    hypothesis: Hypotheses
    z: Tensor
    log_p: float
    tests: float

    @property
    def variant(self) -> int:
        return int(self.hypothesis.variant)

    @property
    def log_adjusted(self) -> float:
        return self.log_p + math.log(self.tests)

    def linearised(self) -> tuple[Tensor, Tensor]:
        """Each person's share of each cell's approximate score, and how far the test shrank it.

        A move of the approximate score, times that factor, is about the move of `z`.
        """
        terms = self.hypothesis.null.scores(self.hypothesis.values[0]).terms
        return terms, (self.z[0] / terms.sum(1)).nan_to_num(1, 1, 1).clamp(0.3, 1).float()


def log_two_sided(z: Tensor) -> Tensor:
    """The log p-value of normal scores; 0 for NaN."""
    return (torch.special.log_ndtr(-z.abs()) + math.log(2)).nan_to_num()


def log_chi2_tail(statistic: Tensor, freedom: Tensor) -> Tensor:
    """The log upper tail of χ², by its leading term where float64 would underflow."""
    shape, x = freedom.double().clamp(min=1) / 2, statistic / 2
    leading = (shape - 1) * x.log() - x - shape.lgamma()
    return torch.where(x < 600, torch.special.gammaincc(shape, x).log(), leading)
