"""How often `rank` claims a signal, or selects a gene, when the labels have none.

Each run is a fresh cohort of about 80 samples and 500 genes that share five factors.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

import lightning_radfs as radfs

FIRST_SEED = 2000  # The method was developed on lower seeds.
SAMPLES, GENES = 80, 500

# The features, the sample sheet with its `case` column, and the covariates among its columns.
NullStudy = tuple[np.ndarray, dict[str, Any], list[str]]
CONDITIONS: dict[str, Callable[[Generator], NullStudy]] = {}


def condition(make: Callable[[Generator], NullStudy]) -> Callable[[Generator], NullStudy]:
    CONDITIONS[make.__name__] = make
    return make


def genes(random: Generator, count: int = SAMPLES) -> np.ndarray:
    shared = random.normal(size=(count, 5)) @ random.normal(0, 0.4, (5, GENES))
    return (shared + random.normal(size=(count, GENES))) * random.lognormal(-0.7, 0.3, GENES)


def labels(random: Generator, cases: int = SAMPLES // 2, count: int = SAMPLES) -> np.ndarray:
    return random.permutation(count) < cases


def reads(random: Generator, depth: np.ndarray, level: float = 2.0) -> np.ndarray:
    return random.poisson(np.exp(genes(random) + random.normal(level, 2, GENES)) * depth[:, None])


def batch_of(random: Generator, case: np.ndarray) -> np.ndarray:
    """It holds 80% of the cases and 20% of the controls."""
    return random.random(len(case)) < np.where(case, 0.8, 0.2)


def repeated(random: Generator, patient: np.ndarray) -> np.ndarray:
    return genes(random, patient.max() + 1)[patient] + 0.7 * genes(random, len(patient))


@condition
def plain(random: Generator) -> NullStudy:
    return genes(random), {"case": labels(random)}, []


@condition
def declared_batch(random: Generator) -> NullStudy:
    case = labels(random)
    batch = batch_of(random, case)
    values = genes(random) + np.outer(batch, random.normal(0, 0.7, GENES))
    return values, {"case": case, "batch": np.where(batch, "a", "b")}, ["batch"]


@condition
def noisier_batch(random: Generator) -> NullStudy:
    """One batch is 1.5 times noisier and half cases; the other has one case in ten."""
    batch = labels(random, 30)
    case = np.where(batch, batch.cumsum() % 2 == 0, (~batch).cumsum() % 10 == 0)
    values = (genes(random) + np.outer(batch, random.normal(0, 0.5, GENES))) * (1 + batch / 2)[
        :, None
    ]
    return values, {"case": case, "batch": np.where(batch, "a", "b")}, ["batch"]


@condition
def deeper_cases(random: Generator) -> NullStudy:
    case = labels(random)
    return reads(random, (1 + 3 * case) * random.lognormal(0, 0.3, SAMPLES)), {"case": case}, []


@condition
def undeclared_patients(random: Generator) -> NullStudy:
    patient = np.arange(90) // 3
    return repeated(random, patient), {"case": labels(random, 15, 30)[patient]}, []


@condition
def cases_sampled_more(random: Generator) -> NullStudy:
    """Ten cases give four samples each, and 40 controls one."""
    patient = np.r_[np.arange(40) // 4, np.arange(10, 50)]
    return repeated(random, patient), {"case": patient < 10, "patient": patient}, []


@condition
def undeclared_pairs(random: Generator) -> NullStudy:
    return repeated(random, np.arange(SAMPLES) // 2), {"case": np.arange(SAMPLES) % 2 == 0}, []


@condition
def matched_sets(random: Generator) -> NullStudy:
    member = np.arange(SAMPLES) // 4
    sheet = {"case": np.arange(SAMPLES) % 4 == 0, "set": [f"s{number}" for number in member]}
    return repeated(random, member), sheet, ["set"]


@condition
def few_cases_skewed_genes(random: Generator) -> NullStudy:
    return np.exp(1.5 * genes(random)), {"case": labels(random, 8)}, []


@condition
def few_cases_sparse_counts(random: Generator) -> NullStudy:
    case = labels(random, 10)
    return (
        reads(random, (1 - 0.7 * case) * random.lognormal(0, 0.5, SAMPLES), 0),
        {"case": case},
        [],
    )


@condition
def noisier_cases(random: Generator) -> NullStudy:
    """Fifteen cases are 1.5 times noisier, for no declared reason."""
    case = labels(random, 15)
    return genes(random) * (1 + case / 2)[:, None], {"case": case}, []


@condition
def age_with_a_typo(random: Generator) -> NullStudy:
    """Age moves the risk and the genes, and one age is typed ten times too large."""
    age = random.normal(size=SAMPLES)
    values = genes(random) + np.outer(age, random.normal(0, 0.2, GENES))
    typed = (60 + 10 * age) * np.where(np.arange(SAMPLES) == 0, 10, 1)
    return values, {"case": random.random(SAMPLES) < expit(age), "age": typed}, ["age"]


@condition
def missing_in_controls(random: Generator) -> NullStudy:
    case, values = labels(random, 20), genes(random)
    values[(random.random(values.shape) < 0.5) & ~case[:, None] & (np.arange(GENES) < 250)] = np.nan
    return values, {"case": case}, []


@condition
def twelve_samples(random: Generator) -> NullStudy:
    return genes(random, 12), {"case": labels(random, 6, 12)}, []


@condition
def mostly_unlabelled(random: Generator) -> NullStudy:
    """Twenty samples have a label; the other 60 are noisier and have none."""
    case = np.r_[labels(random, 10, 20), np.full(60, np.nan)]
    return genes(random) * (1 + np.isnan(case) / 2)[:, None], {"case": case}, []


def null_run(name: str, seed: int) -> pd.Series:
    """The summary of one fresh cohort of a condition."""
    values, sheet, covariates = CONDITIONS[name](np.random.default_rng([seed, *name.encode()]))
    ids = [f"S{number}" for number in range(len(values))]
    table, sheet = pd.DataFrame(values, ids).add_prefix("G"), pd.DataFrame(sheet, ids)
    results = radfs.rank(table, sheet, "case", covariates=covariates, seed=seed, half_samples=2)
    return results.ranking.summary.iloc[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conditions", nargs="*", default=list(CONDITIONS))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    print(f"{'condition':26}{'runs':>6}{'signal':>8}{'any gene':>10}{'mean AUC':>10}")
    seeds, every = range(options.first_seed, options.first_seed + options.runs), []
    for name in [*options.conditions, "all"]:
        runs = (
            pd.concat(every) if name == "all" else pd.DataFrame([null_run(name, s) for s in seeds])
        )
        every.append(runs)
        signals, selections = runs.signal.sum(), (runs.n_selected > 0).sum()
        print(
            f"{name:26}{len(runs):6}{signals:8}{selections:10}{runs.auc.mean():10.2f}", flush=True
        )


if __name__ == "__main__":
    main()
