"""Extreme pseudo-sampling: from labelled samples and a decoder to a weight for each feature."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lightning_radfs.errors import InputError
from lightning_radfs.ranking.extremes import furthest, held_out_scores, on_their_side
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.pseudo_samples import (
    Decoder,
    balanced_draws,
    decoded_spread,
    jitter,
)
from lightning_radfs.ranking.regression import logistic
from lightning_radfs.ranking.ridge_path import RidgePath, as_target, strength
from lightning_radfs.ranking.samples import Samples

MAX_DRAWN_VALUES = 200_000_000


@dataclass(frozen=True)
class Weighting:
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
        sampling: Sampling,
        generator: torch.Generator,
    ):
        self.decode, self.sampling, self.generator = decode, sampling, generator
        self.unit = _inverse_sd(samples.values)
        spread = decoded_spread(
            samples.latent, decode, sampling.distribution, sampling.variance, generator
        )
        self.spread, self.noise = spread * self.unit, noise * self.unit.square()

    def path(self, centres: Tensor) -> RidgePath:
        exact = self.sampling.final.optimizer == "exact"
        penalty = self.sampling.final.penalty if exact else None
        return RidgePath(centres * self.unit, self.spread, self.noise, penalty)

    def path_without_model(self, values: Tensor) -> RidgePath:
        """No draws, and half of each feature's variance taken for noise."""
        noise = torch.full_like(self.noise, 0.5)
        return RidgePath(values * _inverse_sd(values), self.spread[:0], noise, None)

    def fit(self, samples: Samples) -> Weighting:
        """Choose the seeds, and regress the labels on their pseudo-samples."""
        sampling, case, generator = self.sampling, samples.case, self.generator
        exact = sampling.final.optimizer == "exact"
        if sampling.seeds == "auto":
            fit, path, step = self._solve(samples, torch.ones_like(case))
            influence = path.influence(step)
            patient = torch.tensor(samples.blocks.patient, device=case.device)
            del path  # Both are as large as the data.
            seeds = on_their_side(held_out_scores(influence, as_target(case), patient), case)
            del influence
            if exact and seeds.all():
                return fit
        else:
            classifier = logistic(samples.latent, case, sampling.latent, generator)
            seeds = furthest(samples.latent @ classifier[1:], case, sampling.seeds)
        if exact:
            return self._solve(samples, seeds)[0]
        parents, codes = self.draw(samples, seeds)
        drawn = self.decoded(samples, parents, codes)
        weights = logistic(drawn, case[parents], sampling.final, generator)[1:]
        return Weighting(weights, seeds, sampling.final.penalty or 0.0)

    def draw(self, samples: Samples, seeds: Tensor) -> tuple[Tensor, Tensor]:
        """The seed and the latent code of each pseudo-sample."""
        _check_size(int(seeds.sum()) * self.sampling.draws, samples.latent.shape[1])
        parents = balanced_draws(samples.case, seeds, self.sampling.draws)
        codes = samples.latent[parents]
        noise = jitter(codes, self.sampling.distribution, self.sampling.variance, self.generator)
        return parents, codes + noise

    def decoded(self, samples: Samples, parents: Tensor, codes: Tensor) -> Tensor:
        """The features of the pseudo-samples that `draw` gave."""
        _check_size(len(codes), samples.values.shape[1])
        return self.decode(codes) + (samples.centres - self.decode(samples.latent))[parents]

    def _solve(self, samples: Samples, seeds: Tensor) -> tuple[Weighting, RidgePath, int]:
        path = self.path(samples.centres if seeds.all() else samples.centres[seeds])
        weights = path.weights(as_target(samples.case[seeds]))
        step = int(strength(weights).argmax())
        return Weighting(weights[step], seeds, path.penalties[step]), path, step


def _inverse_sd(values: Tensor) -> Tensor:
    sd = values.std(0)
    return torch.where(sd > 1e-5 * values.abs().amax(0), 1 / sd, 0)


def _check_size(count: int, width: int) -> None:
    if count * width > MAX_DRAWN_VALUES:
        raise InputError(
            f"{count:,} pseudo-samples of {width:,} numbers are past the limit of "
            f"{MAX_DRAWN_VALUES:,} values; lower draws or seeds."
        )
