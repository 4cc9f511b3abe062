"""A pool of simulated European regions, made once and kept in the temporary folder."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, gettempdir

import numpy as np

POOL, HAPLOTYPES, LENGTH = 100, 4000, 240_000
GENE = (100_000, 140_000)
RARE = (0.0005, 0.004)


@dataclass(frozen=True)
class Region:
    """Variants of 1% or more, and the gene's rare ones. In `alleles`, 1 is the minor allele."""

    positions: np.ndarray
    frequency: np.ndarray
    packed: np.ndarray

    def between(self, low: float, high: float) -> np.ndarray:
        return np.flatnonzero((self.frequency >= low) & (self.frequency < high))

    def alleles(self, variants: np.ndarray) -> np.ndarray:
        """`[variants, haplotypes]`."""
        return np.unpackbits(self.packed[variants], axis=1)


@cache
def region(number: int) -> Region:
    path = Path(gettempdir()) / "radfs_clinic_regions_1" / f"{number}.npz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            np.savez(file, **vars(simulate(number + 1)))
        Path(file.name).replace(path)
    return Region(**np.load(path))


def simulate(seed: int, people: int = HAPLOTYPES // 2) -> Region:
    """The European history of Tennessen et al. (2012), without migration."""
    import msprime

    history = msprime.Demography()
    history.add_population(initial_size=501_436, growth_rate=0.0195)
    epochs = (205, 9279, 0.00307), (920, 1861, 0), (2040, 14_474, 0), (5920, 7310, 0)
    for time, size, growth in epochs:
        history.add_population_parameters_change(time, initial_size=size, growth_rate=growth)
    trees = msprime.sim_ancestry(
        people,
        demography=history,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, rate=1.25e-8, model="binary", random_seed=seed)
    alleles, positions = trees.genotype_matrix() > 0, trees.sites_position.astype(int) + 1
    alleles ^= alleles.mean(1, keepdims=True) > 0.5
    frequency = alleles.mean(1)
    in_gene = (positions >= GENE[0]) & (positions <= GENE[1])
    kept = (frequency >= 0.01) | (in_gene & (frequency >= RARE[0]))
    return Region(positions[kept], frequency[kept], np.packbits(alleles[kept], axis=1))
