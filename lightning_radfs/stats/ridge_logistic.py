"""Logistic regression under a normal prior, and the evidence that compares such models."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Posterior:
    """The mode of the posterior, and Laplace's approximation of the log marginal likelihood."""

    weights: np.ndarray
    log_odds: np.ndarray
    evidence: float


def ridge_logistic(
    design: np.ndarray,
    case: np.ndarray,
    prior_sd: np.ndarray,
    start: np.ndarray | None = None,
    *,
    worth: float = 1,
) -> Posterior:
    """Fit `case` on the columns of `design`, each weight being normal with its `prior_sd`.

    The prior keeps weights finite when a column is seen only in cases, or repeats another. Each
    person counts as `worth` people, which suits fractions that vary less than 0 and 1 do.

    >>> fit = ridge_logistic(np.ones((4, 1)), np.array([1, 0, 0, 0]), np.array([1e3]))
    >>> expit(fit.weights).round(3)
    array([0.25])
    """
    design, precision = np.asfortranarray(design), prior_sd**-2.0 / worth

    def log_posterior(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ weights
        softplus = np.maximum(log_odds, 0) + np.log(1 + np.exp(-np.abs(log_odds)))
        likelihood = case @ log_odds - softplus.sum()
        return likelihood - precision @ weights**2 / 2, log_odds

    weights = np.zeros(design.shape[1]) if start is None else start
    height, log_odds = log_posterior(weights)
    for _ in range(100):
        risk = expit(log_odds)
        scaled = design * np.sqrt(risk * (1 - risk))[:, None]
        curvature = scaled.T @ scaled + np.diag(precision)
        slope = (case - risk) @ design - precision * weights
        step = np.linalg.solve(curvature, slope)
        if slope @ step < 1e-6:
            break
        # Newton overshoots where a rare column has a large effect.
        while (trial := log_posterior(weights + step))[0] < height - 1e-9:
            step = step / 2
        weights, (height, log_odds) = weights + step, trial
    occam = (np.log(precision).sum() - np.linalg.slogdet(curvature)[1]) / 2
    return Posterior(weights, log_odds, float(worth * height + occam))
