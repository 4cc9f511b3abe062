"""Conditions that tempt a false gene: 20 genes of 20 rare variants, each beside 5 SNPs."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.selection.cohorts import Cohort, Scenario

PEOPLE, GENES, RARE, COMMON = 1000, 20, 20, 5
GENE = np.repeat(np.arange(GENES), RARE + COMMON)
IS_RARE = np.tile(np.arange(RARE + COMMON) < RARE, GENES)


def frequencies(rng) -> np.ndarray:
    rare = np.exp(rng.uniform(np.log(2e-4), np.log(8e-3), len(GENE)))
    return np.where(IS_RARE, rare, rng.uniform(0.1, 0.5, len(GENE)))


def sequenced(dosages: np.ndarray, annotated: bool = True, **phenotypes) -> Cohort:
    genes = pd.DataFrame({"variant": [f"v{at}" for at in range(len(GENE))], "gene": GENE})
    table, data = pd.DataFrame(phenotypes) * 1, {"genes": genes} if annotated else {}
    return Cohort(dosages.astype(np.float32), table, GENE, data=data)


def few_cases(data, rng, annotated=True):
    dosages = rng.binomial(2, frequencies(rng), (PEOPLE, len(GENE)))
    return sequenced(dosages, annotated).labelled(lambda: {"y": rng.permutation(PEOPLE) < 20})


def poor_samples(data, rng, cases, poor, rate):
    """Some of the cases have a false rare allele at this share of the rare sites."""
    dosages = rng.binomial(2, frequencies(rng), (PEOPLE, len(GENE)))
    dosages[:poor] = np.maximum(dosages[:poor], rng.random((poor, len(GENE))) < rate * IS_RARE)
    return sequenced(dosages, y=np.arange(PEOPLE) < cases)


def deeper_cases(data, rng):
    """Half of the controls' rare alleles were missed."""
    seen = np.where((np.arange(PEOPLE)[:, None] >= 200) & IS_RARE, 0.5, 1)
    return sequenced(rng.binomial(2, frequencies(rng) * seen), y=np.arange(PEOPLE) < 200)


CONDITIONS: dict[str, Scenario] = {
    "genes, 20 cases": few_cases,
    "genes as windows, 20 cases": partial(few_cases, annotated=False),
    "genes, 5 poor samples among 20 cases": partial(poor_samples, cases=20, poor=5, rate=0.03),
    "genes, 30 poor samples among 100 cases": partial(poor_samples, cases=100, poor=30, rate=0.02),
    "genes, every case slightly poor": partial(poor_samples, cases=100, poor=100, rate=0.002),
    "genes, cases sequenced deeper": deeper_cases,
}
