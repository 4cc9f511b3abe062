"""Write what GEMMA's mixed model makes of a small pedigree, each chromosome left out in turn."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.selection.mixed_model import gemma

FROZEN = Path(__file__).with_name("gemma.csv")
CHROMOSOME = np.arange(1200) // 80


def pedigree() -> tuple[pd.DataFrame, pd.Series]:
    """Ten generations bred from 16 founders, and a polygenic trait cut at its median."""
    rng = np.random.RandomState(0)  # Its stream is the same in every NumPy.
    alleles = rng.random_sample((16, 2, 1200)) < rng.uniform(0.2, 0.5, 1200)
    for size in (*[60] * 9, 400):
        parents = rng.randint(len(alleles), size=(size // 5, 2)).repeat(5, axis=0)
        switches = rng.random_sample((size, 2, 1200)) < np.where(np.arange(1200) % 80, 0.01, 0.5)
        alleles = np.take_along_axis(alleles[parents], switches.cumsum(2)[:, :, None] % 2, 2)[
            :, :, 0
        ]
    calls = pd.DataFrame(alleles.sum(1)).add_prefix("v")
    calls.index = [f"m{at}" for at in calls.index]
    genetic = calls.to_numpy() @ (rng.standard_normal(1200) * (rng.random_sample(1200) < 0.1))
    trait = pd.Series(genetic / genetic.std() + rng.standard_normal(400), calls.index)
    return calls, (trait > trait.median()).astype(int).rename("y")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        gemma(*pedigree(), CHROMOSOME, Path(scratch)).to_csv(FROZEN, float_format="%.3g")
