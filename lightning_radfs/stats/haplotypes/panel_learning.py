"""From a panel's calls to a `ReferencePanel`: its phase, and where its haplotypes recombine."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.stats.haplotypes.copying import STATES, draws, expected_jumps, stretches
from lightning_radfs.stats.haplotypes.reference import JUMP, ReferencePanel, call_likelihood
from lightning_radfs.stats.panel import blocks
from lightning_radfs.stats.sources import Genotypes

RATE = 8e-6  # jumps in a base pair among `UNITS` haplotypes, before any are counted
UNITS, COPIERS, STEPS = 600, 128, 4
SPACING, COMMON = 1_500, 0.05  # jumps are counted at one common variant in so many base pairs
SITES = 600  # in a short region, at up to so many
PRIOR, SHRINK = 0.1, 0.8
APART = 100.0  # jumps between chromosomes
PHASING_UNITS, PHASING_ROUNDS = 192, 5
BLOCK = 2048


def learn_reference(alleles: np.ndarray, count: int, sites: pd.DataFrame) -> ReferencePanel:
    """From `count` haplotypes as bits `[variants, bytes]`, and each variant's `chrom` and `pos`."""
    alleles, place = _anonymous(alleles, count), np.empty(len(sites))
    some = min(count, UNITS)
    frequency = np.bitwise_count(alleles).sum(1) / count
    table = pd.DataFrame({"pos": sites["pos"].to_numpy(), "minor": 0.5 - abs(frequency - 0.5)})
    start = 0.0
    for _, rows in table.groupby(sites["chrom"].to_numpy(), sort=False):
        common = rows[rows["minor"] >= COMMON].sort_values("minor", ascending=False, kind="stable")
        spacing = np.clip((rows["pos"].max() - rows["pos"].min()) // SITES, 1, SPACING)
        common = common[~(common["pos"] // spacing).duplicated()].sort_values("pos")
        pos, own = common["pos"].to_numpy(), rows["pos"].to_numpy()
        along = (own - own.min()) * RATE
        if len(pos) > 1:
            gaps = _counted_gaps(alleles[common.index, : -(-some // 8)], some, pos * RATE)
            counted = np.interp(own, pos, np.concatenate([[0], gaps.cumsum()]))
            beyond = (own - own.clip(pos[0], pos[-1])) * RATE
            along = SHRINK * (counted + beyond - beyond.min())
        # The more haplotypes there are, the further one of them matches.
        place[rows.index] = start + along * some / count
        start = place[rows.index].max() + APART
    rounded = torch.from_numpy((place / JUMP).round().astype(np.int64))
    return ReferencePanel(torch.from_numpy(alleles), rounded, torch.tensor(count))


def _counted_gaps(alleles: np.ndarray, count: int, place: np.ndarray) -> np.ndarray:
    """The jumps between each site and the next, as each haplotype copies the others."""
    found = np.empty(len(place) - 1)
    for core, wide in stretches(place):
        units = torch.from_numpy(np.unpackbits(alleles[wide], axis=1, count=count)).float()
        gaps = even = torch.tensor(np.diff(place[wide]), dtype=torch.float32)
        for step in range(STEPS):
            copiers = (torch.arange(min(COPIERS, count)) + step * COPIERS) % count
            gaps = torch.lerp(expected_jumps(units, gaps, copiers), even, PRIOR)
        found[core] = gaps[core.start - wide.start : core.stop - wide.start].numpy()
    return found


def _anonymous(alleles: np.ndarray, count: int) -> np.ndarray:
    """The haplotypes in an order that depends on their alleles alone."""
    random, keys = np.random.default_rng(0), np.zeros(count)
    for block in blocks(len(alleles), BLOCK):
        bits = np.unpackbits(alleles[block], axis=1, count=count)
        keys += random.integers(2**20, size=len(bits)).astype(float) @ bits
    return with_columns(alleles, np.argsort(keys % 1_000_003, kind="stable"))


def with_columns(alleles: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Some columns of a matrix of bits."""
    taken = np.empty((len(alleles), -(-len(columns) // 8)), np.uint8)
    for block in blocks(len(alleles), BLOCK):
        taken[block] = np.packbits(np.unpackbits(alleles[block], axis=1).take(columns, 1), axis=1)
    return taken


def phased(genotypes: Genotypes, sites: pd.DataFrame, seed: int = 0) -> np.ndarray:
    """Bits `[variants, bytes]` of each person's two haplotypes in turn, with no call missing."""
    chromosomes, pos = pd.factorize(sites["chrom"])[0], sites["pos"].to_numpy()
    order = np.lexsort([pos, chromosomes])
    place = (pos * RATE + chromosomes * (pos.max() * RATE + APART))[order]
    count, random = 2 * genotypes.shape[1], torch.Generator().manual_seed(seed)
    packed = np.empty((len(order), -(-count // 8)), np.uint8)
    for core, wide in stretches(place):
        gaps = torch.tensor(np.diff(place[wide]), dtype=torch.float32)
        alleles = _phase(genotypes[torch.from_numpy(order[wide])], gaps, random).byte()
        flank = core.start - wide.start
        # Each person's two haplotypes go on as they agree best with those before.
        before = np.unpackbits(packed[order[wide.start : core.start]], axis=1, count=count)
        old = torch.from_numpy(before).view(flank, count // 2, 2).float().diff()[..., 0]
        new = alleles[:flank].float().diff()[..., 0]
        crossed = (old * new * torch.arange(1, flank + 1)[:, None]).sum(0) < 0
        alleles[:, crossed] = alleles[:, crossed].flip(2)
        kept = alleles[flank : core.stop - wide.start].flatten(1)
        packed[order[core]] = np.packbits(kept.numpy(), axis=1)
    return packed


def _phase(dosages: Tensor, gaps: Tensor, random: torch.Generator) -> Tensor:
    """`[sites, people, 2]`. From a random phase, each person in turn copies some of the others."""
    calls = dosages.where(~dosages.isnan(), dosages.nanmean(1, keepdim=True)).nan_to_num().round()
    first = torch.rand(calls.shape, generator=random) < calls / 2
    alleles, people = torch.stack([first, calls - first.float()], 2), calls.shape[1]
    likelihood = call_likelihood(dosages, floor=0)
    for _ in range(PHASING_ROUNDS):
        for some in torch.randperm(people, generator=random).split(STATES // PHASING_UNITS):
            others = torch.randperm(people, generator=random)[: PHASING_UNITS // 2]
            allowed = (some[:, None] != others).repeat_interleave(2, 1).float()
            seed = int(torch.randint(2**31, (), generator=random))
            units = alleles[:, others].flatten(1)
            (draw,) = draws(likelihood[:, some], units, gaps, 2, allowed, seed)
            alleles[:, some] = draw.alleles.float()
    return alleles
