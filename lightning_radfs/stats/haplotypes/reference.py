"""A reference panel's haplotypes, from which any of its variants is imputed given any others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from lightning_radfs.stats.haplotypes.copying import STATES, draws, stretches
from lightning_radfs.stats.haplotypes.members import strangers

JUMP = 1e-7  # the unit of `place`
CHAINS, SWEEPS = 4, 4
DENSE = 0.3  # with this share of the variants typed, one short chain settles the phase
BLOCK, MATCHED = 1024, 2048  # variants imputed at once; and those that tell who is in the panel


@dataclass(frozen=True)
class Imputed:
    """Each variant's `mean` dosage and its `variance`, `[variants, people]`; and the `chances`
    `[typed, people, 3]` of the typed variants' genotypes."""

    mean: Tensor
    variance: Tensor
    chances: Tensor


class ReferencePanel(nn.Module):
    """Haplotypes, in an order that says nothing of whose they are or which two are a pair.

    Attributes:
        alleles: `[variants, bytes]`, a bit for each haplotype, as `numpy.packbits` lays them out.
        place: Each variant's distance from the start, in expected jumps between haplotypes.
        count: The number of haplotypes.
    """

    alleles: Tensor
    place: Tensor
    count: Tensor

    def __init__(self, alleles: Tensor, place: Tensor, count: Tensor) -> None:
        super().__init__()
        if alleles.shape != (len(place), -(-int(count) // 8)) or alleles.dtype != torch.uint8:
            raise ValueError("The panel's haplotypes do not match its variants.")
        for name, tensor in {"alleles": alleles, "place": place, "count": count}.items():
            self.register_buffer(name, tensor)

    def take(self, variants: np.ndarray) -> Self:
        """The panel of some variants."""
        index = self._index(variants)
        return type(self)(self.alleles[index], self.place[index], self.count)

    def units(self, variants: Tensor | slice) -> Tensor:
        """`[variants, haplotypes]`, 1 for the counted allele."""
        shifts = torch.arange(7, -1, -1, dtype=torch.uint8, device=self.alleles.device)
        bits = self.alleles[variants, :, None] >> shifts & 1
        return bits.flatten(1)[:, : int(self.count)].float()

    def impute(
        self, typed: np.ndarray, likelihood: Tensor, unsure: Tensor, quick: bool = False
    ) -> Imputed:
        """Average over draws of the copying model, a stretch and a few people at a time.

        Someone who is in the panel is imputed from the others.

        Args:
            typed: The variants that have calls, at least one.
            likelihood: `[typed, people, 3]` of their genotypes.
            unsure: `[typed, people]`, false for a call that needs no estimate.
            quick: Draw one short chain, as for dense calls.
        """
        place, people = self.place.cpu().numpy() * JUMP, likelihood.shape[1]
        order = np.argsort(place[typed], kind="stable")
        sites, untyped = typed[order], np.setdiff1d(np.arange(len(place)), typed)
        after = np.searchsorted(place[sites], place[untyped])
        quick = quick or len(typed) > DENSE * len(place)
        chains, sweeps = (1, SWEEPS - 1) if quick else (CHAINS, SWEEPS)
        moments, share = likelihood.new_zeros(2, len(place), people), 1 / (chains * (sweeps - 1))
        chances = likelihood / likelihood.sum(2, keepdim=True)
        spaced = slice(None, None, -(-len(typed) // MATCHED))
        allowed = strangers(likelihood[spaced], self.units(self._index(typed[spaced])))
        for core, wide in stretches(place[sites]):
            own = ((after > core.start) | (core.start == 0)) & (after <= core.stop)
            between = list(self._between(place, sites[wide], untyped[own], after[own] - wide.start))
            rows, inner = self._index(order[wide]), _within(core, wide)
            units, given = self.units(self._index(sites[wide])), likelihood[rows]
            gaps = torch.as_tensor(np.diff(place[sites[wide]]), dtype=torch.float32)
            asked = (unsure[rows[inner]].any(0) | bool(between)).nonzero()[:, 0]
            for some in asked.split(max(STATES // units.shape[1], 1)) if len(asked) else ():
                total = torch.zeros_like(given[inner][:, some])
                for chain in range(chains):
                    for draw in draws(given[:, some], units, gaps, sweeps, allowed[some], chain):
                        total += draw.chances[inner]
                        for variants, ends, weights in between:
                            found = self._moments(variants, draw.code[ends], weights)
                            moments[:, variants[:, None], some] += found * share
                chances[rows[inner, None], some] = total * share
        copies = torch.arange(3).to(chances)
        moments[:, self._index(typed)] = torch.stack([chances @ copies, chances @ copies**2])
        mean = moments[0].clamp_(0, 2)
        return Imputed(mean, moments[1].addcmul_(mean, mean, value=-1).clamp_(min=0), chances)

    def _between(
        self, place: np.ndarray, sites: np.ndarray, untyped: np.ndarray, after: np.ndarray
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Untyped variants by interval: they, the sites at its ends, and what each end counts.

        The weights of the two ends add up to less than 1 where a jump on both sides is likely.
        """
        bounds = np.concatenate([[-np.inf], place[sites], [np.inf]])
        for end in np.unique(after).tolist():
            inside = untyped[after == end]
            for variants in np.split(inside, range(BLOCK, len(inside), BLOCK)):
                away = np.abs(place[variants] - bounds[end : end + 2, None]).clip(1e-9, 50)
                odds = 1 / np.expm1(away)
                weights = odds / (1 + odds.sum(0))
                ends = np.clip([end - 1, end], 0, len(sites) - 1)
                on_device = torch.tensor(weights, dtype=torch.float32, device=self.alleles.device)
                yield self._index(variants), self._index(ends), on_device

    def _moments(self, variants: Tensor, code: Tensor, weights: Tensor) -> Tensor:
        """The mean dosage and mean square, from the code `[2, people, 2, units]` at the ends."""
        units = self.units(variants)
        frequency = units.mean(1)
        alleles = frequency + ((code @ units.T - frequency) * weights[:, None, None]).sum(0)
        mean = alleles.sum(1)
        return torch.stack([mean, mean + 2 * alleles[:, 0] * alleles[:, 1]]).mT

    def _index(self, positions: np.ndarray) -> Tensor:
        return torch.as_tensor(positions, device=self.alleles.device)


@dataclass(frozen=True)
class MatchedPanel:
    """A panel with a row of `sites` for each of its variants, and a study's place in it.

    Attributes:
        columns: For each of the study's variants, its row in `sites` or -1.
        swapped: Whether it counts the other allele.
    """

    panel: ReferencePanel
    sites: pd.DataFrame
    columns: np.ndarray
    swapped: np.ndarray


def _within(core: slice, wide: slice) -> slice:
    return slice(core.start - wide.start, core.stop - wide.start)


def call_likelihood(dosages: Tensor, categories: int = 3, floor: float = 1e-4) -> Tensor:
    """`[..., categories]` for dosages taken at their word: flat where one is missing."""
    apart = (dosages[..., None] - torch.arange(categories).to(dosages)).abs()
    return (1 - apart).clamp(min=floor).nan_to_num(1)


def imputation_r2(dosages: Tensor, variance: Tensor, expected: Tensor) -> Tensor:
    """Each variant's estimated r² with the true genotypes, from `[people, variants]`.

    It is the share of their variance that the dosages hold. The panel's `expected` dosage counts
    as five people in the mean, so that a single person gets a figure too.
    """
    centre = (dosages.sum(0) + 5 * expected) / (len(dosages) + 5)
    held, lost = (dosages - centre).square().mean(0), variance.mean(0)
    return torch.where(lost > 0, held / (held + lost), 1)
