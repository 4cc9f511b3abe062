"""Several endpoints of any kinds as one."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.nulls.residual import ResidualModel


class Pooled(ResidualModel):
    """The score for one effect that all the `parts` share, from whichever a person has.

    It is their residuals' sum, weighted down as far as that person's parts repeat each other.
    Effects are the odds ratios of being affected by any.
    """

    def __init__(
        self, parts: Sequence[NullModel], status: Tensor, covariates: Tensor, strata: Tensor | None
    ) -> None:
        self.parts = parts
        super().__init__(status, status, covariates, strata)

    def fit(self) -> tuple[Tensor, Tensor]:
        residuals = torch.stack([part.residual / part.latent_unit for part in self.parts])
        spreads = torch.stack([part.weight.sqrt() / part.latent_unit for part in self.parts])
        own, together = spreads.square().sum(0), spreads.sum(0).square()
        crossed = residuals.sum(0).square() - residuals.square().sum(0)
        correlation = (crossed.sum() / (together - own).sum().clamp(min=1e-9)).clamp(0, 1)
        variance = own + correlation * (together - own)
        share = own / variance.clamp(min=1e-12)
        return residuals.sum(0) * share, own * share

    def given(self, more: Tensor) -> Self:
        covariates = torch.cat([self.covariates, more.double()], dim=1)
        parts = [part.given(more) for part in self.parts]
        return type(self)(parts, self.status, covariates, self.strata)

    @property
    def for_effects(self) -> NullModel:
        return self.binary

    def estimates(self, values: Tensor) -> Tensor:
        return self.binary.estimates(values)

    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        return self.binary.effects(values, interval)
