"""Do the top 20 genes of a tumour/normal ranking separate survival (Wenric and Shemirani 2018)?

Each patient gets a risk from a ridge Cox model of those genes in the tumour, fitted to other
patients. The table gives the log-rank p-value of the riskier half against the other.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import CensoredData, logrank

from benchmarks.ranking import ours
from benchmarks.ranking_scenarios import COHORTS, PEERS, cohort, order_by

TOP, FOLDS, PENALTY = 20, 10, 10.0


def cox(values: np.ndarray, time: np.ndarray, died: np.ndarray) -> np.ndarray:
    """Ridge Cox weights, with Breslow's rule for ties."""
    at_risk = time[None] >= time[died, None]

    def loss(weights: np.ndarray) -> float:
        risk = values @ weights
        likelihood = risk[died].sum() - np.log(at_risk @ np.exp(risk)).sum()
        return PENALTY * weights @ weights / 2 - likelihood

    return minimize(loss, np.zeros(values.shape[1]), method="L-BFGS-B").x


def separation(genes: pd.DataFrame, time: np.ndarray, died: np.ndarray) -> float:
    """One-sided: the half with the higher held-out risk must die sooner."""
    values = ((genes - genes.mean()) / genes.std()).fillna(0).to_numpy()
    folds = np.random.default_rng(0).permutation(len(values)) % FOLDS
    high = np.zeros(len(values), dtype=bool)
    for fold in range(FOLDS):
        train = folds != fold
        risk = values @ cox(values[train], time[train], died[train])
        high[~train] = risk[~train] > np.median(risk[train])
    halves = (CensoredData.right_censored(time[half], ~died[half]) for half in (high, ~high))
    return float(logrank(*halves, alternative="greater").pvalue)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    survival = pd.read_csv(data / "tcga" / "survival.csv", index_col="patient")
    methods = {"default": ours} | {name: partial(order_by, peer) for name, peer in PEERS.items()}
    rows = {}
    for name in COHORTS:
        problem = cohort(data, name)
        fate = survival.reindex(problem.patients)[["OS.time", "OS"]].to_numpy()
        used = (problem.labels == 1).to_numpy() & ~np.isnan(fate).any(axis=1)
        time, died = fate[used, 0], fate[used, 1] == 1
        rows[name] = {"patients": len(time), "deaths": died.sum()}
        for method, order in methods.items() if died.sum() >= 5 else ():
            rows[name][method] = separation(problem.genes[order(problem)[:TOP]][used], time, died)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
