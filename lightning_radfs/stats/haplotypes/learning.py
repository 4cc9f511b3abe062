"""Learning the two-haplotype code of some runs of variants, in windows of several widths."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.stats.haplotypes.ligation import Level, join, narrowest

BLOCK, WIDEST = 8, 64
MIN_COPIES, MIN_FREQUENCY = 5, 0.004  # so a window has at most 250 units
OTHER, UNKNOWN = 254, 255  # a haplotype too rare to be a unit; a person with too few calls
MAX_MISSING = 0.25


@dataclass(frozen=True)
class Windows:
    """Windows with their units, and each person's two haplotypes in each.

    Attributes:
        run, start, size: Each window's run, its first variant in that run, and their number.
        calls: uint8 `[windows, 2, people]`: the `slot` of each haplotype.
        window, slot: Each unit's window, and its number there.
        alleles: Each unit's alleles as bits, the first variant's lowest; 1 is the counted allele.
        copies, homozygotes: How often each unit was called, and called twice in one person.
    """

    run: Tensor
    start: Tensor
    size: Tensor
    calls: Tensor
    window: Tensor
    slot: Tensor
    alleles: Tensor
    copies: Tensor
    homozygotes: Tensor

    @classmethod
    def joined(cls, parts: Sequence[Self], runs: Sequence[int]) -> Self:
        """Several as one, given the number of each part's first run."""
        windows = np.cumsum([0, *(len(part.run) for part in parts)]).tolist()
        columns = {f.name: [getattr(part, f.name) for part in parts] for f in fields(cls)}
        for name, offsets in (("run", runs), ("window", windows)):
            columns[name] = [part + at for part, at in zip(columns[name], offsets, strict=False)]
        return cls(**{name: torch.cat(values) for name, values in columns.items()})

    def values(self, units: Tensor) -> Tensor:
        """`[units, people]` copies, NaN where unknown."""
        calls = self.calls[self.window[units]]
        copies = (calls == self.slot[units, None, None]).sum(1, dtype=torch.float32)
        return copies.masked_fill_(calls[:, 0] == UNKNOWN, torch.nan)

    def products(self, weights: Tensor) -> Tensor:
        """Each unit's copies times a weight for each person, summed."""
        both, sums = weights.float().repeat(2), []
        for calls in self.calls.flatten(1).split(max(2**18 // len(both), 1)):
            totals = both.new_zeros(len(calls), UNKNOWN + 1)
            sums.append(totals.scatter_add_(1, calls.long(), both.expand(len(calls), -1)))
        return torch.cat(sums)[self.window, self.slot.long()]


def learn_windows(runs: Sequence[Tensor], phased: bool = False) -> Windows:
    """From the `[variants, people]` dosages of each run.

    Windows have 8, 16, 32 and 64 variants, and the wider ones overlap by half. If `phased`, the
    runs hold 0 or 1 for each haplotype in turn, `[variants, 2 x people]`.
    """
    sizes = np.array([len(run) for run in runs])
    counts = -(-sizes // BLOCK)
    # Runs are padded to whole blocks. One empty block, last, is the neighbour of every run's end.
    ends, empty = np.cumsum(counts), int(counts.sum())
    dosages = runs[0].new_zeros((empty + 1) * BLOCK, runs[0].shape[1])
    for run, first in zip(runs, (ends - counts) * BLOCK, strict=True):
        dosages[first : first + len(run)] = run * (1 + phased)  # A haplotype is a homozygote.
    run_of = np.repeat(np.arange(len(runs)), counts)
    block, within = np.arange(empty), np.arange(empty) - (ends - counts)[run_of]
    gaps = dosages.isnan().view(empty + 1, BLOCK, -1).sum(1) if dosages.sum().isnan() else None

    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=dosages.device)

    level, parts = narrowest(dosages, BLOCK), []
    while True:
        start = within[block] * BLOCK
        size = np.minimum(sizes[run_of[block]] - start, level.width)
        # A window that a narrower one already covers is only a step towards a wider one.
        new = np.flatnonzero(size > (level.width // 2 if level.width > BLOCK else 0))
        homes, starts, widths = (tensor(part[new]) for part in (run_of[block], start, size))
        parts.append(_called(level, tensor(new), homes, starts, widths, gaps, phased))
        if level.width == WIDEST or sizes.max() <= level.width:
            return Windows.joined(parts, [0] * len(parts))
        half = level.width // BLOCK
        left = np.flatnonzero(within[block] % half == 0)
        beside = block[left] + half
        right = np.searchsorted(block, np.where(beside < ends[run_of[block[left]]], beside, empty))
        halves = [tensor(np.append(side, len(block))) for side in (left, right)]
        level, block = join(level, *halves), block[left]
        gaps = None if gaps is None else gaps[halves[0]] + gaps[halves[1]]


def _called(
    level: Level,
    windows: Tensor,
    run: Tensor,
    start: Tensor,
    size: Tensor,
    gaps: Tensor | None,
    phased: bool,
) -> Windows:
    """Some of a level's windows, with the haplotypes that are common enough as their units."""
    people, pairs = level.rows.shape[1] // (1 + phased), level.calls()
    rows = level.rows[windows]
    known = rows if gaps is None else rows[gaps[windows] <= MAX_MISSING * size[:, None]]
    each = torch.bincount(known.flatten(), minlength=pairs.shape[1]).float() / (1 + phased)
    copies = torch.zeros_like(level.copies).index_add_(0, pairs.flatten(), each.repeat(2))
    units = (copies >= max(MIN_COPIES, MIN_FREQUENCY * 2 * people)).nonzero()[:, 0]
    window = torch.searchsorted(windows, level.window[units])
    slot = (
        torch.arange(len(units), device=units.device) - torch.searchsorted(window, window)
    ).byte()
    slots = torch.full_like(copies, OTHER, dtype=torch.uint8).index_put_((units,), slot)[pairs]
    calls = torch.stack([side.index_select(0, rows.flatten()).view_as(rows) for side in slots], 1)
    if phased:
        calls = calls[:, 0].unflatten(1, (people, 2)).mT.contiguous()
    elif gaps is not None:
        calls.masked_fill_((gaps[windows] > MAX_MISSING * size[:, None])[:, None], UNKNOWN)
    twice = copies.new_zeros(len(calls), UNKNOWN + 1)
    twice.scatter_add_(1, calls[:, 0].long(), (calls[:, 0] == calls[:, 1]).float())
    counts = copies[units], twice[window, slot.long()]
    return Windows(run, start, size, calls, window, slot, level.alleles[units], *counts)
