"""Probes: the form in which every kind of evidence is proposed, and how one is decided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.null import Null, fit_null
from lightning_radfs.stats.panel import BLOCK_CELLS, blocks
from lightning_radfs.stats.structure import Markers, inflation
from lightning_radfs.stats.tails import contrast, saddlepoint_z


@dataclass(frozen=True)
class Outcome:
    """An endpoint, or several pooled, ready for testing.

    Attributes:
        levels: The null model of each binary step. An endpoint has one. A count of endpoints has
            "at least 1 against none", then "at least 2 against 1", and so on: these are
            independent under the null, so their scores add.
        covariates: What the null models hold.
        markers: Standardised variants for genomic control; None on a short panel.
    """

    levels: tuple[Null, ...]
    covariates: Tensor
    markers: Markers | None = None

    @classmethod
    def fit(cls, count: Tensor, covariates: Tensor, markers: Markers | None = None) -> Self:
        """From each person's number of endpoints, NaN where unknown."""
        levels = [fit_null(count.clamp(max=1), covariates)]
        for step in (2, 3):
            if min((count >= step).sum(), (count == step - 1).sum()) < 10:
                break
            status = torch.where(count >= step - 1, (count >= step).double(), torch.nan)
            levels.append(fit_null(status, covariates))
        return cls(tuple(levels), covariates, markers)

    @property
    def null(self) -> Null:
        """Cases against non-cases."""
        return self.levels[0]

    def given(self, more: Tensor) -> Self:
        """The same outcome, adjusted for further `[people, covariates]`."""
        covariates = torch.cat([self.covariates, more.double()], dim=1)
        statuses = (null.status.where(null.known, torch.nan) for null in self.levels)
        levels = tuple(fit_null(status, covariates) for status in statuses)
        return replace(self, levels=levels, covariates=covariates)

    def terms(self, values: Tensor) -> Tensor:
        """Each person's share of each row's plain score, pooled over the levels."""
        parts = [contrast(values, null) for null in self.levels]
        if len(parts) == 1:
            return parts[0].terms
        shares = _shares([part.information for part in parts])
        return (torch.stack([part.terms for part in parts]) * shares[:, :, None]).sum(0)

    def z(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's saddlepoint score, NaN if it can say nothing, and its inflation factor."""
        parts = [contrast(values.double(), null) for null in self.levels]
        shares = _shares([part.information for part in parts])
        z = (torch.stack([saddlepoint_z(part) for part in parts]) * shares).sum(0)
        factor = torch.ones_like(z)
        if self.markers is not None:
            pairs = zip(parts, self.levels, strict=True)
            factors = [inflation(part, self.markers, null.design) for part, null in pairs]
            factor = (torch.stack(factors) * shares.square()).sum(0).clamp(min=1)
        return z.where(shares.sum(0) > 0, torch.nan), factor


def _shares(informations: Sequence[Tensor]) -> Tensor:
    stacked = torch.stack(list(informations))
    return (stacked / stacked.sum(0).clamp(min=1e-12)).sqrt()


@dataclass(frozen=True)
class Probes:
    """Tests of variants, each inside a context that was built without that variant.

    Attributes:
        evidence: The kind of evidence.
        variant: The variant that each probe tests.
        values: `[probes, cells, people]`: what is compared, NaN outside the cell. The cells of
            a probe are independent under the null.
        cost: How many such probes the variant could have had: its Bonferroni factor.
        outcome: What the values are tested against.
        partners: `[probes, partners]`: the variants behind each context, padded with -1.
        one_sided: Whether only higher values in the cases count.
        directions: `[probes, directions, cells]`: weighted sums of the cells' scores that are
            tried beside their sum of squares. They must not depend on the labels.
    """

    evidence: str
    variant: Tensor
    values: Tensor
    cost: Tensor
    outcome: Outcome
    partners: Tensor
    one_sided: bool = False
    directions: Tensor | None = None

    @classmethod
    def of(
        cls,
        evidence: str,
        variant: Tensor,
        values: Tensor,
        outcome: Outcome,
        cost: float | Tensor = 1,
        partners: Tensor | None = None,
        one_sided: bool = False,
    ) -> Self:
        """Probes with one cost for all, no partners or a single cell, where that is so."""
        costs = torch.ones_like(variant, dtype=torch.float64) * cost
        partners = variant.new_empty(len(variant), 0) if partners is None else partners
        cells = values[:, None] if values.dim() == 2 else values
        return cls(evidence, variant, cells, costs, outcome, partners, one_sided)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(
            self,
            variant=self.variant[rows],
            values=self.values[rows],
            cost=self.cost[rows],
            partners=self.partners[rows],
            directions=None if self.directions is None else self.directions[rows],
        )

    def log_p(self, z: Tensor) -> Tensor:
        """The log p-value, cost included, of `[probes, cells]` scores."""
        if z.shape[1] > 1:
            tail = log_chi2_tail(z.square().nansum(1), (~z.isnan()).sum(1))
            if self.directions is not None:
                weights = self.directions.double() * ~z.isnan()[:, None]
                sums = (weights * z.nan_to_num()[:, None]).sum(2) / weights.norm(dim=2)
                best = _two_sided(sums).amin(1) + math.log(weights.shape[1])
                tail = torch.minimum(tail, best) + math.log(2)
        elif self.one_sided:
            tail = torch.special.log_ndtr(-z[:, 0]).nan_to_num()
        else:
            tail = _two_sided(z[:, 0])
        return tail + self.cost.log()

    def promising(self, level: float) -> Self:
        """The probes that a plain normal score puts near `level`; the rest are not worth more."""
        terms = (self.outcome.terms(rows) for rows in self._rows())
        z = torch.cat([part.sum(1).where(part.any(1), torch.nan) for part in terms]).double()
        # The plain score understates a shortage of cases in a small cell, hence the margin.
        return self[self.log_p(1.25 * z.view(self.values.shape[:2])) < math.log(level)]

    def decide(self) -> tuple[Tensor, Tensor]:
        """The `[probes, cells]` saddlepoint scores, and their inflation factors."""
        z, factor = zip(*(self.outcome.z(rows) for rows in self._rows()), strict=True)
        shape = self.values.shape[:2]
        return torch.cat(z).view(shape), torch.cat(factor).view(shape)

    def _rows(self) -> list[Tensor]:
        rows = self.values.flatten(0, 1)
        size = max(BLOCK_CELLS // 8 // rows.shape[1], 16)
        return [rows[block] for block in blocks(max(len(rows), 1), size)]


def _two_sided(z: Tensor) -> Tensor:
    return (torch.special.log_ndtr(-z.abs()) + math.log(2)).nan_to_num()


def log_chi2_tail(statistic: Tensor, freedom: Tensor) -> Tensor:
    """The log upper tail of χ², by its leading term where float64 would underflow."""
    shape, x = freedom.double().clamp(min=1) / 2, statistic / 2
    leading = (shape - 1) * x.log() - x - shape.lgamma()
    return torch.where(x < 600, torch.special.gammaincc(shape, x).log(), leading)
