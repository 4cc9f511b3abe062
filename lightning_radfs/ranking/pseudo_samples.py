"""Draws round seeds in a latent space, and what they look like once decoded."""

from collections.abc import Callable

import torch
from torch import Tensor

from lightning_radfs.stats.svd import thin_svd

Decoder = Callable[[Tensor], Tensor]

DISTRIBUTIONS = ("normal", "uniform", "laplace")
SPREAD_DRAWS = 256
SPREAD_DIRECTIONS = 64


def jitter(like: Tensor, distribution: str, variance: float, generator: torch.Generator) -> Tensor:
    """Independent noise of mean 0 and the given variance, the same on every device."""
    share = torch.rand(like.shape, generator=generator).clamp(1e-7, 1 - 1e-7) - 0.5
    if distribution == "normal":
        unit = torch.special.ndtri(share + 0.5)
    elif distribution == "uniform":
        unit = share * 12**0.5
    else:
        unit = -share.sign() * torch.log1p(-2 * share.abs()) / 2**0.5
    return (unit * variance**0.5).to(like)


def balanced_draws(case: Tensor, seeds: Tensor, draws: int) -> Tensor:
    """The seed of each pseudo-sample: `draws` each on the larger side, and as many on the other.

    >>> balanced_draws(torch.tensor([True, False, False]), torch.ones(3, dtype=torch.bool), 2)
    tensor([0, 0, 0, 0, 1, 2, 1, 2])
    """
    sides = [(seeds & side).nonzero()[:, 0] for side in (case, ~case)]
    turns = torch.arange(draws * max(map(len, sides)), device=case.device)
    return torch.cat([side[turns % len(side)] for side in sides])


def decoded_spread(
    latent: Tensor, decode: Decoder, distribution: str, variance: float, generator: torch.Generator
) -> Tensor:
    """`[directions, features]`, whose Gram matrix is the covariance of draws round a sample.

    Draws come in opposite pairs and are made uncorrelated, which leaves a linear decoder no
    sampling error at all.
    """
    codes = latent[torch.linspace(0, len(latent) - 1, SPREAD_DRAWS).long()]
    steps = jitter(codes, distribution, 1.0, generator)
    if codes.shape[1] < SPREAD_DRAWS:
        steps = torch.linalg.qr(steps).Q * SPREAD_DRAWS**0.5
    steps = steps * variance**0.5
    moves = (decode(codes + steps) - decode(codes - steps)) / (2 * SPREAD_DRAWS**0.5)
    return thin_svd(moves)[1][:SPREAD_DIRECTIONS]
