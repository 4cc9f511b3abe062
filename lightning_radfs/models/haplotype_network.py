"""An autoencoder whose decoder's rows are haplotypes, and whose code is two of them.

A member reads a few blocks of variants. The haplotypes of each block are those of the cohort's
`HaplotypeCode`. Gradient descent then learns how far to trust each variant's calls.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.ensemble.stack import Stack
from lightning_radfs.stats.haplotypes.carriers import MISMATCH
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.pairs import pair_chances, pairs_of

SLOTS = 16  # variants in a block
UNLEARNED, UNCODED = -2, -1  # the slot of a variant before training, and of one in no block
TRUST = 8.0  # the log odds that an uncoded variant's call is right, and not one allele off
MUTATION = -5.0  # the log odds that an allele differs from that of its haplotype


class Rates(nn.Module):
    """The log of a factor for each variant: what a window's variants share, plus their own.

    They see few steps, so each step moves them further than it would move a dense layer.
    """

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.shared, self.own = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(shape))

    def forward(self) -> Tensor:
        return 20 * self.shared + 5 * self.own


class PairEncoder(nn.Module):
    """Dosages plus 1, with 0 for missing, to each block's two haplotypes and the calls themselves.

    `slot` is each variant's place in the blocks, and the calls are passed on for the sake of the
    variants that have none.
    """

    slot: Tensor
    units: Tensor
    log_shares: Tensor

    def __init__(self, features: int, blocks: int, units: int) -> None:
        super().__init__()
        self.register_buffer("slot", torch.full((features,), UNLEARNED))
        self.register_buffer("units", torch.zeros(blocks, units, SLOTS))
        self.register_buffer("log_shares", torch.zeros(blocks, units))
        self.mismatch = Rates(blocks, 1, SLOTS)

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            seen = (
                (inputs @ _placing(self.slot, self.units)).unflatten(1, (-1, SLOTS)).transpose(0, 1)
            )
            weight = seen.sign() * (MISMATCH * self.mismatch().exp())
            chances = pair_chances(seen - 1, weight, self.units, self.log_shares)
            one = torch.eye(self.units.shape[1], device=inputs.device)
            both = chances @ one[pairs_of(self.units).T].flatten(1)
            return torch.cat(
                [*(half.transpose(0, 1).flatten(1) for half in both.chunk(2, 2)), inputs], 1
            )


class PairDecoder(nn.Module):
    """The code to genotype logits: the sum of the two haplotypes, or an uncoded variant's call."""

    slot: Tensor
    units: Tensor
    frequency: Tensor

    def __init__(self, encoder: PairEncoder) -> None:
        super().__init__()
        self.register_buffer("slot", encoder.slot)
        self.register_buffer("units", encoder.units)
        self.register_buffer("frequency", torch.zeros(len(self.slot)))
        self.mutation = Rates(len(self.slot))

    def forward(self, code: Tensor) -> Tensor:
        with torch.autocast(code.device.type, enabled=False):
            (blocks, units), features = self.units.shape[:2], len(self.slot)
            both, inputs = code.split([2 * blocks * units, features], 1)
            placing = _placing(self.slot, self.units).T.unflatten(0, (blocks, SLOTS))
            rate = (MUTATION + self.mutation()).clamp(-9, -1).sigmoid()
            rows = (self.units @ placing).flatten(0, 1) * (1 - 2 * rate)
            base = torch.where(self.slot < 0, self.frequency.clamp(1e-3, 0.999), rate)
            a, b = (torch.addmm(base, half, rows) for half in both.chunk(2, 1))
            a, b = a / (1 - a), b / (1 - b)
            # Against the class 0. Those of a call are the differences of its squared errors.
            call = inputs.sign() * (TRUST * (self.slot == UNCODED))
            slope = call * (2 * inputs - 3)
            one, two = (a + b).log() + slope, (a * b).log() + 2 * (slope - call)
            return torch.stack([torch.zeros_like(one), one, two], 1)


def _placing(slot: Tensor, units: Tensor) -> Tensor:
    """`[features, blocks x SLOTS]`, 1 where a variant has its place."""
    return (slot[:, None] == torch.arange(len(units) * SLOTS, device=slot.device)).float()


def blocks_of(segments: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The variants of each block: the code's windows of `SLOTS` that do not overlap."""
    return [run[at : at + SLOTS] for run in segments for at in range(0, len(run), SLOTS)]


def windows_of(blocks: Sequence[np.ndarray], features: int, width: int) -> list[slice]:
    """Windows of at most `width` variants and `width / SLOTS` blocks, cut between blocks."""
    firsts, lasts = np.array([block[[0, -1]] for block in blocks]).T
    windows, start = [], 0
    while start < features:
        stop = min(start + width, features)
        inside = np.arange(*np.searchsorted(firsts, [start, stop]))
        if len(inside) > width // SLOTS:
            stop = firsts[inside[width // SLOTS]]
        elif len(inside) and lasts[inside[-1]] >= stop and firsts[inside[-1]] > start:
            stop = firsts[inside[-1]]
        windows.append(slice(start, start := int(stop)))
    return windows


@torch.no_grad()
def take_haplotypes(stack: Stack, layout: EnsembleLayout, code: HaplotypeCode) -> None:
    """Give every member its blocks, and their commonest haplotypes."""
    blocks, (most, kept) = blocks_of([run.cpu().numpy() for run in code.segments]), layout.blocks
    alleles, shares = code.commonest(SLOTS, kept)
    starts = np.array([window.start for window in layout.windows])
    home = np.searchsorted(starts, [block[0] for block in blocks], side="right") - 1
    place = np.arange(len(blocks)) - np.searchsorted(home, home)
    slot, flipped = (
        np.full((len(starts), layout.width), UNCODED),
        np.zeros((len(blocks), SLOTS), bool),
    )
    turned = layout.flipped.cpu().numpy()
    for number, block in enumerate(blocks):
        flipped[number, : len(block)] = turned[block]
        inside = block[block < layout.windows[home[number]].stop] - starts[home[number]]
        slot[home[number], inside] = place[number] * SLOTS + np.arange(len(inside))
    units = alleles.new_zeros(len(starts), most, kept, SLOTS)
    units[home, place] = (alleles - alleles.new_tensor(flipped[:, None])).abs()
    log_shares = shares.new_zeros(len(starts), most, kept)
    log_shares[home, place] = shares.log().clamp(min=-1e3)
    weights = stack.weights()
    for name, values in (
        ("slot", alleles.new_tensor(slot)),
        ("units", units),
        ("log_shares", log_shares),
    ):
        weights[f"encoder/{name}"].copy_(values.repeat_interleave(layout.members // len(starts), 0))
