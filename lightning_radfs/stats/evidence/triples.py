"""Each variant within the genotypes of its two best partners."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.stats.evidence.focus import strongest
from lightning_radfs.stats.evidence.screen import (
    CHEAP,
    screen_codes,
    screen_weights,
    smaller_group,
)
from lightning_radfs.stats.evidence.strata import stratified
from lightning_radfs.stats.null import Null
from lightning_radfs.stats.panel import Panel
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.structure import prune

BUDGET = 2.5e10  # multiplications
FALLBACK = 100  # the variants that are searched past the budget


def triple_pool(panel: Panel, null: Null, plain: Tensor) -> tuple[Tensor, int]:
    """The variants whose triples are searched, and the size of the space that is paid for.

    The space is the common variants, less near copies, and is found without labels.
    """
    space = panel.size
    if panel.size <= 1000:
        common = (panel.calls(slice(None)) > 0).float().mean(1) >= 0.1
        pool = panel.variants[common]
        pool = pool[prune(panel.correlation(pool, pool) > 0.95)]
        space = len(pool)
        if 8 / 3 * space**3 * smaller_group(null).sum() <= BUDGET:
            return pool, space
        return pool[strongest(plain[pool], FALLBACK)], space
    return strongest(plain, FALLBACK), space


def triple_probes(panel: Panel, outcome: Outcome, pool: Tensor, space: int) -> Iterator[Probes]:
    """Each member of the most promising triples of `pool`, within the other two's genotypes."""
    size = len(pool)
    if size < 3:
        return
    cheap = 8 / 3 * size**3 * panel.people <= CHEAP
    null = outcome.null
    people = null.known if cheap else smaller_group(null)
    codes, weight = screen_codes(panel, pool, people), screen_weights(null, people)
    allowed = (panel.correlation(pool, pool) <= panel.chance).to(codes.dtype)
    best, others = codes.new_zeros(size), pool.new_zeros(size, 2)
    for first in range(size - 2):
        later = codes[:, first + 1 :] * allowed[first, first + 1 :, None]
        rows, count = later.flatten(0, 1), later.shape[1]
        pairs = (rows * (codes[:, first] * weight)[:, None]).flatten(0, 1)
        strength = (pairs @ rows.T).square_().view(-1, count, len(codes), count).sum(0).sum(1)
        strength *= allowed[first + 1 :, first + 1 :]
        best[first], second = strength.amax(1).max(0)
        others[first] = torch.stack([second, strength[second].argmax()]) + first + 1
    chosen = best.topk(min(size, 16)).indices
    chosen = chosen[best[chosen] > 0]
    triples = pool[torch.cat([chosen[:, None], others[chosen]], dim=1)]
    turns = torch.cat([triples.roll(turn, dims=1) for turn in range(3)])
    cost = math.comb(space - 1, 2)
    yield from stratified("triple", panel, outcome, turns[:, 0], turns[:, 1:], cost)
