"""The samples and batches that the network reconstructs badly."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import rankdata

FAR = 3.5  # robust standard deviations of the error's cube root
FEWEST, LEVEL = 5, 0.001  # people in a batch, and the chance of naming any batch wrongly


def poor_samples(errors: np.ndarray) -> np.ndarray:
    """Whose mean reconstruction error is far above the rest.

    >>> poor_samples(np.r_[np.linspace(0.2, 0.3, 50), 2]).nonzero()[0].tolist()
    [50]
    >>> poor_samples(0.003 + 0.01 * np.repeat([0, 1, 2, 3], [60, 27, 10, 3])).any().item()
    False
    """
    # Errors behave as counts of odd calls: many people have none, so only the top shows the spread.
    roots = np.cbrt(errors)
    middle, upper = np.nanquantile(roots, ndtr([0, 1]))
    return roots > middle + FAR * max(upper - middle, 0.02 * middle)


def poor_batches(errors: np.ndarray, factors: pd.DataFrame) -> np.ndarray:
    """For each person, the covariates at whose level errors are raised, by a rank-sum test."""
    ranks = rankdata(np.nan_to_num(errors, nan=np.nanmedian(errors))) / len(errors)
    named = np.full(len(errors), "", dtype=object)
    for name, levels in factors.items():
        groups = pd.Series(ranks - ranks.mean()).groupby(levels.to_numpy())
        size = groups.transform("size")
        z = groups.transform("sum") / np.sqrt((size * (1 - size / len(ranks))).clip(lower=1) / 12)
        raised = (size >= FEWEST) & (ndtr(-z) * factors.nunique().sum() < LEVEL)
        named[raised] += np.where(named[raised] == "", name, f";{name}").astype(object)
    return named


def with_poor_fits(samples: pd.DataFrame, factors: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """`samples.tsv` with the columns `poor_fit` and `poor_batch`. `notes` gets their counts."""
    errors = samples["anomaly_score"].to_numpy(float)
    poor, batches = poor_samples(errors), poor_batches(errors, factors)
    if poor.any():
        notes.append(
            f"{poor.sum():,} sample(s) are reconstructed far worse than the rest, as poor DNA, "
            "contamination or another ancestry would be: see poor_fit in samples.tsv."
        )
    if names := sorted({name for each in batches for name in each.split(";")} - {""}):
        notes.append(
            f"{(batches != '').sum():,} people are in a level of {', '.join(names)} that is "
            "reconstructed worse than the others: see poor_batch in samples.tsv."
        )
    return samples.assign(poor_fit=poor, poor_batch=batches)
