"""Small strata, such as matched sets, within which people are compared."""

import numpy as np
import pandas as pd
from torch import Tensor

LARGEST = 32


def split_strata(codes: np.ndarray) -> np.ndarray:
    """Codes from 0, with any stratum past `LARGEST` people dealt into equal parts.

    Comparing within the parts is as valid, and loses about one person's information in each.

    >>> np.bincount(split_strata(np.repeat([7, 3], [2, 40]))).tolist()
    [2, 20, 20]
    """
    groups = pd.Series(codes).groupby(codes)
    part = groups.cumcount() % -(-groups.transform("size") // LARGEST)
    return pd.factorize(codes * (part.max() + 1) + part.to_numpy())[0]


def stratum_sums(rows: Tensor, strata: Tensor) -> Tensor:
    """For each person in `[rows, people]`, the sum over their stratum."""
    sums = rows.new_zeros(int(strata.max()) + 1, len(rows)).index_add_(0, strata, rows.T)
    return sums.index_select(0, strata).T


def within_strata(rows: Tensor, weight: Tensor, strata: Tensor) -> Tensor:
    """Rows less their weighted mean in each stratum. `weight` is `[rows or 1, people]`."""
    total = stratum_sums(weight, strata).clamp(min=1e-12)
    return rows - stratum_sums(rows * weight, strata) / total
