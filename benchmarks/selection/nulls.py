"""Conditions that tempt a false discovery. Most have 600 people and 100 variants."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.selection.cohorts import Cohort, Draw, Scenario, labels, logistic, mice, pattern

PEOPLE, BLOCKS = 600, 10


def independent(dosages: np.ndarray, **phenotypes) -> Cohort:
    table = pd.DataFrame(phenotypes) * 1
    return Cohort(dosages.astype(np.float32), table, np.arange(dosages.shape[1]))


def populations(rng, home: np.ndarray, variants: int, fst: float) -> np.ndarray:
    """Balding-Nichols genotypes for people from the given populations."""
    base, size = rng.uniform(0.1, 0.5, variants), (1 - fst) / fst
    return rng.binomial(
        2, rng.beta(base * size, (1 - base) * size, (home.max() + 1, variants))[home]
    )


def no_signal(data, rng, cases=60, blocks=BLOCKS):
    cohort = Draw(data, rng, PEOPLE, blocks).cohort()
    return cohort.labelled(lambda: {"y": labels(rng, PEOPLE, cases)})


def rare_variants(data, rng):
    dosages = rng.binomial(2, rng.uniform(0.003, 0.03, 100), (PEOPLE, 100))
    return independent(dosages, y=labels(rng, PEOPLE, 60))


def weak_ld(data, rng):
    """Twenty noise variants at r ≈ 0.1 with a variant of odds ratio 5."""
    alleles = rng.random((2, PEOPLE, 100)) < 0.3
    copied = rng.random((2, PEOPLE, 20)) < 0.1
    alleles[:, :, 1:21] = np.where(copied, alleles[:, :, :1], alleles[:, :, 1:21])
    dosages = alleles.sum(0)
    cohort = independent(dosages, y=logistic(rng, np.log(5) * dosages[:, 0], 0.2))
    return replace(cohort, causal=frozenset({0}))


def rare_beside_common(data, rng):
    draw = Draw(data, rng, PEOPLE, BLOCKS, 3)
    common = logistic(rng, np.log(3) * draw.calls[:, draw.variants].sum(1), 0.47)
    cohort = draw.cohort(common=common, y=labels(rng, PEOPLE, 36))
    return replace(cohort, causal=frozenset())


def centre(data, rng):
    home = rng.integers(3, size=PEOPLE)
    y = rng.random(PEOPLE) < np.array([0.03, 0.1, 0.35])[home]
    cohort = independent(populations(rng, home, 100, 0.1), y=y)
    table = cohort.phenotypes.assign(centre=np.array(["Bari", "Ghent", "Leeds"])[home])
    return replace(cohort, phenotypes=table, covariates=["centre"])


def mixed_ancestry(data, rng):
    home = rng.choice(4, PEOPLE, p=[0.6, 0.25, 0.1, 0.05])
    return independent(
        populations(rng, home, 100, 0.15), y=labels(rng, PEOPLE, rng.choice([60, 282]))
    )


def related_mice(data, rng):
    calls = mice(data)
    calls = calls[rng.permutation(len(calls))[:PEOPLE]][
        :, np.sort(rng.permutation(calls.shape[1])[:100])
    ]
    return independent(calls, y=labels(rng, PEOPLE, rng.choice([60, 282])))


def duplicated(data, rng):
    """Five cases twice, on common variants in LD or on rare ones."""
    cohort = no_signal(data, rng) if rng.random() < 0.5 else rare_variants(data, rng)
    cases = np.flatnonzero(cohort.phenotypes["y"])
    cohort.dosages[cases[:5]] = cohort.dosages[cases[5:10]]
    return replace(cohort, relabel=None)


def missing_in_cases(data, rng):
    cohort = no_signal(data, rng)
    rate = np.where(cohort.phenotypes["y"], 0.12, 0.01)[:, None] * rng.uniform(0, 2, 100)
    cohort.dosages[rng.random(rate.shape) < rate] = np.nan
    return replace(cohort, relabel=None)


def five_endpoints(data, rng):
    frailty = 2 * rng.standard_normal(PEOPLE)
    endpoints = {f"y{k}": logistic(rng, frailty, 0.08) for k in range(5)}
    return replace(Draw(data, rng, PEOPLE, BLOCKS).cohort(**endpoints), endpoint="any")


def hidden_ancestry(data, rng):
    """Risk differs between populations that the user does not declare; 1,000 variants."""
    home = rng.integers(3, size=PEOPLE)
    y = rng.random(PEOPLE) < np.array([0.04, 0.1, 0.3])[home]
    return independent(populations(rng, home, 1000, 0.05), y=y)


def drifted_haplotypes(data, rng, people=2000, fst=0.005):
    """The same for populations that barely differ, on 2,000 variants in LD."""
    draw, home = Draw(data, rng, people, 200), rng.integers(3, size=people)
    for drawn, pool in zip(draw.drawn, draw.pools, strict=True):
        for group in range(3):
            shares = rng.dirichlet(np.full(len(pool), (1 - fst) / fst / len(pool)))
            drawn[:, home == group] = rng.choice(len(pool), (2, (home == group).sum()), p=shares)
    return draw.cohort(y=rng.random(people) < np.array([0.04, 0.1, 0.3])[home])


def siblings(data, rng):
    """The 60 cases are 20 families of three siblings; 1,000 variants."""
    parents = rng.random((PEOPLE, 2, 2, 1000)) < rng.uniform(0.1, 0.5, 1000)
    parents[:60] = parents[np.arange(60) // 3]
    passed = rng.integers(2, size=(PEOPLE, 2, 1, 1000))
    return independent(np.take_along_axis(parents, passed, 2).sum((1, 2)), y=np.arange(PEOPLE) < 60)


strong_pattern = partial(pattern, share=0.7, people=PEOPLE, blocks=BLOCKS, length=4)

CONDITIONS: dict[str, Scenario] = {
    "no signal": no_signal,
    "15 cases": partial(no_signal, cases=15),
    "rare variants": rare_variants,
    "strong pattern beside noise": strong_pattern,
    "noise at r = 0.1 with a strong variant": weak_ld,
    "rare endpoint beside a common one": rare_beside_common,
    "confounding centre as a covariate": centre,
    "random labels, mixed ancestries": mixed_ancestry,
    "random labels, mice": related_mice,
    "duplicated cases": duplicated,
    "calls missing more often in cases": missing_in_cases,
    "any of five correlated endpoints": five_endpoints,
    "undeclared ancestry, 1,000 variants": hidden_ancestry,
    "faint ancestry, 2,000 variants in LD": drifted_haplotypes,
    "sibling cases, 1,000 variants": siblings,
    "100,000 variants": partial(no_signal, blocks=10_000),
}
