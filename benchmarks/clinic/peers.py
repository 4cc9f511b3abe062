"""PLINK 2 on the yes/no endpoint, and specialists that each know their scenario.

Each gives the chromosomes with a hit at 5% by Bonferroni.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.clinic.cohorts import Clinic
from benchmarks.clinic.regions import RARE
from benchmarks.selection.peers import ALPHA, write_bed
from benchmarks.speed.harness import run

WINDOW, FEWEST_COPIES = 16, 20


def glm(rows: np.ndarray, chromosomes, outcome: pd.Series) -> set[str]:
    """Logistic regression with Firth's fallback for a yes/no outcome, and else linear."""
    with TemporaryDirectory() as scratch:
        stem = Path(scratch) / "study"
        write_bed(rows.T, np.zeros(len(outcome)), stem)
        table = pd.DataFrame({"#FID": outcome.index, "IID": outcome.index, "y": outcome.to_numpy()})
        table.to_csv(f"{stem}.pheno", sep="\t", index=False, na_rep="NA")
        run(
            *("plink2", "--bfile", stem, "--no-psam-pheno", "--pheno", f"{stem}.pheno", "--1"),
            *("--glm", "allow-no-covars", "--threads", 1, "--memory", 1000, "--out", stem),
        )
        p = pd.read_table(next(stem.parent.glob("study.y.glm.*")))["P"].to_numpy()
    return set(np.asarray(chromosomes)[p < ALPHA / len(rows)])


def standard(study: Clinic, outcome: pd.Series | None = None) -> set[str]:
    outcome = study.phenotypes["case"] if outcome is None else outcome
    return glm(study.dosages, study.variants["chrom"], outcome)


def recessive(study: Clinic) -> set[str]:
    return glm((study.dosages == 2) * 1.0, study.variants["chrom"], study.phenotypes["case"])


def haplotypes(study: Clinic) -> set[str]:
    """Each haplotype of half-overlapping windows, given the true phase."""
    rows, chromosomes = [], []
    for chrom, variants in study.variants.groupby("chrom").indices.items():
        for start in range(0, len(variants) - WINDOW // 2, WINDOW // 2):
            window = study.phase[variants[start : start + WINDOW]]
            word = np.tensordot(2 ** np.arange(len(window)), window, 1)
            words, copies = np.unique(word, return_counts=True)
            rows += [(word == one).sum(1) for one in words[copies >= FEWEST_COPIES]]
            chromosomes += [chrom] * (len(rows) - len(chromosomes))
    return glm(np.array(rows, float), chromosomes, study.phenotypes["case"])


def burden(study: Clinic) -> set[str]:
    rare = (study.variants["maf"] < RARE[1]).to_numpy()
    copies = pd.DataFrame(study.dosages[rare]).groupby(study.variants["chrom"][rare].values).sum()
    return glm(copies.to_numpy().clip(max=2), copies.index, study.phenotypes["case"])


def linear_in_grade(study: Clinic) -> set[str]:
    return standard(study, study.phenotypes["grade"])


def stat(study: Clinic) -> set[str]:
    """Barnett et al. (2012): the mean of a person's standardised items."""
    items = study.phenotypes.drop(columns="case")
    return standard(study, ((items - items.mean()) / items.std()).mean(axis=1))


def martingale(study: Clinic) -> set[str]:
    months, event = study.phenotypes["months"], study.phenotypes["event"]
    at_risk = months.rank(method="max", ascending=False)
    hazard = (event / at_risk).groupby(months).sum().cumsum()
    return standard(study, event - months.map(hazard))


SPECIALISTS: dict[str, Callable[[Clinic], set[str]]] = {
    "additive": standard,
    "recessive": recessive,
    "untyped, common": standard,
    "untyped, low frequency": haplotypes,
    "two such in a region": haplotypes,
    "rare variants": burden,
    "grades": linear_in_grade,
    "six graded items": stat,
    "time to event": martingale,
}
