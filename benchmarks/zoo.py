"""The shipped models' benefit, and the error rate of runs that start from them."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import lightning_radfs as radfs
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.zoo import recipes

VARIANTS, CASES = 150, 0.2


def false_discoveries(data: Path, cohorts: int) -> pd.DataFrame:
    """Runs that select anything under random labels, on people whom the model has not seen."""
    people = {
        "1kg-chr20-denoiser": read_genotypes(data / "imputed_chr20" / "minimac4.dose.vcf.gz"),
        "hiv-rt": recipes.hiv_split(data)[1],
    }
    counts = pd.DataFrame(0, list(people), ["fine-tuned", "frozen"])
    for name, cohort in people.items():
        model = radfs.zoo.load(name)
        for seed in range(cohorts):
            random = np.random.default_rng([seed, len(cohort.variants)])
            start = random.integers(len(cohort.variants) - VARIANTS)
            panel = cohort.take(slice(start, start + VARIANTS))
            labels = random.random(len(panel.samples)) < CASES
            for mode in counts:
                run = radfs.select(
                    panel, labels, pretrained=model, frozen=mode == "frozen", seed=seed
                )
                counts.loc[name, mode] += int(run.table["selected"].any())
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--cohorts", type=int, default=100, help="null cohorts for each model")
    options = parser.parse_args()
    for name, measure in [
        ("1kg-chr20-denoiser", recipes.chr20_errors),
        ("tcga-vae", recipes.tcga_agreement),
        ("hiv-rt", recipes.hiv_losses),
    ]:
        print(name, measure(radfs.zoo.load(name), options.data).round(2).to_string(), "", sep="\n")
    print(f"Runs with a false discovery, of {options.cohorts}:")
    print(false_discoveries(options.data, options.cohorts).to_string())


if __name__ == "__main__":
    main()
