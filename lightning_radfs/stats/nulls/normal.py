"""A measurement, by linear regression: on its normal scores, if its tails are heavy."""

import math
from copy import copy
from functools import cached_property

import torch
from scipy.special import stdtrit
from torch import Tensor

from lightning_radfs.stats.missing import observed
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.nulls.residual import ScaleModel

MOST_KURTOSIS = 3.6  # a normal distribution has 3


class NormalScores(ScaleModel):
    """Far outliers are pulled in, and effects are least squares in the measurement's own unit.

    The test weighs people by the inverse of their variance, if that depends on the covariates.
    """

    measure, latent_unit = "beta", math.pi / math.sqrt(3)

    def fit(self) -> tuple[Tensor, Tensor]:
        known, inside = self.outcome[self.known], self.design[None, :, 0]
        ordered = known.sort().values
        ranks = sum(torch.searchsorted(ordered, known, right=side) for side in (False, True))
        scores = torch.special.ndtri(torch.as_tensor(ranks).double() / (2 * len(known)))
        low, high = known.quantile(known.new_tensor([0.05, 0.95]))
        if high > low:  # For a normal outcome the fences are 4.9 standard deviations out.
            known = known.clamp(2 * low - high, 2 * high - low)
        rows = inside.new_zeros(2, len(self.known))
        rows[:, self.known] = torch.stack([scores, known - known.mean()])
        self.measured, self.mean = rows[1], known.mean()
        residual, left = self._left(rows, inside.expand(2, -1), inside.expand(2, -1))
        freedom = self._freedom(inside)
        self.unit = float(left.norm() / freedom.sqrt())
        # Effects add on the measurement's own scale, so it is kept unless ranks would tame a tail.
        if any(x.pow(4).sum() * len(known) < MOST_KURTOSIS * (x @ x) ** 2 for x in (rows[1], left)):
            residual = left / self.unit
        residual = residual * freedom.sqrt() / residual.norm().clamp(min=1e-3)
        weight = inside / self._spread(residual.square())
        residual = (self._left(residual[None], weight, inside) * weight)[0]
        scale = weight.sum() / residual.square().sum().clamp(min=1e-6)
        return residual * scale, weight[0] * scale

    def _spread(self, squares: Tensor) -> Tensor:
        """The variance, around 1. It follows the covariates as far as they evidently move it."""
        inside, covariates = self.design[:, 0], self.design[:, 1:]
        excess = (squares / squares[self.known].mean().clamp(min=1e-9) - 1) * inside
        slopes = excess @ covariates / inside.sum()
        chance = 2 * covariates.shape[1] * excess.square().sum() / inside.sum() ** 2
        trust = (1 - chance / slopes.square().sum().clamp(min=1e-12)).clamp(min=0)
        variance = (covariates @ slopes * trust).clamp(-2, 2).exp()
        return variance / variance[self.known].mean()

    def predictor(self, level: float) -> Tensor:
        """The expected measurement."""
        return self.mean + self.design @ (self.measured @ self.design) / self.known.sum()

    @cached_property
    def for_effects(self) -> NullModel:
        """Least squares on the measurement itself, counted in `unit`s."""
        plain, inside = copy(self), self.design[None, :, 0]
        residual = self._left(self.measured[None], inside, inside)[0]
        plain.residual, plain.weight = residual / max(self.unit, 1e-300), inside[0]
        return plain

    def shown(self, effects: Tensor) -> Tensor:
        return effects

    def _estimated(self, values: Tensor, interval: bool) -> Tensor:
        inside = observed(values).double() * self.known
        value, outcome = (
            self._left(rows * inside, inside, inside)
            for rows in (values.double().nan_to_num(), self.measured)
        )
        information, freedom = value.square().sum(1), (self._freedom(inside) - 1).clamp(min=1)
        slope = (value * outcome).sum(1) / information.where(information > 1e-6, torch.nan)
        error = ((outcome.square().sum(1) / information - slope**2).clamp(min=0) / freedom).sqrt()
        reach = error * error.new_tensor(stdtrit(freedom.tolist(), 0.975) if interval else math.nan)
        return torch.stack([slope, slope - reach, slope + reach, error], dim=1)
