"""Extreme pseudo-sampling: from labelled samples and a decoder to a weight for each feature."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

from lightning_radfs.errors import InputError
from lightning_radfs.ranking.extremes import furthest, held_out_scores, on_their_side
from lightning_radfs.ranking.pseudo_samples import (
    DISTRIBUTIONS,
    Decoder,
    balanced_draws,
    decoded_spread,
    jitter,
)
from lightning_radfs.ranking.regression import Regression, logistic
from lightning_radfs.ranking.ridge_path import RidgePath, as_target, strength

MAX_DRAWN_VALUES = 200_000_000


@dataclass(frozen=True)
class Recipe:
    """The settings of the method, as `ExtremePseudoSampling` describes them."""

    seeds: Literal["auto"] | int | float = "auto"
    draws: int = 4
    variance: float = 1.0
    distribution: str = "normal"
    residuals: bool = True
    latent: Regression = Regression()
    final: Regression = Regression()

    def __post_init__(self) -> None:
        if not (
            self.seeds == "auto"
            or (isinstance(self.seeds, int) and self.seeds >= 1)
            or (isinstance(self.seeds, float) and 0 < self.seeds <= 1)
        ):
            raise InputError(f"seeds is auto, a count, or a share up to 1.0, not {self.seeds!r}.")
        if self.draws < 1 or self.variance < 0:
            raise InputError("draws must be at least 1, and variance at least 0.")
        if self.distribution not in DISTRIBUTIONS:
            known = ", ".join(DISTRIBUTIONS)
            raise InputError(f"Unknown distribution {self.distribution!r}: use {known}.")

    @property
    def is_tested(self) -> bool:
        """Whether the ranking starts from the very weights that the permutation test is about."""
        everyone = self.seeds == "auto" or (isinstance(self.seeds, float) and self.seeds == 1)
        return everyone and self.residuals and self.final.optimizer == "exact"


@dataclass(frozen=True)
class Samples:
    """The labelled samples of one endpoint.

    Attributes:
        values: `[samples, features]`, complete.
        centres: What each sample's pseudo-samples scatter round: `values`, or its reconstruction.
        latent: `[samples, dimensions]`.
        case: Boolean.
        groups: Samples of one patient share a number.
    """

    values: Tensor
    centres: Tensor
    latent: Tensor
    case: Tensor
    groups: Tensor

    def take(self, rows: Tensor) -> Self:
        values = self.values[rows]
        return replace(
            self,
            values=values,
            centres=values if self.centres is self.values else self.centres[rows],
            latent=self.latent[rows],
            case=self.case[rows],
            groups=self.groups[rows],
        )


@dataclass(frozen=True)
class Fit:
    """A weight for each feature, which samples were seeds, and the final regression's penalty."""

    weights: Tensor
    seeds: Tensor
    penalty: float


class Ranker:
    """The steps of the method that use labels, ready to be repeated on any subset of `samples`.

    Args:
        samples: Their labels are not read here.
        decode: Latent codes to features, on the scale of `samples.values`.
        noise: The variance of each feature that the decoder leaves unexplained.
    """

    def __init__(
        self,
        samples: Samples,
        decode: Decoder,
        noise: Tensor,
        recipe: Recipe,
        generator: torch.Generator,
    ):
        self.decode, self.recipe = decode, recipe
        sd = samples.values.std(0)
        self.unit = torch.where(sd > 1e-5 * samples.values.abs().amax(0), 1 / sd, 0)
        spread = decoded_spread(
            samples.latent, decode, recipe.distribution, recipe.variance, generator
        )
        self.spread, self.noise = spread * self.unit, noise * self.unit.square()

    def path(self, centres: Tensor) -> RidgePath:
        exact = self.recipe.final.optimizer == "exact"
        penalty = self.recipe.final.penalty if exact else None
        return RidgePath(centres * self.unit, self.spread, self.noise, penalty)

    def fit(self, samples: Samples, generator: torch.Generator) -> Fit:
        """Choose the seeds, and regress the labels on their pseudo-samples."""
        recipe, case = self.recipe, samples.case
        exact = recipe.final.optimizer == "exact"
        if recipe.seeds == "auto":
            fit, path, step = self._solve(samples, torch.ones_like(case))
            influence = path.influence(step)
            del path  # Both are as large as the data.
            seeds = on_their_side(held_out_scores(influence, as_target(case), samples.groups), case)
            del influence
            if exact and seeds.all():
                return fit
        else:
            classifier = logistic(samples.latent, case, recipe.latent, generator)
            seeds = furthest(samples.latent @ classifier[1:], case, recipe.seeds)
        if exact:
            return self._solve(samples, seeds)[0]
        parents, codes = self.draw(samples, seeds, generator)
        drawn = self.decoded(samples, parents, codes)
        weights = logistic(drawn, case[parents], recipe.final, generator)[1:]
        return Fit(weights, seeds, recipe.final.penalty or 0.0)

    def draw(
        self, samples: Samples, seeds: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """The seed and the latent code of each pseudo-sample."""
        _check_size(int(seeds.sum()) * self.recipe.draws, samples.latent.shape[1])
        parents = balanced_draws(samples.case, seeds, self.recipe.draws)
        codes = samples.latent[parents]
        noise = jitter(codes, self.recipe.distribution, self.recipe.variance, generator)
        return parents, codes + noise

    def decoded(self, samples: Samples, parents: Tensor, codes: Tensor) -> Tensor:
        """The features of the pseudo-samples that `draw` gave."""
        _check_size(len(codes), samples.values.shape[1])
        return self.decode(codes) + (samples.centres - self.decode(samples.latent))[parents]

    def _solve(self, samples: Samples, seeds: Tensor) -> tuple[Fit, RidgePath, int]:
        path = self.path(samples.centres if seeds.all() else samples.centres[seeds])
        weights = path.weights(as_target(samples.case[seeds]))
        step = int(strength(weights).argmax())
        return Fit(weights[step], seeds, path.penalties[step]), path, step


def _check_size(count: int, width: int) -> None:
    if count * width > MAX_DRAWN_VALUES:
        raise InputError(
            f"{count:,} pseudo-samples of {width:,} numbers are past the limit of "
            f"{MAX_DRAWN_VALUES:,} values; lower draws or seeds."
        )
