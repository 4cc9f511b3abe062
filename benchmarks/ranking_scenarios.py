"""Shifts planted in real expression under random labels, and the peers that look for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

COHORTS = ("BRCA", "COAD", "HNSC", "KIRC", "LIHC", "LUAD", "PRAD", "STAD")
PLANTED = 40
SCENARIOS = ("independent", "real modules", "new modules", "a third", "wrong labels", "few labels")
MORE_SCENARIOS = (
    "by patient",
    "600 genes",
    "declared batch",
    "hidden batch",
    "narrow hidden batch",
)


@dataclass(frozen=True)
class Problem:
    """Samples by genes, their labels (NaN for none) and patients, and any planted genes."""

    genes: pd.DataFrame
    labels: pd.Series
    patients: pd.Series
    planted: frozenset[str] = frozenset()
    batch: pd.Series | None = None

    def take(self, rows: np.ndarray) -> "Problem":
        return Problem(self.genes[rows], self.labels[rows], self.patients[rows], self.planted)

    def labelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The labelled samples, standardised and complete, and their labels."""
        known = self.take(self.labels.notna().to_numpy())
        genes = (known.genes - known.genes.mean()) / known.genes.std()
        return genes.fillna(0).to_numpy(np.float32), known.labels.to_numpy(int)


@cache
def cohort(data: Path, name: str) -> Problem:
    """A TCGA cohort, with tumours as cases."""
    table = pd.read_csv(data / "tcga" / f"{name}.csv.gz", index_col="sample")
    return Problem(table.drop(columns=["patient", "tumour"]), table.tumour, table.patient)


def plant(real: Problem, scenario: str, seed: int, scale: float = 1.0) -> Problem:
    """Give random labels, and shift genes in the cases by `scale` times the scenario's size."""
    random = np.random.default_rng([seed, (SCENARIOS + MORE_SCENARIOS).index(scenario)])
    values = ((real.genes - real.genes.mean()) / real.genes.std()).fillna(0).to_numpy()
    count, width = values.shape
    labels = (random.permutation(count) % 2).astype(float)
    genes, signs = random.choice(width, PLANTED, replace=False), random.choice([-1, 1], PLANTED)
    carriers, usual, batch = labels, 0.5, None
    if scenario == "real modules":
        first, second = (np.argsort(-values.T @ values[:, hub]) for hub in genes[:2])
        genes = np.r_[first[:20], second[~np.isin(second, first[:20])][:20]]
        signs = np.repeat(signs[:2], 20)
    elif scenario == "new modules":
        factors = np.repeat(random.normal(size=(count, 2)), 20, axis=1)
        values[:, genes] = (values[:, genes] + factors * signs) / 2**0.5
    elif scenario == "a third":
        carriers, usual = labels * (random.random(count) < 1 / 3), 1.0
    elif scenario == "wrong labels":
        labels, usual = np.where(random.random(count) < 0.2, 1 - labels, labels), 0.6
    elif scenario == "few labels":
        order = random.permutation(count)
        chosen = order[~real.patients.iloc[order].duplicated()][:40]
        labels = np.full(count, np.nan)
        labels[chosen] = np.arange(len(chosen)) % 2
        carriers, usual = np.nan_to_num(labels), 0.8
    elif scenario == "by patient":
        patient = pd.factorize(real.patients)[0]
        carriers = labels = (random.permutation(patient.max() + 1) % 2)[patient].astype(float)
    elif scenario == "600 genes":
        genes, signs, usual = random.choice(width, 600, replace=False), np.ones(600), 0.35
    elif scenario.endswith("batch"):
        batch = random.random(count) < np.where(labels == 1, 0.75, 0.25)
        moved = random.random(width) < (0.1 if scenario.startswith("narrow") else 1)
        values += np.outer(batch, random.normal(0, 0.5, width) * moved)
    values[:, genes] += usual * scale * carriers[:, None] * signs
    return Problem(
        real.genes.mean() + real.genes.std() * pd.DataFrame(values, *real.genes.axes),
        pd.Series(labels, real.genes.index),
        real.patients,
        frozenset(real.genes.columns[genes]),
        pd.Series(batch, real.genes.index, name="batch") if scenario == "declared batch" else None,
    )


def t_test(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from scipy.stats import ttest_ind

    return ttest_ind(values[labels == 1], values[labels == 0]).statistic


def ridge(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The penalty is chosen by leave-one-out error."""
    from sklearn.linear_model import RidgeCV

    return RidgeCV(np.logspace(2, 6, 9)).fit(values.astype(float), labels).coef_


def lasso(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The largest size that a weight reaches in the first 100 steps of the path."""
    from sklearn.linear_model import lars_path

    path = lars_path(values.astype(float), labels - labels.mean(), method="lasso", max_iter=100)
    return np.abs(path[2]).max(1)


def forest(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(500, random_state=0).fit(values, labels).feature_importances_


PEERS = {"t-test": t_test, "ridge": ridge, "lasso": lasso, "random forest": forest}


def order_by(weigh: Callable[..., np.ndarray], problem: Problem) -> list[str]:
    """The genes, best first, by a peer's weights on the labelled samples."""
    return list(problem.genes.columns[np.argsort(-np.abs(weigh(*problem.labelled())))])
