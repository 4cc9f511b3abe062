"""Each variant within every genotype of one or two partners: pure epistasis.

A fast screen names each variant's best partners. The test then pays for every partner that the
variant could have had, so it is valid whatever the screen does.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from lightning_radfs.stats.evidence.single import strongest
from lightning_radfs.stats.null import Null
from lightning_radfs.stats.panel import CLUMP_R, Panel, blocks, centred
from lightning_radfs.stats.probes import Outcome, Probes
from lightning_radfs.stats.structure import prune

# Budgets in multiplications. Within the first, a screen uses everyone, and not only the cases.
CHEAP = 2e9
PAIR_BUDGET = 2.5e11
TRIPLE_BUDGET = 2.5e10
PAIR_FALLBACK, TRIPLE_FALLBACK = 2000, 100
TILE = 256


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
    near = _screen(panel, null, pool, null.known if cheap else _with_controls(null))
    far = near if cheap else _screen(panel, null, pool, _smaller_group(null))
    best, partner = near[0].new_zeros(len(pool)), torch.zeros_like(pool)
    tiles = blocks(len(pool), TILE)
    for row, first in enumerate(tiles):
        for column, second in enumerate(tiles[row:], row):
            codes, weight = near if column - row <= 1 else far
            left, right = codes[:, first] * weight, codes[:, second]
            products = (left.flatten(0, 1) @ right.flatten(0, 1).T).square_()
            strength = products.view(*left.shape[:2], *right.shape[:2]).sum(0).sum(1)
            if row == column:
                strength.fill_diagonal_(0)
            for own, other, table in ((first, second, strength), (second, first, strength.T)):
                better = (table.amax(1) > best[own]).nonzero()[:, 0]
                top, where = table[better].max(1)
                best[own.start + better], partner[own.start + better] = top, where + other.start
    chosen = best.topk(min(len(pool), 48 + len(pool) // 40)).indices
    chosen = chosen[best[chosen] > 0]
    variant, mate = pool[chosen], pool[partner[chosen]]
    apart = panel.correlation(variant, mate).diagonal() < CLUMP_R
    yield from stratified("pair", panel, outcome, variant[apart], mate[apart, None], space)


def triple_probes(panel: Panel, outcome: Outcome, pool: Tensor, space: int) -> Iterator[Probes]:
    """Each member of the most promising triples of `pool`, within the other two's genotypes."""
    size = len(pool)
    if size < 3:
        return
    cheap = 8 / 3 * size**3 * panel.people <= CHEAP
    null = outcome.null
    codes, weight = _screen(panel, null, pool, null.known if cheap else _smaller_group(null))
    allowed = (~panel.linked(pool, pool)).to(codes.dtype)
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


def _screen(panel: Panel, null: Null, pool: Tensor, people: Tensor) -> tuple[Tensor, Tensor]:
    """Genotype codes `[2, variants, people]` and people's weights, whose products are contrasts.

    Independent variants' codes have a product of mean 0, so the smaller group alone shows an
    interaction, at a fraction of the cost.
    """
    weight = null.residual[people].float()
    if (people & null.cases).any() and (people & null.controls).any():
        weight = weight - weight.mean()
    parts = []
    for block in blocks(len(pool), TILE):
        calls = panel.calls(pool[block])
        additive, heterozygous = centred(calls), centred(1 - (calls - 1).abs())
        slope = (additive * heterozygous).sum(1) / additive.square().sum(1).clamp(min=1e-6)
        codes = torch.stack([additive, heterozygous - slope[:, None] * additive])
        # Bounded codes keep a few rare homozygotes from outshouting everyone else.
        codes = codes / (codes.square().mean(2, keepdim=True) + 0.05).sqrt()
        codes = centred(codes.clamp_(-1.5, 1.5))
        parts.append(codes[: min(panel.categories - 1, 2), :, people])
    return torch.cat(parts, dim=1), weight / weight.norm()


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
