"""Null conditions in people's descent: families, lineages and ancestry that nobody declared."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.selection.cohorts import Scenario, logistic, mice
from benchmarks.selection.nulls import PEOPLE, independent, populations


def sibs(rng, family: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    parents = rng.random((family.max() + 1, 2, 2, len(frequency))) < frequency
    passed = rng.integers(2, size=(len(family), 2, 1, len(frequency)))
    return np.take_along_axis(parents[family], passed, 2).sum((1, 2))


def sibships(data, rng, declared, variants=200, maf=(0.1, 0.5), size=12):
    """Risk runs in families, and no typed variant is its cause."""
    family = np.arange(PEOPLE) // size

    def draw():
        y = logistic(rng, rng.normal(0, 1.5, PEOPLE)[family], 0.25)
        return {"y": y} | ({"family": family} if declared else {})

    return independent(sibs(rng, family, rng.uniform(*maf, variants))).labelled(
        draw, specs=["y"], data={"group": "family"} if declared else {}
    )


def affected_sibs(data, rng):
    """The cases are 20 declared families of three, and the variants are rare."""
    family = np.r_[np.arange(60) // 3, np.arange(20, PEOPLE - 40)]
    calls = sibs(rng, family, rng.uniform(0.003, 0.03, 200))
    cohort = independent(calls, y=np.arange(PEOPLE) < 60, family=family)
    return replace(cohort, specs=["y"], data={"group": "family"})


def hidden(data, rng, variants, fst, groups=3):
    home = rng.integers(groups, size=PEOPLE)
    return independent(populations(rng, home, variants, fst)).labelled(
        lambda: {"y": logistic(rng, np.linspace(-1.2, 1.2, groups)[home], 0.25)}
    )


def admixed(data, rng):
    share = rng.beta(1, 3, PEOPLE)[:, None]
    first, second = rng.uniform(0.05, 0.6, (2, 250))
    return independent(rng.binomial(2, share * first + (1 - share) * second)).labelled(
        lambda: {"y": logistic(rng, 4 * share[:, 0], 0.25)}
    )


def lineages(data, rng, count=25):
    """Haploid isolates whose risk differs by lineage. Half of the variants mark a clade."""
    home = rng.choice(count, PEOPLE, p=rng.dirichlet(np.full(count, 2)))
    first, further = np.arange(200) % count, (rng.geometric(0.4, 200) - 1) * (np.arange(200) >= 100)
    clades = (home[:, None] >= first) & (home[:, None] <= first + further)
    calls = np.c_[clades, rng.random((PEOPLE, 200)) < 0.02][:, rng.permutation(400)]
    return independent(calls).labelled(
        lambda: {"y": logistic(rng, rng.normal(0, 1.2, count)[home], 0.3)}
    )


def polygenic_mice(data, rng):
    """Risk comes from the second half of the genome; only the first third is tested."""
    calls = mice(data)[rng.permutation(len(mice(data)))[:PEOPLE]]
    causes = calls[:, calls.shape[1] // 2 :: 25]

    def draw():
        effect = (causes - causes.mean(0)) @ rng.standard_normal(causes.shape[1])
        return {"y": logistic(rng, 1.5 * effect / effect.std(), 0.3)}

    return independent(calls[:, : calls.shape[1] // 3 : 4]).labelled(draw)


CONDITIONS: dict[str, Scenario] = {
    "50 declared sibships": partial(sibships, declared=True),
    "50 declared sibships, 40 variants": partial(sibships, declared=True, variants=40),
    "50 undeclared sibships": partial(sibships, declared=False),
    "200 undeclared sibships": partial(sibships, declared=False, variants=400, size=3),
    "affected siblings, rare variants": affected_sibs,
    "undeclared ancestry, 100 variants": partial(hidden, variants=100, fst=0.1),
    "undeclared ancestry, 250 variants": partial(hidden, variants=250, fst=0.03),
    "30 undeclared villages": partial(hidden, variants=500, fst=0.05, groups=30),
    "undeclared admixture": admixed,
    "clonal lineages": lineages,
    "mice with polygenic risk elsewhere": polygenic_mice,
}
