"""Null conditions in a study's design: awkward covariates, matching, subtypes and sex."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.selection.cohorts import Draw, Scenario, labels, logistic
from benchmarks.selection.nulls import BLOCKS, PEOPLE, independent, populations


def adjusted(data, rng, draw):
    """Genotypes in LD, with the endpoint `y` and the covariates of `draw(rng)`."""
    cohort = Draw(data, rng, PEOPLE, BLOCKS).cohort().labelled(partial(draw, rng))
    return replace(cohort, covariates=list(cohort.phenotypes.columns.drop("y")))


def mistyped_age(rng, people=1, factor=10):
    age = rng.normal(60, 10, PEOPLE)
    y = logistic(rng, 0.1 * age, 0.25)
    age[rng.choice(np.flatnonzero(~y), people, replace=False)] *= factor
    return {"y": y, "age": age}


def stepped_dose(rng):
    dose = rng.lognormal(0, 1, PEOPLE)
    return {"y": rng.random(PEOPLE) < np.where(dose > 1.35, 0.6, 0.03), "dose": dose}


def heavy_tails(rng):
    first, second = rng.standard_t(1.5, (2, PEOPLE))
    return {"y": logistic(rng, 2 * np.tanh(first) + np.tanh(second), 0.2), "a": first, "b": second}


def many_covariates(rng):
    values = rng.standard_normal((15, PEOPLE))
    y = logistic(rng, 0.5 * values[:6].sum(0), 0.1)
    return {"y": y} | {f"c{k}": column for k, column in enumerate(values)}


def curved_confounder(data, rng):
    """Allele frequencies and risk are both U-shaped in a covariate."""
    age = rng.uniform(-1, 1, PEOPLE)
    frequency = expit(rng.normal(-1, 0.5, 100) + rng.normal(0, 0.6, 100) * age[:, None] ** 2)
    return independent(rng.binomial(2, frequency)).labelled(
        lambda: {"y": logistic(rng, 3 * age**2, 0.25), "age": age}, covariates=["age"]
    )


def matched(data, rng, sets, size, rare=False):
    """One case a set. Sets differ in ancestry, and cases are older than their controls."""
    group = np.arange(sets * size) // size
    calls = populations(rng, rng.integers(5, size=sets)[group], 100, 0.1)
    calls = rng.binomial(2, 0.02, calls.shape) if rare else calls

    def draw():
        age = rng.normal(60, 8, (sets, size))
        case = (0.08 * age + rng.gumbel(size=age.shape)).argmax(1)
        y = np.arange(size) == case[:, None]
        return {"y": y.ravel(), "set": [f"s{k}" for k in group], "age": age.ravel()}

    return independent(calls).labelled(draw, covariates=["set", "age"])


def small_centres(data, rng, centres=40):
    home = rng.choice(centres, PEOPLE, p=rng.dirichlet(np.full(centres, 2)))
    return independent(populations(rng, home, 100, 0.05)).labelled(
        lambda: {
            "y": logistic(rng, rng.normal(0, 1, centres)[home], 0.25),
            "centre": [f"c{k}" for k in home],
        },
        covariates=["centre"],
    )


def subtypes(data, rng):
    draw = Draw(data, rng, PEOPLE, BLOCKS, 2)

    def phenotypes():
        other = logistic(rng, np.log(2.5) * draw.calls[:, draw.variants].sum(1), 0.35)
        return {"y": ~other & (rng.random(PEOPLE) < 0.35), "other": other}

    return draw.cohort().labelled(phenotypes, causal=frozenset())


def chromosome_x(data, rng):
    draw, y = Draw(data, rng, PEOPLE, BLOCKS), labels(rng, PEOPLE, 150)
    male = rng.random(PEOPLE) < np.where(y, 0.8, 0.5)
    draw.drawn[:, 1, male] = draw.drawn[:, 0, male]
    names = [f"X:{5_000_000 + 1000 * j}" for j in range(10 * BLOCKS)]
    return replace(draw.cohort(y=y, SEX=2 - male), specs=["y"], names=names)


CONDITIONS: dict[str, Scenario] = {
    "one age typed ten times too large": partial(adjusted, draw=mistyped_age),
    "eight ages typed in months": partial(
        adjusted, draw=partial(mistyped_age, people=8, factor=12)
    ),
    "risk steps along a log-normal dose": partial(adjusted, draw=stepped_dose),
    "covariates with heavy tails": partial(adjusted, draw=heavy_tails),
    "15 covariates for 60 cases": partial(adjusted, draw=many_covariates),
    "a U-shaped confounder": curved_confounder,
    "60 matched 1:2 sets": partial(matched, sets=60, size=3),
    "200 matched 1:1 sets": partial(matched, sets=200, size=2),
    "100 matched 1:4 sets, rare variants": partial(matched, sets=100, size=5, rare=True),
    "40 small centres": small_centres,
    "subtypes that exclude each other": subtypes,
    "chrX, with more men among the cases": chromosome_x,
}
