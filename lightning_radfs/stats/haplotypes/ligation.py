"""Haplotypes from unphased calls, by joining neighbouring windows into ones twice as wide.

All windows of a width are solved at once, on their distinct rows of genotypes.

References:
    Qin, Niu and Liu (2002), Am J Hum Genet 71:1242: partition-ligation EM.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

STEPS = 3
RECOMBINANTS = 2.0  # the prior's weight, in copies, on two halves being independent
# The genotypes that a call may stand for: a whole call, a dosage between two, and a missing call.
ALLOWED = ((0,), (0, 1), (1,), (1, 2), (2,), (0, 1, 2))


@dataclass(frozen=True)
class Level:
    """Windows of one width. Rows and units are numbered across all of them, window by window.

    Attributes:
        width: The most variants in a window.
        rows: `[windows, people]`: each person's row of genotypes.
        row, first, second, chance: The pairs of units that may lie behind each row, by row.
        window, alleles, copies: Each unit's window, its alleles as bits, and its expected count.
    """

    width: int
    rows: Tensor
    row: Tensor
    first: Tensor
    second: Tensor
    chance: Tensor
    window: Tensor
    alleles: Tensor
    copies: Tensor

    def calls(self) -> Tensor:
        """`[2, rows]`: the likeliest pair of units behind each row."""
        best = _likeliest(self.row, self.chance)
        return torch.stack([self.first[best], self.second[best]])


def narrowest(dosages: Tensor, width: int) -> Level:
    """`[variants, people]` in consecutive windows of a power of two, which divides their number."""
    level = _single_variants(dosages)
    while level.width < width:
        left = torch.arange(0, len(level.rows), 2, device=dosages.device)
        level = join(level, left, left + 1)
    return level


def _single_variants(dosages: Tensor) -> Level:
    """`[variants, people]` as windows of one variant, whose units are its two alleles."""
    count, device = len(dosages), dosages.device
    symbol = (dosages + 0.25).floor_() + (dosages + 0.75).floor_()
    variant = torch.arange(count, device=device)[:, None]
    rows = symbol.nan_to_num_(len(ALLOWED) - 1).long().add_(variant * len(ALLOWED))
    pairs = [(at, call) for at, calls in enumerate(ALLOWED) for call in calls]
    kind, call = torch.tensor(pairs, device=device).T
    share = (dosages.nanmean(1) / 2).nan_to_num().clamp(0, 1)
    shares = torch.stack([1 - share, share], 1).flatten() + 1e-6
    row, first, second = (
        part.flatten()
        for part in (
            variant * len(ALLOWED) + kind,
            2 * variant + call // 2,
            2 * variant + call.sign(),
        )
    )
    chance = _normalised(shares[first] * shares[second] * (1 + (first != second)), row)
    units = torch.arange(2 * count, device=device)
    copies = shares * 2 * dosages.shape[1]
    return Level(1, rows, row, first, second, chance, units // 2, units % 2, copies)


def join(level: Level, left: Tensor, right: Tensor) -> Level:
    """Each `left` window with its `right` one. `left` must rise."""
    rows, left_row, right_row = _distinct(*(level.rows.index_select(0, at) for at in (left, right)))
    people = torch.bincount(rows.flatten()).float()
    row, a, b = _combinations(level.row, left_row, right_row)
    # Two heterozygous halves can be joined in a second way.
    het = level.first != level.second
    ways = 1 + (het[a] & het[b])
    chance = level.chance[a] * level.chance[b] / ways
    each, crossed = _repeat(ways)
    row, a, b, chance = (part.index_select(0, each) for part in (row, a, b, chance))
    both = torch.stack([level.first, level.second], 1).flatten()
    ends = torch.stack([both[2 * b + crossed], both[2 * b + 1 - crossed]])
    pair, head, tail = _distinct(torch.stack([level.first[a], level.second[a]]), ends)

    prior = level.copies[head] * level.copies[tail] * (RECOMBINANTS / (2 * rows.shape[1]) ** 2)
    chance, copies = _expectation_maximisation(pair, row, people[row], chance, prior + 1e-12)
    # A phase that is unlikely in a narrow window may be the only one that fits a wider one.
    likely = chance >= (1e-3 if level.width < 8 else 0.04)
    kept = likely.index_fill_(0, _likeliest(row, chance), True).nonzero()[:, 0]
    row = row[kept]
    window = torch.searchsorted(left, level.window[head])
    alleles = level.alleles[head] + (level.alleles[tail] << level.width)
    pairs = row, pair[0, kept], pair[1, kept], _normalised(chance[kept], row)
    return Level(2 * level.width, rows, *pairs, window, alleles, copies)


def _expectation_maximisation(
    pair: Tensor, row: Tensor, people: Tensor, chance: Tensor, prior: Tensor
) -> tuple[Tensor, Tensor]:
    """Each pair's chance, and each unit's copies.

    A person's own copies are left out of the counts that decide their phase. Otherwise a first
    guess at a haplotype that nobody else carries would confirm itself.
    """
    same = (pair[0] == pair[1]).float()
    own, orders, floor = 1 + same, 2 - same, prior[pair]

    def count(chance: Tensor) -> Tensor:
        weight = chance * people
        return torch.zeros_like(prior).index_add_(0, pair[0], weight).index_add_(0, pair[1], weight)

    for _ in range(STEPS):
        others = count(chance).index_select(0, pair.flatten()).view(2, -1)
        others.sub_(own * chance).clamp_(min=0).add_(floor)
        chance = _normalised(others[0] * others[1] * orders, row)
    return chance, count(chance)


def _likeliest(row: Tensor, chance: Tensor) -> Tensor:
    """The place of the highest chance in each row; the last of equals."""
    places = torch.arange(len(row), device=row.device)
    keys = (chance * 1024).long().mul_(len(row)).add_(places)
    return row.new_zeros(int(row[-1]) + 1).scatter_reduce_(0, row, keys, "amax") % len(row)


def _normalised(weight: Tensor, row: Tensor) -> Tensor:
    total = weight.new_zeros(int(row[-1]) + 1).index_add_(0, row, weight)
    return weight / total.index_select(0, row)


def _repeat(counts: Tensor) -> tuple[Tensor, Tensor]:
    """Each index as often as its count says, and the number of each repeat."""
    index = torch.repeat_interleave(counts)
    starts = (counts.cumsum(0) - counts).index_select(0, index)
    return index, torch.arange(len(index), device=index.device) - starts


def _combinations(owner: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each place of `left` and `right`, every two entries that those rows own."""
    counts = torch.bincount(owner)
    starts = counts.cumsum(0) - counts
    place, number = _repeat(counts[left] * counts[right])
    left, right = left[place], right[place]
    size = counts[right]
    whole = number // size
    return place, starts[left] + whole, starts[right] + number - whole * size


def _distinct(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A number for each distinct (a, b), in their order; then the a and b of each number."""
    # All the b that go with one a lie in one window, so they are near one another.
    size = int(a.max()) + 1
    base = a.new_zeros(size).scatter_reduce_(
        0, a.flatten(), b.flatten(), "amin", include_self=False
    )
    keys = b - base.index_select(0, a.flatten()).view_as(a)
    reach = int(keys.max()) + 1
    keys.add_(a, alpha=reach)
    if size * reach > 8 * keys.numel():
        found, number = keys.unique(return_inverse=True)
    else:
        seen = torch.zeros(size * reach, dtype=torch.bool, device=a.device)
        found = seen.index_fill_(0, keys.flatten(), True).nonzero()[:, 0]
        table = keys.new_empty(len(seen))
        table[found] = torch.arange(len(found), device=a.device)
        number = table.index_select(0, keys.flatten()).view_as(a)
    head = found // reach
    return number, head, found - head * reach + base[head]
