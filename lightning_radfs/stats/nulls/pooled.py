"""Several yes/no endpoints as one: each person's number of them."""

from typing import Self

import torch
from torch import Tensor

from lightning_radfs.stats.nulls.base import NullModel, Scores
from lightning_radfs.stats.nulls.conditional import logistic_within


class Pooled(NullModel):
    """A count, as the steps "at least 1 against none", "at least 2 against 1" and "at least 3
    against 2". They are independent under the null, so their scores add."""

    def __init__(self, count: Tensor, covariates: Tensor, strata: Tensor | None) -> None:
        self.count, self.covariates, self.strata = count, covariates.double(), strata
        self.steps = [logistic_within(count.clamp(max=1), covariates, strata)]
        for step in (2, 3):
            if min((count >= step).sum(), (count == step - 1).sum()) < 10:
                break
            status = torch.where(count >= step - 1, (count >= step).double(), torch.nan)
            self.steps.append(logistic_within(status, covariates, strata))
        first = self.steps[0]
        self.design, self.known, self.cases = first.design, first.known, first.cases
        self.risk = first.risk
        self.residual = torch.stack([step.residual for step in self.steps]).sum(0)
        self.weight = torch.stack([step.weight for step in self.steps]).sum(0)

    @property
    def binary(self) -> NullModel:
        return self.steps[0]

    @property
    def basis(self) -> Tensor:
        return torch.cat([step.basis for step in self.steps], dim=1)

    @property
    def for_effects(self) -> NullModel:
        return self.binary

    def estimates(self, values: Tensor) -> Tensor:
        return self.binary.estimates(values)

    def given(self, more: Tensor) -> Self:
        return type(self)(
            self.count, torch.cat([self.covariates, more.double()], dim=1), self.strata
        )

    def effects(self, values: Tensor, interval: bool = False) -> Tensor:
        return self.binary.effects(values, interval)

    def scores(self, values: Tensor) -> Scores:
        parts = [step.scores(values) for step in self.steps]
        residual, weight, information, terms = (
            torch.stack([getattr(part, name) for part in parts])
            for name in ("residual", "weight", "information", "terms")
        )
        terms = (terms * _shares(information)[:, :, None]).sum(0)
        return Scores(parts[0].value, residual.sum(0), weight.sum(0), information.sum(0), terms)

    def z(self, values: Tensor) -> Tensor:
        shares = _shares(torch.stack([s.scores(values.double()).information for s in self.steps]))
        z = (torch.stack([step.z(values) for step in self.steps]) * shares).nansum(0)
        return z.where(shares.sum(0) > 0, torch.nan)


def _shares(informations: Tensor) -> Tensor:
    return (informations / informations.sum(0).clamp(min=1e-12)).sqrt()
