"""From one p-value a variant to an error rate for the whole panel."""

import numpy as np


def step_down(p: np.ndarray, effective: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values, with no variant paying for more than its `effective` tests.

    Controls the family-wise error under any dependence, if `effective` does at the first step.

    >>> step_down(np.array([0.01, 0.02, 0.3]), np.array([2.0, 3, 3])).tolist()
    [0.02, 0.04, 0.3]
    """
    order = np.argsort(p * effective, kind="stable")
    remaining = np.arange(len(p), 0, -1)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.minimum(effective[order], remaining))
    return adjusted.clip(max=1)


def step_up(expected: np.ndarray, counted: slice | list[int]) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values, where only some tests count as discoveries.

    `expected` is each p-value times the number of tests. Counting one variant of each locus
    controls the share of false loci (Brzyski et al. 2017, Genetics 205).

    >>> step_up(np.array([0.001, 0.002, 0.08, 3.0]), [0, 2]).tolist()
    [0.001, 0.002, 0.04, 1.0]
    """
    ordered = np.sort(expected[counted])
    rates = np.append(ordered / np.arange(1, len(ordered) + 1), 1)
    reached = np.searchsorted(ordered, expected, side="right")
    later = np.minimum.accumulate(rates[::-1])[::-1][reached]
    return np.minimum(expected / reached.clip(min=1), later)
