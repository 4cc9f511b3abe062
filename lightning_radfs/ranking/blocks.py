"""Which labels could have been swapped if no feature mattered, and folds that respect that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.stats.depth import matched_depth

# Strata are crossed with one more covariate only if that keeps this share of the information.
MIN_INFORMATION = 0.8
BINS = 5


@dataclass(frozen=True)
class LabelBlocks:
    """A label belongs to a unit, and the units of a block can swap labels.

    A patient with one label is a unit, in the block of its stratum. A patient with both labels is
    a block, and each of its samples is a unit.

    Attributes:
        case: Of each sample.
        patient: Of each sample, numbered from 0.
        stratum: Of each sample, numbered from 0. A patient is in one stratum.
    """

    case: np.ndarray
    patient: np.ndarray
    stratum: np.ndarray

    @cached_property
    def unit(self) -> np.ndarray:
        """Of each sample."""
        return _numbered(self.patient, np.where(self._paired, np.arange(len(self.case)), 0))

    @cached_property
    def block(self) -> np.ndarray:
        """Of each unit."""
        block = _numbered(self._paired, np.where(self._paired, self.patient, self.stratum))
        return _means(block, self.unit).astype(int)

    @cached_property
    def chance(self) -> np.ndarray:
        """That each unit is a case after a shuffle."""
        return _means(_means(self.case, self.unit), self.block)[self.block]

    @property
    def contrast(self) -> np.ndarray:
        """Each sample's label less that chance."""
        return self.case - self.chance[self.unit]

    @cached_property
    def _paired(self) -> np.ndarray:
        return (_means(self.case, self.patient) % 1 > 0)[self.patient]

    def evenly_sampled(self) -> np.ndarray:
        """The samples to keep so that cases and controls have alike numbers of them each."""
        sizes = np.bincount(self.unit).astype(float)
        target = matched_depth(sizes, _means(self.case, self.unit) == 1, self.block)
        return (
            pd.Series(self.unit).groupby(self.unit).cumcount().to_numpy()
            < target.round()[self.unit]
        )

    def take(self, rows: np.ndarray) -> "LabelBlocks":
        return LabelBlocks(
            self.case[rows], _numbered(self.patient[rows]), _numbered(self.stratum[rows])
        )

    def shuffled(self, count: int, random: np.random.Generator) -> np.ndarray:
        """`[count, samples]`: the `contrast` of shuffled labels."""
        order = (self.block + random.random((count, len(self.block)))).argsort(1)
        return _means(self.contrast, self.unit)[order][:, self.block.argsort().argsort()[self.unit]]

    def totals(self, rows: Tensor) -> Tensor:
        """`[units, ...]` sums of `[samples, ...]`."""
        unit = torch.tensor(self.unit, device=rows.device)
        return rows.new_zeros(len(self.block), *rows.shape[1:]).index_add_(0, unit, rows)

    def centred(self, totals: Tensor) -> Tensor:
        """`[units, columns]` less the mean of each block."""
        block = torch.tensor(self.block, device=totals.device)
        sums = totals.new_zeros(self.block.max() + 1, totals.shape[1]).index_add_(0, block, totals)
        return totals - (sums / totals.new_tensor(np.bincount(self.block))[:, None])[block]

    def folds(self, count: int, random: np.random.Generator) -> np.ndarray:
        """A fold for each sample, with patients whole, and labels and strata spread evenly.

        Many strata, such as matched sets, are too small to be split, and stay whole too.
        """
        many = (_means(self.case, self.stratum) % 1 > 0).sum() >= 10
        whole = self.stratum if many else self.patient
        keys = random.random(whole.max() + 1), _means(self.stratum, whole) * (not many)
        return np.lexsort([*keys, _means(self.case, whole)]).argsort()[whole] % count


def stratify(
    case: np.ndarray,
    patient: np.ndarray,
    factors: pd.DataFrame,
    scales: pd.DataFrame,
    basis: np.ndarray,
) -> LabelBlocks:
    """Blocks within the levels of `factors`, and within fifths of the other covariates.

    Regression removes a batch's mean, but not its noise, nor the bend of a curve. Crossing every
    covariate could leave nothing to shuffle, so those most related to the labels come first.
    `basis` is an orthonormal basis of the covariates.
    """

    def split(blocks: LabelBlocks, level: np.ndarray) -> LabelBlocks:
        return LabelBlocks(
            case, patient, _numbered(blocks.stratum, _means(level, patient)[patient])
        )

    def information(blocks: LabelBlocks) -> float:
        return np.square(blocks.contrast).sum() - np.square(blocks.contrast @ basis).sum()

    blocks = LabelBlocks(case, patient, np.zeros_like(patient))
    fifths = np.ceil(scales.rank(pct=True) * BINS)
    least = MIN_INFORMATION * information(blocks)
    for levels in (factors.to_numpy().T, fifths.to_numpy().T):
        for level in sorted(
            map(_numbered, levels), key=lambda n: -case.astype(float) @ _means(case, n)[n]
        ):
            if information(finer := split(blocks, level)) >= least:
                blocks = finer
    return blocks


def _numbered(*columns: np.ndarray) -> np.ndarray:
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return np.bincount(group, values) / np.bincount(group)
