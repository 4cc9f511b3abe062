"""A fitted risk score, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from lightning_radfs.stats.itemsets import Itemset, carriage, genotype_shares

# For each kind of endpoint, the column that a score fills, and how its sum becomes that.
OUTPUTS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "binary": ("risk", expit),
    "graded": ("risk", expit),
    "continuous": ("predicted", np.asarray),
    "time": ("risk", lambda log_hazard: -np.expm1(-np.exp(log_hazard))),
}


def fill_missing(shares: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Give each missing call the genotype frequencies of its variant."""
    return np.where(np.isnan(shares), frequencies, shares)


@dataclass(frozen=True)
class RiskModel:
    """Log odds = intercept + covariates + a weight for each allele + a weight for each itemset.

    Attributes:
        frequencies: Training genotype frequencies `[variants, categories]`, for missing calls.
        allele_weights: The log odds ratio for each copy of each variant's effect allele.
        itemsets: Their items name variants by position in `frequencies`.
    """

    intercept: float
    covariate_weights: np.ndarray
    frequencies: np.ndarray
    allele_weights: np.ndarray
    itemsets: list[Itemset]
    itemset_weights: np.ndarray

    def genetic(self, dosages: np.ndarray) -> np.ndarray:
        """The genetic part of the log odds, from `[people, variants]` dosages."""
        categories = self.frequencies.shape[1]
        shares = fill_missing(genotype_shares(dosages, categories), self.frequencies)
        additive = shares @ np.arange(categories) @ self.allele_weights
        return additive + carriage(shares, self.itemsets) @ self.itemset_weights

    def log_odds(self, dosages: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        """The log odds, at the training cohort's share of cases, or the sum for `OUTPUTS`."""
        return self.intercept + covariates @ self.covariate_weights + self.genetic(dosages)


def list_terms(
    model: RiskModel, variants: Sequence[str], covariates: Sequence[str]
) -> pd.DataFrame:
    """The model in words, largest weight first in each kind. Columns: `kind`, `term`, `weight`."""
    categories = model.frequencies.shape[1]
    itemsets = [
        " and ".join(f"{variants[v]} {_condition(group, categories)}" for v, group in itemset)
        for itemset in model.itemsets
    ]
    kinds = {
        "itemset": (itemsets, model.itemset_weights),
        "allele": (variants, model.allele_weights),
        "covariate": (covariates, model.covariate_weights),
    }
    rows = [
        (kind, names[i], weights[i])
        for kind, (names, weights) in kinds.items()
        for i in np.argsort(-np.abs(weights), kind="stable")
        if weights[i]
    ]
    return pd.DataFrame(rows, columns=["kind", "term", "weight"])


def _condition(genotypes: tuple[int, ...], categories: int) -> str:
    low, high = genotypes[0], genotypes[-1]
    if low == high:
        return f"= {low}"
    if high - low >= len(genotypes):
        return f"≠ {min(set(range(categories)) - set(genotypes))}"
    return f"≤ {high}" if low == 0 else f"≥ {low}"
