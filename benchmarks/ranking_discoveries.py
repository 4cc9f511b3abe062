"""Planted genes selected at a 5% false discovery rate: by `rank`, a t-test, and limma with SVA.

The last needs R (Debian: r-bioc-limma and r-bioc-sva).
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.ranking import FIRST_SEED, ranked
from benchmarks.ranking_scenarios import COHORTS, MORE_SCENARIOS, SCENARIOS, Problem, cohort, plant

LEVEL = 0.05


def ours(problem: Problem) -> pd.Series:
    return ranked(problem).table.set_index("feature").q_value


def _complete(problem: Problem) -> pd.DataFrame:
    """The labelled samples: `case`, `batch`, then the genes that vary."""
    genes = problem.genes[problem.labels.notna()]
    genes = genes.loc[:, genes.std() > 1e-6].fillna(genes.mean())
    batch = 0 if problem.batch is None else problem.batch.astype(int)
    return pd.DataFrame({"case": problem.labels, "batch": batch}).join(genes, how="inner")


def t_test(problem: Problem) -> pd.Series:
    """Of the labels' term in a regression that holds any declared batch."""
    table = _complete(problem)
    table -= table.groupby("batch").transform("mean").reindex(columns=table.columns, fill_value=0)
    r, df = table.iloc[:, 2:].corrwith(table.case), len(table) - table.batch.nunique() - 1
    p = 2 * stats.t.sf(r.abs() * np.sqrt(df / (1 - r**2)), df)
    return pd.Series(stats.false_discovery_control(p), r.index)


def limma_sva(problems: list[Problem]) -> list[pd.Series]:
    tables, script = map(_complete, problems), Path(__file__).with_name("ranking_limma_sva.R")
    with tempfile.TemporaryDirectory() as folder:
        genes = {}
        for number, table in enumerate(tables):
            table.to_csv(path := f"{folder}/{number}.csv", index=False, float_format="%.4f")
            genes[path] = table.columns[2:]
        subprocess.run(["Rscript", script, *genes], check=True)
        return [pd.Series(np.loadtxt(f"{path}.q"), names) for path, names in genes.items()]


METHODS = {"rank": partial(map, ours), "t-test": partial(map, t_test), "limma+SVA": limma_sva}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cohorts", nargs="+", default=COHORTS)
    parser.add_argument("--scenarios", nargs="+", default=SCENARIOS + MORE_SCENARIOS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options, problems, rows = parser.parse_args(), [], []
    for seed, name in enumerate(list(options.cohorts) * options.repeats, options.first_seed):
        real = cohort(options.data, name)
        for scenario in options.scenarios:
            # Shifts grow as cohorts shrink, so that each is about as hard as the largest.
            scale = 1 if scenario == "few labels" else (226 / len(real.genes)) ** 0.5
            problems.append((scenario, plant(real, scenario, seed, scale)))
    for method in options.methods:
        found = METHODS[method]([problem for _, problem in problems])
        for (scenario, problem), q in zip(problems, found, strict=True):
            true = q.index[q <= LEVEL].isin(problem.planted)
            false = (~true).sum() / max(len(true), 1)
            rows.append((scenario, method, true.sum() / len(problem.planted), false))
    table = pd.DataFrame(rows, columns=["scenario", "method", "found", "false"])
    means = table.pivot_table(["found", "false"], "scenario", "method", sort=False)
    means.loc["mean"] = means.mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    main()
