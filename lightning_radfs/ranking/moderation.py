"""Variances that borrow strength from all features, as in limma.

References:
    Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential
    expression in microarray experiments. Stat Appl Genet Mol Biol 3, article 3.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma


def moderate(variance: np.ndarray, df: float) -> tuple[np.ndarray, float]:
    """Posterior variances and their degrees of freedom, under a scaled inverse chi-square prior.

    The prior matches the mean and variance of the logarithms. Zero variances play no part.
    """
    logs = np.log(variance[variance > 0])
    if len(logs) < 3:
        return variance, df
    excess = logs.var(ddof=1) - polygamma(1, df / 2)
    half = brentq(lambda half: polygamma(1, half) - max(excess, 1e-6), 1e-6, 1e7)
    prior = np.exp(logs.mean() - digamma(df / 2) + np.log(df / 2) + digamma(half) - np.log(half))
    return (df * variance + 2 * half * prior) / (df + 2 * half), min(df + 2 * half, df * len(logs))
