"""Whether estimates from separate groups of people differ.

References:
    Higgins and Thompson (2002). Quantifying heterogeneity in a meta-analysis. Stat Med 21.
"""

import numpy as np
from scipy.special import chdtrc


def cochran(effects: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """The p-value of Cochran's Q, and I², from the groups that have an estimate.

    >>> [round(x, 3) for x in cochran(np.array([0.0, 1.0, np.nan]), np.full(3, 0.25))]
    [0.005, 0.875]
    """
    usable = np.isfinite(effects) & (errors > 0)
    if (freedom := int(usable.sum()) - 1) < 1:
        return np.nan, np.nan
    effects, weights = effects[usable], errors[usable] ** -2.0
    q = float(weights @ (effects - np.average(effects, weights=weights)) ** 2)
    return float(chdtrc(freedom, q)), 1 - freedom / max(q, freedom)
