"""Small whole runs whose tables are kept beside this file.

After a deliberate change to a method, write them again: python -m tests.frozen.runs [NAME ...]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import lightning_radfs as radfs

FOLDER = Path(__file__).parent


def in_ld(rng, people, variants):
    """Calls in blocks of five correlated variants."""
    draws = rng.random((2, people, variants))
    copied = rng.random(draws.shape) < 0.8
    draws = np.where(copied, draws[:, :, ::5].repeat(5, axis=2), draws)
    return pd.DataFrame((draws < 0.4).sum(0).astype(float)).add_prefix("v")


def patterns():
    cohort = radfs.simulate(300, 30, 70, (2,), 0.5, 4, 0.8)
    results = radfs.select(cohort.dosages, cohort.phenotypes, epochs=3, risk={})
    return {
        "selection": results.table,
        "interactions": results.selection.interactions,
        "risk": results.risk.terms,
    }


def covariates():
    rng = np.random.default_rng(1)
    calls = in_ld(rng, 500, 40)
    dose, centre = rng.normal(60, 5, 500), rng.choice(["a", "b", "c"], 500)
    logit = calls.v2 + 2 * ((calls.v12 + calls.v22) % 2) + 0.1 * (dose - 60) + (centre == "a") - 3.5
    table = pd.DataFrame({"y": (rng.random(500) < expit(logit)) * 1, "dose": dose, "site": centre})
    calls = calls.mask(rng.random(calls.shape) < 0.02)
    results = radfs.select(calls, table, ["y"], ["dose", "site"], epochs=3, risk={})
    return {
        "selection": results.table,
        "interactions": results.selection.interactions,
        "risk": results.risk.terms,
    }


def ancestry():
    rng = np.random.default_rng(2)
    home = rng.integers(2, size=300)
    frequency = rng.uniform(0.25, 0.5, 400) + rng.normal(0, 0.07, (2, 400))
    calls = pd.DataFrame(rng.binomial(2, frequency[home])).add_prefix("v")
    y = pd.Series((rng.random(300) < expit(2 * home + 1.6 * calls.v0 - 3.5)) * 1, name="y")
    return {"selection": radfs.select(calls, y, epochs=2).table.head(30)}


def published():
    cohort = radfs.simulate(200, 20, 50, (1,), 0.5, 4, 0.8)
    model = radfs.DenoisingSparseAE(learners=3)
    results = radfs.select(cohort.dosages, cohort.phenotypes, epochs=3, model=model, method="ks")
    return {"selection": results.table}


def genes():
    rng = np.random.default_rng(3)
    y = pd.Series((np.arange(80) < 30) * 1, name="y")
    values = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 60)) + rng.normal(size=(80, 60))
    values[:30, :6] += 1.5
    results = radfs.rank(pd.DataFrame(values).add_prefix("g"), y, epochs=3)
    return {"ranking": results.table, "summary": results.ranking.summary}


RUNS = {run.__name__: run for run in (patterns, covariates, ancestry, published, genes)}

if __name__ == "__main__":
    for name in sys.argv[1:] or RUNS:
        for part, table in RUNS[name]().items():
            table.to_csv(FOLDER / f"{name}_{part}.tsv", sep="\t", index=False, float_format="%.6g")
