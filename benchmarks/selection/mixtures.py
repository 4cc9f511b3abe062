"""Conditions that join two difficulties, such as relatives with ancestry, LD or matching."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.selection.cohorts import Draw, Scenario, labels, logistic
from benchmarks.selection.nulls import BLOCKS, PEOPLE, independent, populations


def children(rng, parents: np.ndarray, family: np.ndarray) -> np.ndarray:
    """`[blocks, 2, people]` haplotypes, passed down from `[blocks, 2, 2 * families]`."""
    blocks = np.arange(len(parents))[:, None]
    passed = rng.integers(2, size=(2, len(parents), len(family)))
    return np.stack([parents[blocks, passed[side], 2 * family + side] for side in (0, 1)], axis=1)


def in_families(cohort, rng, family, declared, shift=0.0, spread=1.5):
    def draw():
        y = logistic(rng, shift + rng.normal(0, spread, PEOPLE)[family], 0.25)
        return {"y": y} | ({"family": family} if declared else {})

    return cohort.labelled(draw, specs=["y"], data={"group": "family"} if declared else {})


def families_in_ld(data, rng, declared, blocks=BLOCKS, size=6):
    family = np.arange(PEOPLE) // size
    draw = Draw(data, rng, 2 * PEOPLE, blocks)
    draw.drawn = children(rng, draw.drawn, family)
    return in_families(draw.cohort(), rng, family, declared)


def twins(data, rng):
    """Half of the pairs are identical, and the panel is too short to prove it."""
    family = np.arange(PEOPLE) // 2
    draw = Draw(data, rng, PEOPLE, 4)
    draw.drawn = children(rng, draw.drawn, family)
    draw.drawn[:, :, 1::4] = draw.drawn[:, :, 0::4]
    return in_families(draw.cohort(), rng, family, True, spread=3)


def families_abroad(data, rng, declared, variants=300, size=6):
    """Sibships from two continents whose risks differ."""
    family = np.arange(PEOPLE) // size
    home = rng.integers(2, size=PEOPLE)
    calls = populations(rng, home.repeat(2), variants, 0.12).T
    parents = np.stack([calls > 0, calls > 1], axis=1)
    cohort = independent(children(rng, parents, family).sum(1).T)
    return in_families(cohort, rng, family, declared, shift=2.0 * home[family])


def kindreds(data, rng, count=4):
    """Declared groups that are too large to be taken as families."""
    family = np.arange(PEOPLE) % count
    return in_families(independent(populations(rng, family, 25, 0.03)), rng, family, True, spread=1)


def foreign_cases(data, rng, variants, share, fst=0.1):
    """Some of the cases, and no control, come from another continent."""
    y = labels(rng, PEOPLE, 150)
    return independent(populations(rng, y * (rng.random(PEOPLE) < share) * 1, variants, fst), y=y)


def ancestry_in_ld(data, rng, blocks=40, causes=0, shuffled=False):
    """Two populations with their own frequencies of real haplotypes."""
    draw, home = Draw(data, rng, PEOPLE, blocks, causes), rng.integers(2, size=PEOPLE)
    for drawn, pool in zip(draw.drawn, draw.pools, strict=True):
        founders = rng.integers(len(pool), size=(2, 12))
        drawn[:] = founders[home, rng.integers(12, size=drawn.shape)]
    effect = 1.5 * home + np.log(2.2) * draw.calls[:, draw.variants].sum(1)
    cohort = draw.cohort().labelled(lambda: {"y": logistic(rng, effect, 0.3)})
    order = rng.permutation(len(cohort.block)) if shuffled else slice(None)
    return replace(cohort, dosages=cohort.dosages[:, order], block=cohort.block[order])


def matched_on_plates(data, rng, sets=150, plates=40):
    """Matched pairs, and a second covariate of many levels."""
    group, plate = np.arange(2 * sets) // 2, rng.integers(plates, size=2 * sets)

    def draw():
        first = rng.random(sets) < 0.5
        names = {"set": [f"s{k}" for k in group], "plate": [f"p{k}" for k in plate]}
        return {"y": np.c_[first, ~first].ravel()} | names

    cohort = independent(populations(rng, plate, 100, 0.02))
    return cohort.labelled(draw, covariates=["set", "plate"])


def confounded_centres(data, rng, centres=20):
    """Unequal centres, and within them a strong covariate that goes with the genotypes."""
    centre = rng.choice(centres, PEOPLE, p=rng.dirichlet(np.full(centres, 0.7)))
    share = rng.beta(0.7, 0.7, (PEOPLE, 1))
    first, second = rng.uniform(0.05, 0.95, (2, 100))

    def draw():
        y = logistic(rng, 5 * share[:, 0] + rng.normal(0, 1, centres)[centre], 0.45)
        return {"y": y, "centre": [f"c{k}" for k in centre], "share": share[:, 0]}

    cohort = independent(rng.binomial(2, share * first + (1 - share) * second))
    return cohort.labelled(draw, covariates=["centre", "share"])


def resistant_isolates(data, rng, count=25, causes=8):
    """Lineages, and one gene in which any one of several recurrent mutations is enough."""
    home = rng.choice(count, PEOPLE, p=rng.dirichlet(np.full(count, 2)))
    first, further = np.arange(200) % count, rng.geometric(0.4, 200) - 1
    clades = (home[:, None] >= first) & (home[:, None] <= first + further)
    chances = np.c_[np.ones(count), 0.6 * rng.dirichlet(np.full(causes, 0.5), count)]
    chances[:, 0] *= rng.lognormal(0, 1, count)
    cause = (np.log(chances[home] + 1e-12) + rng.gumbel(size=(PEOPLE, causes + 1))).argmax(1)
    calls = np.c_[np.eye(causes + 1)[cause, 1:], clades, rng.random((PEOPLE, 150)) < 0.02]
    cohort = independent(calls, y=rng.random(PEOPLE) < np.where(cause > 0, 0.95, 0.03))
    return replace(cohort, causal=frozenset(range(causes)))


CONDITIONS: dict[str, Scenario] = {
    "declared sibships in real LD": partial(families_in_ld, declared=True),
    "20 declared sibships, 30 variants in LD": partial(
        families_in_ld, declared=True, blocks=3, size=30
    ),
    "undeclared sibships in real LD": partial(families_in_ld, declared=False, blocks=60),
    "declared twins": twins,
    "declared sibships from two continents": partial(families_abroad, declared=True, variants=100),
    "undeclared sibships from two continents": partial(families_abroad, declared=False),
    "four declared kindreds, 25 variants": kindreds,
    "foreign cases, 100 variants": partial(foreign_cases, variants=100, share=0.2),
    "foreign cases, 500 variants": partial(foreign_cases, variants=500, share=0.1),
    "ancestry in real LD": partial(ancestry_in_ld, causes=3),
    "ancestry in real LD, unsorted": partial(ancestry_in_ld, causes=3, shuffled=True),
    "matched pairs on 40 plates": matched_on_plates,
    "unequal centres and a strong confounder": confounded_centres,
    "isolates with eight exclusive causes": resistant_isolates,
}
