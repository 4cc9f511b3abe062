"""A cohort's two-haplotype code, whose units are tested like variants."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_radfs.stats.haplotypes.haplotype import Haplotype
from lightning_radfs.stats.haplotypes.learning import OTHER, UNKNOWN, WIDEST, Windows, learn_windows
from lightning_radfs.stats.haplotypes.segments import unsure_calls
from lightning_radfs.stats.missing import centred
from lightning_radfs.stats.panel import blocks
from lightning_radfs.stats.sources import Genotypes, Spread, serially

BATCH_VALUES = 2**20


class HaplotypeCode:
    """A `Code` in which a unit is the number of copies of one haplotype.

    Args:
        genotypes: Everyone's dosages.
        sites: A row for each variant, with its name, position and alleles.
        segments: As `ld_segments` gives them.
        phase: The `[variants, 2 x people]` alleles of the segments' variants, if they are phased.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        sites: pd.DataFrame,
        segments: Sequence[np.ndarray],
        spread: Spread = serially,
        phase: Tensor | None = None,
    ) -> None:
        self.genotypes, self.sites, self.people = genotypes, sites, genotypes.shape[1]
        sizes = [len(segment) for segment in segments]
        coded = torch.as_tensor(np.concatenate(segments), device=genotypes[:1].device)
        self.segments, phased = coded.split(sizes), None if phase is None else phase.split(sizes)

        def learn(batch: np.ndarray) -> Windows:
            if phased is not None:
                return learn_windows([phased[at].to(coded.device).float() for at in batch], True)
            return learn_windows([genotypes[self.segments[at]] for at in batch])

        filled = np.cumsum(sizes) * self.people // BATCH_VALUES
        batches = np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(filled)) + 1)
        self.windows = found = Windows.joined(spread(learn, batches), [b[0] for b in batches])
        start = coded.new_tensor(np.cumsum([0, *sizes]))[found.run] + found.start
        self.first = coded[start][found.window]
        self.last = coded[start + found.size - 1][found.window]
        self.segment = found.run[found.window]
        self.place = (start + found.size // 2)[found.window]
        self.carriers = (found.copies - found.homozygotes) / self.people
        squares = (found.copies + 2 * found.homozygotes) / self.people
        self.variance = squares - (found.copies / self.people).square()
        self._stand_ins: dict[tuple[int, ...], Tensor] = {}

    def products(self, weights: Tensor) -> Tensor:
        return self.windows.products(weights)

    def values(self, units: Tensor) -> Tensor:
        return self.windows.values(units)

    def variants(self, unit: int) -> Tensor:
        segment, own = self._place(unit)
        return segment[own]

    def context(self, unit: int) -> Tensor:
        segment, own = self._place(unit)
        start = max(min((own.start + own.stop - WIDEST) // 2, len(segment) - WIDEST), 0)
        return segment[start : start + WIDEST]

    def without_each_variant(self, unit: int, distrusted: Tensor) -> Tensor:
        """For each variant, the unit most like this one in a code that is learned without it."""
        if (key := (unit, *distrusted.tolist())) not in self._stand_ins:
            context = self.context(unit)
            dosages = self.genotypes[context].index_fill(
                0, torch.searchsorted(context, distrusted), 0
            )
            target = normalize(centred(self.values(context.new_tensor([unit]))))[0]
            hidden = torch.searchsorted(context, self.variants(unit))
            rows = []
            for some in hidden.split(max(BATCH_VALUES // dosages.numel(), 1)):
                found = learn_windows([dosages.index_fill(0, at, 0) for at in some.split(1)])
                spread = found.copies + 2 * found.homozygotes - found.copies.square() / self.people
                likeness = found.products(target) / spread.clamp(min=1).sqrt()
                runs = found.run[found.window] == torch.arange(len(some)).to(some)[:, None]
                rows.append(found.values((likeness + 2 * runs).argmax(1)))
            self._stand_ins[key] = torch.cat(rows).half()
        return self._stand_ins[key].float()

    def quality(self, unit: int) -> Tensor:
        """Unsure calls and unknown haplotypes in its window; rare haplotypes everywhere else."""
        unsure = unsure_calls(self.genotypes[self.variants(unit)])
        others = (self.windows.calls[self.windows.window[unit]] >= OTHER).sum(0)
        near = (self.first <= self.last[unit]) & (self.last >= self.first[unit])
        elsewhere = self._surprise - self._surprise_at(self.windows.window[near].unique())
        return torch.stack([unsure, others, elsewhere.float()])

    def haplotypes(self, units: Sequence[int]) -> tuple[Haplotype, ...]:
        return tuple(map(self._haplotype, units))

    def commonest(self, width: int, most: int) -> tuple[Tensor, Tensor]:
        """Alleles `[blocks, most, width]` and frequencies, in each segment's consecutive blocks.

        `width` is 8 or 16. A block with fewer units has frequencies of 0 for the rest.
        """
        found = self.windows
        number = {
            key: at
            for at, key in enumerate(
                zip(*(part.tolist() for part in (found.run, found.start, found.size)), strict=True)
            )
        }
        blocks = [
            number[run, start, min(width, len(segment) - start)]
            for run, segment in enumerate(self.segments)
            for start in range(0, len(segment), width)
        ]
        units = found.window.new_full((len(found.run), OTHER), -1)
        units[found.window, found.slot.long()] = torch.arange(len(found.slot)).to(units)
        units = units[blocks]
        copies, best = (found.copies[units] * (units >= 0)).sort(descending=True, stable=True)
        alleles = (
            found.alleles[units.gather(1, best[:, :most]), None] >> torch.arange(width).to(units)
            & 1
        )
        return alleles.float(), copies[:, :most] / (2 * self.people)

    def _haplotype(self, unit: int) -> Haplotype:
        """The unit with the others of its window, which is what finds it in another cohort."""
        variants, found = self.variants(unit), self.windows
        others = (found.window == found.window[unit]).nonzero()[:, 0]
        units = torch.cat([others.new_tensor([unit]), others[others != unit]])
        bits = found.alleles[units, None] >> torch.arange(len(variants)).to(units) & 1
        sites = self.sites.iloc[variants.tolist()].reset_index(drop=True)
        names = sites["variant"]
        return Haplotype(
            f"{names.iloc[0]}..{names.iloc[-1]}#{int(found.slot[unit]) + 1}",
            sites,
            bits.byte().cpu().numpy(),
            (found.copies[units] / (2 * self.people)).double().cpu().numpy(),
        )

    def _place(self, unit: int) -> tuple[Tensor, slice]:
        """The variants of a unit's segment, and its window among them."""
        found, window = self.windows, self.windows.window[unit]
        start = int(found.start[window])
        return self.segments[found.run[window]], slice(start, start + int(found.size[window]))

    @cached_property
    def _surprise(self) -> Tensor:
        windows = torch.arange(len(self.windows.run), device=self.first.device)
        return torch.stack([self._surprise_at(windows[b]) for b in blocks(len(windows), 256)]).sum(
            0
        )

    def _surprise_at(self, windows: Tensor) -> Tensor:
        """Each person's summed -log frequency of their haplotypes in some windows."""
        calls = self.windows.calls[windows].flatten(1).long()
        counts = calls.new_zeros(len(calls), UNKNOWN + 1).scatter_add_(1, calls, calls * 0 + 1)
        counts[:, OTHER:] = 1
        surprise = (2 * self.people / counts).log().gather(1, calls)
        return surprise.view(-1, self.people).sum(0, dtype=torch.float64)
