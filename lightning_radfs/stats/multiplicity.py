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
