"""The encoder of a two-haplotype code whose units are given: learned, or a reference panel's."""

import torch
from torch import Tensor

from lightning_radfs.stats.haplotypes.carriers import MISMATCH


def pair_chances(dosages: Tensor, weight: Tensor, units: Tensor, log_shares: Tensor) -> Tensor:
    """The chance `[..., people, pairs]` of each pair of units, in the order of `pairs_of`.

    It is the softmax of the pairs' weighted squared errors, with their frequencies as the prior.

    Args:
        dosages: `[..., people, variants]`, without NaN.
        weight: What a squared error costs at each call; 0 where it is missing.
        units: `[..., units, variants]` alleles, from 0 to 1.
        log_shares: `[..., units]`.
    """
    first, second = pairs_of(units)
    sums = units[..., first, :] + units[..., second, :]
    prior = log_shares[..., first] + log_shares[..., second] + (2 - (first == second).float()).log()
    seen = torch.cat([weight * dosages, weight, torch.ones_like(dosages[..., :1])], -1)
    return (seen @ torch.cat([2 * sums, -sums.square(), prior[..., None]], -1).mT).softmax(-1)


def pairs_of(units: Tensor) -> Tensor:
    """`[2, pairs]`: each two of `[..., units, variants]`, a unit with itself too."""
    return torch.triu_indices(units.shape[-2], units.shape[-2]).to(units.device)


def unit_copies(chances: Tensor, units: Tensor) -> Tensor:
    """The code `[..., people, units]`: the expected copies of each unit, which add up to 2."""
    one = torch.eye(units.shape[-2], device=units.device)
    return chances @ one[pairs_of(units)].sum(0)


def encode(
    dosages: Tensor, units: Tensor, shares: Tensor, weight: Tensor | float = MISMATCH
) -> Tensor:
    """The code of `[people, variants]` with NaN where missing, a few people at a time.

    >>> units = torch.tensor([[0.0, 0, 0], [1, 1, 0], [0, 1, 1]])
    >>> encode(torch.tensor([[1, 2, torch.nan]]), units, torch.ones(3) / 3).round().tolist()
    [[0.0, 1.0, 1.0]]
    """
    parts = (
        pair_chances(some.nan_to_num(), ~some.isnan() * weight, units, shares.log())
        for some in dosages.split(max(2**23 // len(units) ** 2, 1))
    )
    return torch.cat([unit_copies(chances, units) for chances in parts])
