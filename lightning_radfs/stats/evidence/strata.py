"""Each variant within every genotype of one or two partners: pure epistasis.

A fast screen names each variant's best partners. The test then pays for every partner that the
variant could have had, so it is valid whatever the screen does.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import pad

from lightning_radfs.stats.evidence.focus import strongest
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.null import Null
from lightning_radfs.stats.panel import CLUMP_R, Panel, blocks
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.products import fast_products
from lightning_radfs.stats.structure import prune

# Budgets in multiplications. Within the first, a screen uses everyone, and not only the cases.
CHEAP = 2e9
PAIR_BUDGET = 2.5e11
TRIPLE_BUDGET = 2.5e10
PAIR_FALLBACK, TRIPLE_FALLBACK = 2000, 100
TILE = 256

Screen = tuple[Tensor, Tensor]  # `_codes` and `_weights` of the same people


def pair_pool(panel: Panel, null: Null, plain: Tensor) -> Tensor:
    """The variants whose pairs are searched: all, or the strongest if that is too slow."""
    affordable = 2 * panel.size**2 * _smaller_group(null).sum() <= PAIR_BUDGET
    return panel.variants if affordable else strongest(plain, PAIR_FALLBACK)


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
        if 8 / 3 * space**3 * _smaller_group(null).sum() <= TRIPLE_BUDGET:
            return pool, space
        return pool[strongest(plain[pool], TRIPLE_FALLBACK)], space
    return strongest(plain, TRIPLE_FALLBACK), space


def pair_probes(panel: Panel, outcome: Outcome, pool: Tensor, space: float) -> Iterator[Probes]:
    """Each of the most promising variants of `pool`, within the genotypes of its best partner."""
    null = outcome.null
    cheap = 2 * len(pool) ** 2 * panel.people <= CHEAP
    # LD mimics an interaction in the cases alone, so neighbours need some controls beside them.
    people = null.known if cheap else _with_controls(null)
    codes = _codes(panel, pool, people)
    near = far = codes, _weights(null, people)
    if not cheap:
        few = _smaller_group(null)
        far = codes[:, :, few[people]], _weights(null, few)
    with fast_products():
        best, partner = _best_partners(near, far)
    chosen = best.topk(min(len(pool), 48 + len(pool) // 40)).indices
    chosen = chosen[best[chosen] > 0]
    variant, mate = pool[chosen], pool[partner[chosen]]
    apart = panel.correlation(variant, mate).diagonal() < CLUMP_R
    yield from stratified("pair", panel, outcome, variant[apart], mate[apart, None], space)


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


def triple_probes(panel: Panel, outcome: Outcome, pool: Tensor, space: int) -> Iterator[Probes]:
    """Each member of the most promising triples of `pool`, within the other two's genotypes."""
    size = len(pool)
    if size < 3:
        return
    cheap = 8 / 3 * size**3 * panel.people <= CHEAP
    null = outcome.null
    people = null.known if cheap else _smaller_group(null)
    codes, weight = _codes(panel, pool, people), _weights(null, people)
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


def _smaller_group(null: Null) -> Tensor:
    return null.cases if null.cases.sum() <= null.controls.sum() else null.controls


def _with_controls(null: Null) -> Tensor:
    """The smaller group, and up to three times as many of the larger."""
    few = _smaller_group(null)
    many = null.known & ~few
    return few | (many & (many.cumsum(0) <= 3 * few.sum()))


def _weights(null: Null, people: Tensor) -> Tensor:
    """The weights of some people, under which a product of their `_codes` is a contrast.

    Independent variants' codes have a product of mean 0, so the smaller group alone shows an
    interaction, at a fraction of the cost.
    """
    weight = null.residual[people].float()
    if (people & null.cases).any() and (people & null.controls).any():
        weight = weight - weight.mean()
    return weight / weight.norm()


def _codes(panel: Panel, pool: Tensor, people: Tensor) -> Tensor:
    """Additive and dominance codes `[2, variants, people]`, standardised among everyone."""
    chosen, kinds = people.nonzero()[:, 0], min(panel.categories - 1, 2)
    codes = torch.empty(kinds, len(pool), len(chosen), device=pool.device)
    for block in blocks(len(pool), TILE):
        calls = panel.calls(pool[block]).nan_to_num_(3)
        flags = torch.empty_like(calls)
        counts = torch.stack([torch.eq(calls, call, out=flags).sum(1) for call in range(4)], 1)
        shares = counts / panel.people
        additive, heterozygous = pad(_contrasts(counts[:, :3]), (0, 1)).unbind(1)
        slope = (counts * additive * heterozygous).sum(1, keepdim=True)
        slope /= (counts * additive.square()).sum(1, keepdim=True).clamp(min=1e-6)
        table = torch.stack([additive, heterozygous - slope * additive])[:kinds].nan_to_num_()
        # Bounded codes keep a few rare homozygotes from outshouting everyone else.
        table /= ((shares * table.square()).sum(2, keepdim=True) + 0.05).sqrt()
        table -= (shares * table.clamp_(-1.5, 1.5)).sum(2, keepdim=True)
        codes[:, block] = table.gather(
            2, calls.index_select(1, chosen).long().expand(kinds, -1, -1)
        )
    return codes


def stratified(
    evidence: str, panel: Panel, outcome: Outcome, variant: Tensor, partners: Tensor, cost: float
) -> Iterator[Probes]:
    """In each stratum of the partners, heterozygotes against homozygotes, then 2 copies against 0.

    Those 2 × 2 tables are independent given their margins, so their squared scores add. Each
    product of additive and dominance contrasts is tried as well, on one degree of freedom.
    """
    order = partners.shape[1]
    classes = torch.arange(3, device=variant.device)
    for block in blocks(len(variant), 64):
        calls = panel.calls(variant[block])
        halves = (calls / 2).masked_fill(calls == 1, torch.nan)
        cells = torch.stack([1 - (calls - 1).abs(), halves], dim=1)
        directions = torch.eye(2).to(calls).expand(len(calls), 2, 2)
        for partner in partners[block].T:
            inside = panel.calls(partner)[:, None] == classes[:, None]
            cells = cells[:, :, None].where(inside[:, None], torch.nan).flatten(1, 2)
            directions = torch.einsum("kac,kbd->kabcd", directions, _contrasts(inside.sum(2)))
            directions = directions.flatten(3, 4).flatten(1, 2)
        probes = Probes.of(evidence, variant[block], cells, outcome, cost, partners[block])
        if order:
            probes = replace(probes, directions=directions * centred(cells).norm(dim=2)[:, None])
        yield probes


def _contrasts(counts: Tensor) -> Tensor:
    """`[variants, 2, 3]`: each genotype's additive and dominance code, centred in the sample."""
    codes = torch.tensor([[0.0, 1, 2], [0, 1, 0]], device=counts.device)
    return codes - ((counts / counts.sum(1, keepdim=True)) @ codes.T)[:, :, None]
