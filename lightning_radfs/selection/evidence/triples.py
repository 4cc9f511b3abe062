"""Each variant within the genotypes of its two best partners."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import ContextEvidence
from lightning_radfs.selection.evidence.enriched import in_enriched_contexts
from lightning_radfs.selection.evidence.genotypic import in_strata
from lightning_radfs.selection.evidence.screen import (
    CHEAP,
    screen_codes,
    screen_weights,
    search_note,
)
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan, strongest
from lightning_radfs.stats.ld import prune
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import Panel

BUDGET = 2.5e10  # multiplications
FALLBACK = 100  # the variants that are searched past the budget


class Triples(ContextEvidence):
    """A variant within the genotypes of two others."""

    name, share = "triple", 0.06

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        pool, space = _pool(scan)
        if len(pool) >= 3:
            triples = _best_triples(scan.panel, scan.null, pool)
            turns = torch.cat([triples.roll(turn, dims=1) for turn in range(3)])
            yield from in_strata(scan, turns[:, 0], turns[:, 1:], math.comb(space - 1, 2) / 0.25)
        yield from in_enriched_contexts(scan, 2, 1 / 0.75)

    def note(self, scan: Scan) -> str:
        pool, space = _pool(scan)
        return search_note("triples", len(pool), space, "common variants not in LD")


def _pool(scan: Scan) -> tuple[Tensor, int]:
    """The variants whose triples are searched, and how many could have been.

    Those are the common variants, less near copies, and are found without labels.
    """
    panel, null, plain, space = scan.panel, scan.null, scan.z, scan.panel.size
    if panel.size <= 1000:
        common = (panel.calls(slice(None)) > 0).float().mean(1) >= 0.1
        pool = panel.variants[common]
        pool = pool[prune(panel.correlation(pool, pool) > 0.95)]
        space = len(pool)
        if 8 / 3 * space**3 * null.extremes.sum() <= BUDGET:
            return pool, space
        return pool[strongest(plain[pool], FALLBACK)], space
    return strongest(plain, FALLBACK), space


def _best_triples(panel: Panel, null: NullModel, pool: Tensor) -> Tensor:
    """`[triples, 3]`: the most promising of `pool`."""
    size = len(pool)
    cheap = 8 / 3 * size**3 * panel.people <= CHEAP
    people = null.known if cheap else null.extremes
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
    return pool[torch.cat([chosen[:, None], others[chosen]], dim=1)]
