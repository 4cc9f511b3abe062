"""Each variant within the genotypes of its best partner."""

from collections.abc import Iterator
from functools import reduce

import torch
from torch import Tensor

from lightning_radfs.selection.evidence.base import ContextEvidence
from lightning_radfs.selection.evidence.enriched import in_enriched_contexts
from lightning_radfs.selection.evidence.genotypic import in_strata
from lightning_radfs.selection.evidence.screen import (
    CHEAP,
    TILE,
    screen_codes,
    screen_weights,
    search_note,
)
from lightning_radfs.selection.hypotheses import Hypotheses
from lightning_radfs.selection.scan import Scan, strongest
from lightning_radfs.stats.nulls.base import NullModel
from lightning_radfs.stats.panel import CLUMP_R, Panel, blocks
from lightning_radfs.stats.products import fast_products

BUDGET = 2.5e11  # multiplications
FALLBACK = 2000  # the variants that are searched past the budget

Screen = tuple[Tensor, Tensor]  # the codes and weights of the same people


class Pairs(ContextEvidence):
    """A variant within the genotypes of one other, which shows epistasis."""

    name, share = "pair", 0.04

    def propose(self, scan: Scan) -> Iterator[Hypotheses]:
        variant, partner = _best_pairs(scan.panel, scan.null, _pool(scan))
        yield from in_strata(scan, variant, partner[:, None], scan.effective.distinct / 0.8)
        yield from in_enriched_contexts(scan, 1, 1 / 0.2)

    def note(self, scan: Scan) -> str:
        return search_note("pairs", len(_pool(scan)), scan.panel.size, "variants")


def _pool(scan: Scan) -> Tensor:
    """The variants whose pairs are searched: all, or the strongest if that is too slow."""
    affordable = 2 * scan.panel.size**2 * scan.null.extremes.sum() <= BUDGET
    return scan.panel.variants if affordable else strongest(scan.z, FALLBACK)


def _best_pairs(panel: Panel, null: NullModel, pool: Tensor) -> tuple[Tensor, Tensor]:
    """The most promising variants of `pool`, and the best partner of each."""
    cheap = 2 * len(pool) ** 2 * panel.people <= CHEAP
    # LD mimics an interaction in the cases alone, so neighbours need some controls beside them.
    people = null.known if cheap else _with_controls(null)
    codes = screen_codes(panel, pool, people)
    near = far = codes, screen_weights(null, people)
    if not cheap:
        few = null.extremes
        far = codes[:, :, few[people]], screen_weights(null, few)
    with fast_products():
        best, partner = _best_partners(near, far)
    chosen = best.topk(min(len(pool), 48 + len(pool) // 40)).indices
    chosen = chosen[best[chosen] > 0]
    variant, mate = pool[chosen], pool[partner[chosen]]
    apart = panel.correlation(variant, mate).diagonal() < CLUMP_R
    return variant[apart], mate[apart]


def _best_partners(near: Screen, far: Screen) -> tuple[Tensor, Tensor]:
    """Each variant's strongest pair, and its partner. `near` screens adjacent tiles."""
    size = near[0].shape[1]
    tiles = blocks(size, TILE)
    sides = [
        [(codes[:, tile].flatten(0, 1), weight) for tile in tiles] for codes, weight in (near, far)
    ]

    def strength(row: int, column: int) -> Tensor:
        side = sides[abs(column - row) > 1]
        (left, weight), (right, _) = side[row], side[column]
        products = ((left * weight) @ right.T).square_()
        table = reduce(torch.add, products.chunk(len(near[0]), 0))
        table = reduce(torch.add, table.chunk(len(near[0]), 1))
        return table.fill_diagonal_(0) if row == column else table

    best = near[0].new_zeros(size)
    partner = torch.zeros_like(best, dtype=torch.long)
    for row, first in enumerate(tiles):
        for column, second in enumerate(tiles[row:], row):
            table = strength(row, column)
            for own, other, view in ((first, second, table), (second, first, table.T)):
                better = (view.amax(1) > best[own]).nonzero()[:, 0]
                if len(better):
                    top, where = view[better].max(1)
                    best[own][better], partner[own][better] = top, where + other.start
    return best, partner


def _with_controls(null: NullModel) -> Tensor:
    """The extremes, and up to three times as many others."""
    few = null.extremes
    many = null.known & ~few
    return few | (many & (many.cumsum(0) <= 3 * few.sum()))
