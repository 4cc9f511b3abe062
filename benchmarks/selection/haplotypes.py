"""Null conditions that tempt a false haplotype, on arrays of 60 SNPs in each of some regions."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from benchmarks.clinic.regions import HAPLOTYPES, POOL, region
from benchmarks.selection.cohorts import Cohort, Scenario, labels, logistic
from benchmarks.selection.miscalls import miscall
from lightning_radfs.stats.haplotypes.pairs import encode

PEOPLE, REGIONS, TYPED = 1200, 6, 60


def pools(rng, count=REGIONS) -> np.ndarray:
    """`[regions, haplotypes, variants]`."""
    sources = (region(int(number)) for number in rng.permutation(POOL))
    found = []
    while len(found) < count:
        source = next(sources)
        if len(common := source.between(0.05, 1)) >= TYPED:
            found.append(source.alleles(np.sort(rng.permutation(common)[:TYPED])).T)
    return np.array(found)


def unrelated(rng, count=REGIONS, people=PEOPLE) -> np.ndarray:
    """`[regions, 2, people]`: the haplotypes that each person has."""
    return np.array(
        [rng.permutation(HAPLOTYPES)[: 2 * people].reshape(2, -1) for _ in range(count)]
    )


def array(pool: np.ndarray, drawn: np.ndarray, **phenotypes) -> Cohort:
    calls = np.hstack([each[own].sum(0) for each, own in zip(pool, drawn, strict=True)])
    block = np.arange(calls.shape[1]) // TYPED
    return Cohort(calls.astype(np.float32), pd.DataFrame(phenotypes) * 1, block)


def no_signal(data, rng, cases=150):
    cohort = array(pools(rng), unrelated(rng))
    return cohort.labelled(lambda: {"y": labels(rng, PEOPLE, cases)})


def miscalled(data, rng, how, rate=0.25, among_cases=True):
    """Four variants are wrong in some of the cases, or of the controls."""
    y = labels(rng, PEOPLE, 200)
    cohort = array(pools(rng), unrelated(rng), y=y)
    calls = cohort.dosages
    wrong = (rng.random(calls.shape) < rate) & (y == among_cases)[:, None]
    wrong &= labels(rng, calls.shape[1], 4)
    if how == "either way":
        miscall(rng, calls, wrong)
    else:
        calls[wrong] = (calls[wrong] + how).clip(0, 2)
    return cohort


def poor_batch(data, rng, share_of_cases, errors=0.02, missing=0.0):
    y = labels(rng, PEOPLE, 300)
    cohort = array(pools(rng), unrelated(rng), y=y)
    batch = (rng.random(PEOPLE) < np.where(y, share_of_cases, 1 - share_of_cases))[:, None]
    miscall(rng, cohort.dosages, (rng.random(cohort.dosages.shape) < errors) & batch)
    cohort.dosages[(rng.random(cohort.dosages.shape) < missing) & batch] = np.nan
    return cohort


def imputed_cases(data, rng, rounded):
    """The cases were typed at every third SNP; those imputed with R² < 0.8 are dropped for all."""
    pool, y = pools(rng), np.arange(PEOPLE) < 200
    cohort = array(pool, unrelated(rng), y=y)
    true = cohort.dosages[y]
    seen = torch.tensor(np.where(np.arange(true.shape[1]) % 3, np.nan, true))
    panel = torch.tensor(np.hstack(pool[:, rng.permutation(HAPLOTYPES)[:200]])).float()
    parts = []
    for calls, haplotypes in zip(seen.split(20, 1), panel.split(20, 1), strict=True):
        units, counts = haplotypes.unique(dim=0, return_counts=True)
        parts.append(encode(calls, units, counts / counts.sum()) @ units)
    imputed = torch.cat(parts, 1).numpy().clip(0, 2).round(0 if rounded else 3)
    kept = ((imputed - true) ** 2).mean(0) <= 0.2 * true.var(0)
    cohort.dosages[y] = imputed
    return replace(cohort, dosages=cohort.dosages[:, kept], block=cohort.block[kept])


def sibships(data, rng, declared, size=6):
    family, parents = np.arange(PEOPLE) // size, unrelated(rng, 10, PEOPLE // size * 2)
    passed = rng.integers(2, size=(10, 2, PEOPLE))
    drawn = parents[np.arange(10)[:, None, None], passed, 2 * family + np.arange(2)[:, None]]

    def draw():
        y = logistic(rng, rng.normal(0, 1.5, PEOPLE)[family], 0.15)
        return {"y": y} | ({"family": family} if declared else {})

    options = {"group": "family"} if declared else {}
    return array(pools(rng, 10), drawn).labelled(draw, specs=["y"], data=options)


def descended(rng, local: np.ndarray, founders: int) -> np.ndarray:
    """Haplotypes of a few founders where `local` `[regions, 2, people]` is true."""
    few = rng.integers(HAPLOTYPES, size=(len(local), founders))
    chosen = few[np.arange(len(local))[:, None, None], rng.integers(founders, size=local.shape)]
    return np.where(local, chosen, unrelated(rng, len(local)))


def isolate(data, rng):
    """A twelfth of the people have four times the odds, and the haplotypes of twenty founders."""
    member = labels(rng, PEOPLE, PEOPLE // 12)
    cohort = array(pools(rng, 10), descended(rng, np.tile(member, (10, 2, 1)), 20))
    return cohort.labelled(lambda: {"y": logistic(rng, np.log(4) * member, 0.12)})


def admixed(data, rng, cause):
    """Ancestry comes in tracts of about five regions. Risk follows it, or one typed variant."""
    share, local = rng.beta(1, 3, PEOPLE), np.zeros((10, 2, PEOPLE), bool)
    for at in range(10):
        fresh = rng.random((2, PEOPLE)) < (0.2 if at else 1)
        local[at] = np.where(fresh, rng.random((2, PEOPLE)) < share, local[at - 1])
    cohort = array(pools(rng, 10), descended(rng, local, 8))
    marks = np.corrcoef(local[0].sum(0), cohort.dosages[:, :TYPED].T)[0, 1:]
    effect = np.log(4) * cohort.dosages[:, marks.argmax()] if cause else 3 * share
    causal = frozenset({0} if cause else ())
    return cohort.labelled(lambda: {"y": logistic(rng, effect, 0.15)}, causal=causal)


CONDITIONS: dict[str, Scenario] = {
    "array: no signal": no_signal,
    "array: 20 cases": partial(no_signal, cases=20),
    "array: variants miscalled in 25% of cases": partial(miscalled, how="either way"),
    "array: an allele gained in 12% of cases": partial(miscalled, how=1, rate=0.12),
    "array: an allele lost in 50% of cases": partial(miscalled, how=-1, rate=0.5),
    "array: an allele gained in 15% of controls": partial(
        miscalled, how=1, rate=0.15, among_cases=False
    ),
    "array: 2% miscalls in a batch of cases": partial(poor_batch, share_of_cases=0.9),
    "array: 2% miscalls in a batch of controls": partial(poor_batch, share_of_cases=0.1),
    "array: 8% missing in the controls": partial(
        poor_batch, share_of_cases=0, errors=0, missing=0.08
    ),
    "array: cases imputed, as dosages": partial(imputed_cases, rounded=False),
    "array: cases imputed, as calls": partial(imputed_cases, rounded=True),
    "array: declared sibships": partial(sibships, declared=True),
    "array: undeclared sibships": partial(sibships, declared=False),
    "array: an undeclared isolate": isolate,
    "array: risk follows admixture": partial(admixed, cause=False),
    "array: a strong cause in a tract of ancestry": partial(admixed, cause=True),
}
