"""Which of a panel's haplotypes are a person's own.

Someone who is in the panel would be imputed without error. Where a study's controls are in it and
its cases are not, that difference would pass for an association.
"""

import torch
from torch import Tensor

MIN_CALLS = 100  # with fewer, strangers too are often the sum of two of the panel's haplotypes
MOST_WRONG = 0.005
CANDIDATES, PEOPLE = 32, 32


def strangers(likelihood: Tensor, units: Tensor) -> Tensor:
    """`[people, units]`: 0 for two units that add up to a person's calls, and otherwise 1.

    Args:
        likelihood: `[sites, people, 3]` of each genotype, at most 1.
        units: `[sites, units]`.
    """
    rows = []
    for some in likelihood.transpose(0, 1).split(PEOPLE):
        sure, calls = (some.sum(2) < 1.2 * some.amax(2)).float(), some.argmax(2).float()
        opposed = (sure * (calls == 0)) @ units + (sure * (calls == 2)) @ (1 - units)
        near = opposed.topk(min(CANDIDATES, units.shape[1]), largest=False).indices
        # Each haplotype's departure from half of the calls; those of the right pair cancel.
        apart = (units.T[near] - calls[:, None] / 2) * sure[:, None]
        lengths = apart.square().sum(2)
        wrong, best = (
            (lengths[:, None] + lengths[..., None] + 2 * apart @ apart.mT).flatten(1).min(1)
        )
        pair = near.gather(1, torch.stack([best // near.shape[1], best % near.shape[1]], 1))
        inside = (sure.sum(1) >= MIN_CALLS) & (wrong <= MOST_WRONG * sure.sum(1))
        rows.append(
            torch.ones_like(opposed).scatter(1, pair, (~inside)[:, None].expand(-1, 2) * 1.0)
        )
    return torch.cat(rows)
