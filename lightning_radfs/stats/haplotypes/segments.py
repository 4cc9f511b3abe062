"""Where a cohort has haplotypes to learn: its well-typed variants, in runs that LD ties."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from lightning_radfs.stats.missing import centred, observed
from lightning_radfs.stats.panel import blocks
from lightning_radfs.stats.sources import Genotypes

PEOPLE = 500  # enough to measure frequencies, call rates and LD
MIN_FREQUENCY, MIN_CERTAIN = 0.02, 0.85
SPACING = 2_500  # base pairs for each variant that is kept of a denser panel
REACH = 8  # variants on each side whose LD counts
LINKED, TAGGED = 0.05, 0.25  # r² across a gap within a run; and mean best r² of a run
SHORTEST, LONGEST = 8, 256
MIN_COVERED = 0.2


def ld_segments(genotypes: Genotypes, sites: pd.DataFrame) -> list[np.ndarray]:
    """The variants of each run, by position; no runs if the panel as a whole has little LD.

    `sites` has `chrom` and `pos`. Labels play no part.
    """
    step = slice(None, None, max(genotypes.shape[1] // PEOPLE, 1))
    variants = _well_typed(genotypes, step, sites)
    if len(variants) < SHORTEST:
        return []
    index = torch.as_tensor(variants, device=genotypes[:1].device)
    r2 = torch.cat([_r2_ahead(genotypes, step, index, block) for block in blocks(len(index), 256)])
    r2 = r2.cpu().numpy() - 12 / genotypes[:1][:, step].shape[1]
    chromosomes = pd.factorize(sites["chrom"])[0][variants]
    best, across = np.zeros((2, len(variants)))
    for lag in range(1, min(REACH + 1, len(variants))):
        pairs = r2[:-lag, lag - 1] * (chromosomes[:-lag] == chromosomes[lag:])
        best[:-lag], best[lag:] = np.maximum(best[:-lag], pairs), np.maximum(best[lag:], pairs)
        for gap in (slice(at, at + len(pairs)) for at in range(lag)):
            across[gap] = np.maximum(across[gap], pairs)
    runs = np.split(np.arange(len(variants)), np.flatnonzero(across[:-1] < LINKED) + 1)
    runs = [run for run in runs if len(run) >= SHORTEST and best[run].mean() >= TAGGED]
    if sum(map(len, runs)) < MIN_COVERED * len(variants):
        return []
    return [variants[part] for run in runs for part in np.array_split(run, -(-len(run) // LONGEST))]


def _well_typed(genotypes: Genotypes, people: slice, sites: pd.DataFrame) -> np.ndarray:
    """Common variants with confident calls, thinned to the spacing of an array.

    A window of sequenced or imputed variants would be too short to tell young haplotypes apart.
    """

    def measure(block: slice) -> Tensor:
        dosages = genotypes[block][:, people]
        share = dosages.nanmean(1).nan_to_num() / 2
        minor = torch.minimum(share, 1 - share)
        doubt = (dosages - dosages.round()).abs().nanmean(1) / (2 * minor).clamp(min=1e-3)
        return torch.stack([minor, observed(dosages).mean(1) - doubt])

    frequency, certain = torch.cat([measure(b) for b in blocks(len(sites), 512)], 1).cpu().numpy()
    table = sites[["chrom", "pos"]].reset_index(drop=True)
    table = table.assign(certain=certain.round(2), frequency=frequency.clip(max=0.1))
    table = table[(frequency >= MIN_FREQUENCY) & (certain >= MIN_CERTAIN)]
    gaps = table["pos"].diff()
    # Positions that only number the variants say nothing of their density.
    if 10 < gaps[gaps > 0].median() < SPACING / 3:
        table = table.assign(pos=table["pos"] // SPACING)
        table = table.sort_values(["certain", "frequency"], ascending=False)
        table = table.drop_duplicates(["chrom", "pos"])
    return np.sort(table.index.to_numpy())


def _r2_ahead(genotypes: Genotypes, people: slice, variants: Tensor, block: slice) -> Tensor:
    """`[variants of the block, REACH]`: the r² of each with those that follow it."""
    unit = normalize(centred(genotypes[variants[block.start : block.stop + REACH]][:, people]))
    size = block.stop - block.start
    unit = pad(unit, (0, 0, 0, size + REACH - len(unit)))
    r = unit[:size] @ unit.T
    return torch.stack([r.diagonal(lag)[:size] for lag in range(1, REACH + 1)], 1).square()


def unsure_calls(dosages: Tensor) -> Tensor:
    """Each person's share of `[variants, people]` that is missing, or halfway between two calls."""
    return (2 * (dosages - dosages.round()).abs()).nan_to_num(1).mean(0)
