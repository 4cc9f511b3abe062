"""The mixed model's p-values on related mice, beside GEMMA's with each chromosome left out."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import norm

import lightning_radfs as radfs
from benchmarks.selection.running import print_row
from benchmarks.speed.harness import run

TRAITS = "Biochem.HDL", "Biochem.ALP", "Obesity.EndNormalBW"


def gemma(calls: pd.DataFrame, y: pd.Series, chromosome: np.ndarray, scratch: Path) -> pd.Series:
    """The score test's p-value of each variant."""
    y.to_csv(scratch / "y", header=False, index=False)
    centred, found = (calls - calls.mean()).fillna(0).to_numpy(), []
    for name in pd.unique(chromosome):
        own = chromosome == name
        np.savetxt(scratch / "k", centred[:, ~own] @ centred[:, ~own].T / (~own).sum(), "%.5f")
        table = calls.T[own].assign(a="A", b="G").set_index(["a", "b"], append=True)
        table.to_csv(scratch / "g", header=False, na_rep="NA")
        files = [part for key in "gk" for part in (f"-{key}", scratch / key)]
        run("gemma", *files, "-p", scratch / "y", "-lmm", 3, "-outdir", scratch, "-o", "out")
        found.append(pd.read_table(scratch / "out.assoc.txt", index_col="rs")["p_score"])
    return pd.concat(found)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--mice", type=int, default=1000, help="how many to use")
    args = parser.parse_args()
    calls = pd.read_csv(args.data / "mice" / "genotypes.csv.gz", index_col=0)
    traits = pd.read_csv(args.data / "mice" / "phenotypes.csv", index_col=0)
    chromosome = pd.read_csv(args.data / "mice" / "map.csv", index_col="snp_id", dtype=str)["chr"]
    print_row("above the median of", "correlation of |z|", "mean χ², ours", "GEMMA's")
    for name in TRAITS:
        trait = traits[name].dropna()[: args.mice]
        y, some = (trait > trait.median()).astype(int).rename("y"), calls.loc[trait.index]
        table = radfs.select(some, y, epochs=0, evidence=["single"]).table.set_index("variant")
        with TemporaryDirectory() as scratch:
            theirs = gemma(some, y, chromosome[calls.columns].to_numpy(), Path(scratch))
        z = norm.isf(pd.concat([table.p_single, theirs], axis=1).dropna() / 2)
        print_row(name, np.corrcoef(z.T)[0, 1], *(z**2).mean(0))


if __name__ == "__main__":
    main()
