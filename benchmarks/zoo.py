"""The shipped models' benefit; what runs that start from a model name; and their error rate."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import lightning_radfs as radfs
from benchmarks.clinic.regions import HAPLOTYPES, POOL, region
from benchmarks.selection.panels import pretrained_on
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.models.completion import complete
from lightning_radfs.stats.haplotypes.reference import imputation_r2
from lightning_radfs.zoo import recipes

VARIANTS, CASES = 150, 0.2
PANEL, TYPED, ODDS_RATIO = 300, 60, 5


def quality(model: radfs.Autoencoder, data: Path) -> pd.DataFrame:
    """The estimated r² of the variants imputed from the chr20 array, beside the true one."""
    truth = recipes.chr20_dosages(model, data, "truth")
    listed = (data / "imputed_chr20" / "typed_ids.txt").read_text().split()
    typed = np.isin(model.layout.features["name"], listed)
    found, varies = complete(model, np.where(typed, truth, np.nan)), ~typed & (truth.std(0) > 0)
    estimated = imputation_r2(found.dosages, found.variance, model.layout.mean).numpy()[varies]
    true = pd.DataFrame(found.dosages[:, varies]).corrwith(pd.DataFrame(truth[:, varies])) ** 2
    table = pd.DataFrame({"estimated": estimated, "true": true})
    groups = table.groupby(pd.cut(estimated, [0, 0.3, 0.6, 0.8, 0.9, 1]), observed=True)
    return groups.mean().assign(variants=groups.size())


def naming(cohorts: int) -> pd.Series:
    """An untyped cause of 2-5% in a simulated region, and a panel of other people that holds it."""
    rows = []
    for seed in range(cohorts):
        random = np.random.default_rng(seed)
        source = region(int(random.integers(POOL)))
        kept = source.between(0.01, 1)
        alleles, frequency = source.alleles(kept), source.frequency[kept]
        alleles = alleles[:, random.permutation(HAPLOTYPES)]
        cause = random.choice(np.flatnonzero((frequency >= 0.02) & (frequency < 0.05)))
        typed = np.sort(random.permutation(np.flatnonzero(frequency >= 0.05))[:TYPED])
        model = pretrained_on(alleles[:, : 2 * PANEL], source.positions[kept], epochs=1)
        calls = (alleles[:, ::2] + alleles[:, 1::2])[:, PANEL:]
        cases = random.random(calls.shape[1]) < expit(np.log(ODDS_RATIO) * calls[cause] - 1.7)
        array = pd.DataFrame(calls[typed].T, columns=[f"v{j}" for j in typed])
        loci = radfs.select(array, cases, pretrained=model, seed=seed).loci
        columns = ["haplotype", "likely_variant", "likely_variant_others"]
        hits = loci[loci["selected"]].reindex(columns=columns).dropna(subset="haplotype")
        best, others = hits.iloc[0, 1:].fillna("") if len(hits) else ("", "")
        r2 = np.corrcoef(calls[cause], calls[int(best[1:])])[0, 1] ** 2 if best else 0
        rows.append(
            {
                "a haplotype hit": len(hits) > 0,
                "a variant named": bool(best),
                "it is the cause": best == f"v{cause}",
                "its r² with the cause is 0.8 or more": r2 >= 0.8,
                "the cause is among those listed": f"v{cause}" in [best, *others.split(";")],
            }
        )
    return pd.DataFrame(rows).sum()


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
    parser.add_argument("--causes", type=int, default=20, help="untyped causes to name")
    options = parser.parse_args()
    for name, measure in [
        ("1kg-chr20-denoiser", recipes.chr20_imputation),
        ("1kg-chr20-denoiser", quality),
        ("1kg-chr20-denoiser", recipes.chr20_errors),
        ("tcga-vae", recipes.tcga_agreement),
        ("hiv-rt", recipes.hiv_losses),
    ]:
        print(name, measure(radfs.zoo.load(name), options.data).round(2).to_string(), "", sep="\n")
    print(f"Of {options.causes} untyped causes:", naming(options.causes).to_string(), sep="\n")
    print(f"Runs with a false discovery, of {options.cohorts}:")
    print(false_discoveries(options.data, options.cohorts).to_string())


if __name__ == "__main__":
    main()
