"""Simulated cohorts for the risk score: genotypes, outcome and each person's true risk."""

from functools import partial

import numpy as np

VARIANTS = 15


def genotypes(rng, people, uniform=False, variants=VARIANTS):
    if uniform:
        return rng.integers(3, size=(people, variants)).astype(float)
    return rng.binomial(2, rng.uniform(0.2, 0.5, variants), (people, variants)).astype(float)


def rules(rng, people, uniform=False, carriers=False):
    """A case meets any of two three-variant and two four-variant rules; 1% of labels are wrong."""
    calls = genotypes(rng, people, uniform)
    met = np.zeros(people, dtype=bool)
    for length in 3, 3, 4, 4:
        # Copying a random person's genotypes gives rules that occur.
        model = calls[rng.integers(people)]
        same = (calls > 0) == (model > 0) if carriers else calls == model
        met |= same[:, rng.choice(VARIANTS, length, replace=False)].all(axis=1)
    return calls, np.where(met, 0.99, 0.01)


def additive(rng, people, sd=0.4, causal=VARIANTS, intercept=-1.5):
    calls = genotypes(rng, people)
    effects = rng.normal(0, sd, VARIANTS) * (np.arange(VARIANTS) < causal)
    return calls, 1 / (1 + np.exp(-intercept - (calls - calls.mean(axis=0)) @ effects))


def mixed(rng, people):
    """Additive effects, and an odds ratio of 12 for carriers of all of three variants."""
    calls, risk = additive(rng, people, sd=0.3, intercept=-2.2)
    odds = risk / (1 - risk) * 12.0 ** (calls[:, :3] > 0).all(axis=1)
    return calls, odds / (1 + odds)


def parity(rng, people):
    """Pure three-way epistasis: no variant or pair has an effect of its own."""
    calls = rng.binomial(2, 0.5, (people, VARIANTS)).astype(float)
    return calls, np.where(calls[:, :3].sum(axis=1) % 2, 0.4, 0.05)


SCENARIOS = {
    "genotype rules": rules,
    "genotype rules, three equally common genotypes": partial(rules, uniform=True),
    "carrier rules": partial(rules, carriers=True),
    "additive, 15 effects": additive,
    "additive, 3 effects": partial(additive, sd=0.7, causal=3),
    "additive, weak, 7% cases": partial(additive, sd=0.2, intercept=-2.7),
    "additive plus one rule": mixed,
    "three-way parity": parity,
}


def cohort(scenario, seed, people):
    rng = np.random.default_rng(seed)
    calls, risk = SCENARIOS[scenario](rng, people)
    return calls, (rng.random(people) < risk).astype(int), risk
