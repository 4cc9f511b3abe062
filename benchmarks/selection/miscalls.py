"""Null conditions in the laboratory: cases that were typed or imputed differently."""

from functools import partial

import numpy as np

from benchmarks.selection.cohorts import Draw, Scenario, labels
from benchmarks.selection.nulls import BLOCKS, PEOPLE, independent


def miscall(rng, dosages: np.ndarray, wrong: np.ndarray) -> None:
    """Move the calls of a mask by one allele."""
    moved = np.where(dosages == 1, 2 * rng.integers(2, size=dosages.shape), 1)
    dosages[wrong] = moved[wrong]


def bad_batch(data, rng, people=2000):
    y = labels(rng, people, people // 4)
    cohort, batch = Draw(data, rng, people, BLOCKS).cohort(y=y), rng.random(people) < 0.1 + 0.8 * y
    wrong = (rng.random(cohort.dosages.shape) < 0.03) & batch[:, None]
    miscall(rng, cohort.dosages, wrong & labels(rng, 10 * BLOCKS, 5))
    return cohort


def poor_samples(data, rng):
    cohort = Draw(data, rng, PEOPLE, BLOCKS).cohort(y=np.arange(PEOPLE) < 150)
    miscall(rng, cohort.dosages[:30], rng.random((30, 10 * BLOCKS)) < 0.05)
    return cohort


def imputed_cases(data, rng):
    """Each case's allele is its expectation given a noisy copy, at an R² of 0.8 or more."""
    draw = Draw(data, rng, PEOPLE, BLOCKS)
    cohort = draw.cohort(y=np.arange(PEOPLE) < 150)
    frequency, kept = cohort.dosages.mean(0) / 2, rng.uniform(0.9, 1, 10 * BLOCKS)
    alleles = np.hstack(
        [
            pool[drawn[:, :150]].transpose(0, 2, 1)
            for pool, drawn in zip(draw.pools, draw.drawn, strict=True)
        ]
    ).transpose(0, 2, 1)
    seen = np.where(
        rng.random(alleles.shape) < kept, alleles, rng.random(alleles.shape) < frequency
    )
    cohort.dosages[:150] = (kept * seen + (1 - kept) * frequency).sum(0)
    return cohort


def rare_imputed(data, rng):
    """The same for rare variants, where every imputed case has a trace of the allele."""
    frequency = rng.uniform(0.002, 0.01, 100)
    dosages = rng.binomial(2, frequency, (PEOPLE, 100)).astype(float)
    dosages[:150] = 0.9 * dosages[:150] + 0.2 * frequency
    return independent(dosages, y=np.arange(PEOPLE) < 150)


def miscalled_variant(data, rng, among_cases=True):
    y = labels(rng, PEOPLE, 150)
    draw = Draw(data, rng, PEOPLE, BLOCKS)
    cohort, variant = draw.cohort(y=y), rng.integers(10 * BLOCKS)
    wrong = (y == among_cases) & (rng.random(PEOPLE) < 0.3)
    cohort.dosages[wrong, variant] = np.minimum(cohort.dosages[wrong, variant] + 1, 2)
    return cohort


CONDITIONS: dict[str, Scenario] = {
    "3% miscalls in an undeclared batch of cases": bad_batch,
    "30 cases with 5% miscalls": poor_samples,
    "cases imputed, controls typed": imputed_cases,
    "cases imputed, rare variants": rare_imputed,
    "a variant miscalled in 30% of cases": miscalled_variant,
    "a variant miscalled in 30% of controls": partial(miscalled_variant, among_cases=False),
}
