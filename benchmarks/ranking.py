"""Planted genes found by `rank`, by its parts and by its peers; counts; repeatability."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import lightning_radfs as radfs
from benchmarks.ranking_published import published
from benchmarks.ranking_scenarios import PEERS, PLANTED, SCENARIOS, Problem, cohort, order_by, plant
from lightning_radfs.ranking.blocks import LabelBlocks
from lightning_radfs.ranking.options import Sampling
from lightning_radfs.ranking.ranker import Ranker
from lightning_radfs.ranking.samples import Samples

FIRST_SEED = 2000  # The method was developed on lower seeds.


def ranked(problem: Problem, **options):
    """The result of `rank`, with as little time spent on stability as it allows."""
    options |= {"group": problem.patients, "covariates": problem.batch, "half_samples": 2}
    return radfs.rank(problem.genes, problem.labels, **options).ranking


def ours(problem: Problem, **options) -> list[str]:
    return list(ranked(problem, **options).table.feature)


def without_vae(problem: Problem) -> list[str]:
    """The same seeds and regression on the real samples: no draws, and one noise for all genes."""
    values, labels = map(torch.tensor, problem.labelled())
    patient = pd.factorize(problem.patients[problem.labels.notna()])[0]
    blocks = LabelBlocks(labels.numpy() == 1, patient, 0 * patient)
    samples = Samples(values, values, values[:, :1], values[:, :0], blocks)
    width, generator = values.shape[1], torch.Generator()
    ranker = Ranker(
        samples,
        lambda z: z.new_zeros(len(z), width),
        torch.full([width], 0.5),
        Sampling(),
        generator,
    )
    weights = ranker.fit(samples).weights
    return list(problem.genes.columns[weights.abs().argsort(descending=True)])


METHODS = {
    "default": ours,
    **{name: partial(order_by, peer) for name, peer in PEERS.items()},
    "without the VAE": without_vae,
    "without extremes": partial(ours, seeds=1.0),
    "untrained (PCA)": partial(ours, epochs=0),
}
SLOW_METHODS = {
    "default": ours,
    "layers 128-32": lambda problem: ours(problem, model=radfs.VAE([128, 32]), epochs=50),
    "published": partial(order_by, published),
}


def recovery(real: Problem, repeats: int, methods: dict) -> pd.DataFrame:
    """The share of the planted genes in the top 40."""
    rows = []
    for scenario in SCENARIOS:
        for seed in range(FIRST_SEED, FIRST_SEED + repeats):
            problem = plant(real, scenario, seed)
            for name, method in methods.items():
                found = problem.planted & set(method(problem)[:PLANTED])
                rows.append((name, scenario, len(found) / PLANTED))
    table = pd.DataFrame(rows, columns=["method", "scenario", "found"])
    return table.pivot_table("found", "method", "scenario", sort=False)


def counts(real: Problem, repeats: int) -> pd.DataFrame:
    """The share of the planted genes in the top 40, when expression is read as sparse counts."""
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + repeats):
        for scenario in ("independent", "few labels"):
            problem, random = plant(real, scenario, seed), np.random.default_rng(seed)
            rates = 2 ** (
                problem.genes - problem.genes.mean() + random.normal(3, 2, problem.genes.shape[1])
            )
            rates = rates.fillna(0).mul(random.lognormal(0, 0.5, len(rates)), axis=0)
            problem = replace(problem, genes=rates.apply(random.poisson))
            for likelihood in ("gaussian", "negative_binomial"):
                top = ours(problem, model=radfs.VAE(likelihood=likelihood))[:PLANTED]
                rows.append((likelihood, scenario, len(problem.planted & set(top)) / PLANTED))
    table = pd.DataFrame(rows, columns=["likelihood", "scenario", "found"])
    return table.pivot_table("found", "likelihood", "scenario", sort=False)


def repeatability(real: Problem) -> pd.Series:
    """The fewest of the top 100 that seed 0 shares with seeds 1 to 3."""
    shared = {}
    for name, problem in {
        "tumour": real,
        "planted": plant(real, "independent", FIRST_SEED),
    }.items():
        first, *others = (set(ours(problem, seed=seed)[:100]) for seed in range(4))
        shared[name] = min(len(first & other) for other in others)
    return pd.Series(shared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cohort", default="BRCA")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--only", choices=["recovery", "slow", "counts", "repeatability"])
    options = parser.parse_args()
    real, repeats = cohort(options.data, options.cohort), options.repeats
    parts = {
        "recovery": lambda: recovery(real, repeats, METHODS),
        "slow": lambda: recovery(real, max(repeats // 3, 1), SLOW_METHODS),
        "counts": lambda: counts(real, max(repeats // 2, 1)),
        "repeatability": lambda: repeatability(real),
    }
    for name in [options.only] if options.only else parts:
        print(f"\n{name}\n{parts[name]().round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
