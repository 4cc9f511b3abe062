"""Tests of a set of variants together, from their scores and the scores' covariance.

References:
    Wu et al. (2011). Rare-variant association testing for sequencing data with the sequence kernel
    association test. Am J Hum Genet 89.
    Kuonen (1999). Saddlepoint approximations for distributions of quadratic forms in normal
    variables. Biometrika 86.
    Zhao et al. (2020). UK Biobank whole-exome sequence binary phenome analysis with robust
    region-based rare-variant test. Am J Hum Genet 106.
    Liu and Xie (2020). Cauchy combination test. J Am Stat Assoc 115.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaincc, log_ndtr, logsumexp

# Rare alleles mostly do harm, and mostly in one direction; the weights follow that.
HARMFUL = 0.9
BURDEN = 0.85
HEAVY = 0.85


def log_p_variance_component(z: np.ndarray, plain: np.ndarray, covariance: np.ndarray) -> float:
    """SKAT, from each variant's accurate and plain scores and the weighted scores' covariance.

    As in robust SKAT, a variant whose tail is heavier than normal is given a larger variance. The
    whole of that correction makes small p-values up to four times too common with 20 cases, so
    only the power `HEAVY` of it is applied.
    """
    heavier = np.where(np.abs(plain) > 2, np.abs(plain) / np.abs(z).clip(min=1), 1).clip(1, 4)
    covariance = covariance * np.outer(heavier, heavier) ** HEAVY
    return log_mixture_tail(float(covariance.diagonal() @ z**2), np.linalg.eigvalsh(covariance))


def log_mixture_tail(statistic: float, scales: np.ndarray) -> float:
    """The log chance that a sum of χ² variables with these scales passes `statistic`.

    >>> round(math.exp(log_mixture_tail(18.307, np.ones(10))), 3)
    0.05
    """
    if statistic <= 0 or scales.max() <= 0:
        return 0.0
    q, scales = statistic / scales.max(), scales.clip(min=0) / scales.max()
    mean, variance = scales.sum(), 2 * scales @ scales
    if q < mean + 0.1 * variance**0.5:  # The saddlepoint is 0/0 at the mean.
        rate = mean / variance
        return math.log(gammaincc(mean * rate, q * rate))
    tilt = brentq(lambda t: (scales / (1 - t * scales)).sum() - q, 0, 1 - 0.5 / q, xtol=1e-14)
    root = math.sqrt(tilt * q + np.log1p(-tilt * scales).sum())
    wald = tilt * math.sqrt(np.square(scales / (1 - tilt * scales)).sum() / 2)
    return float(log_ndtr(-root - math.log(wald / root) / root))


def log_p_combined(z_burden: np.ndarray, log_p_spread: np.ndarray) -> np.ndarray:
    """Each set's p-value from its burden's score and its variance component, by Cauchy's method."""
    raised, lowered = log_ndtr(-z_burden), log_ndtr(z_burden)
    log_p_burden = np.minimum(raised - math.log(HARMFUL), lowered - math.log(1 - HARMFUL))
    log_p, weights = np.stack([log_p_burden, log_p_spread], -1), np.array([BURDEN, 1 - BURDEN])
    # A p-value of 1, which counts can give, would cancel the other test whatever it says.
    statistic = 1 / np.tan(np.pi * np.exp(log_p.clip(-30, -0.01))) @ weights
    far = -logsumexp(-log_p, axis=-1, b=weights)
    return np.where(far < -20, far, np.log(np.arctan2(1, statistic) / np.pi))
