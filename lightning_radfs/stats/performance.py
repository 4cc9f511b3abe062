"""How well held-out predictions rank people and match their outcomes.

`case` is boolean. People are ranked only against others of their `fold`: each fold has its own
model, and ranking across models pulls the AUC of a useless score below one half.
"""

import numpy as np
from scipy.special import expit, logit

from lightning_radfs.stats.ridge_logistic import ridge_logistic

Z95 = 1.959964


def auc_influence(
    case: np.ndarray, score: np.ndarray, fold: np.ndarray
) -> tuple[float, np.ndarray]:
    """The AUC, and each person's influence on it. Their sum of squares is DeLong's variance.

    The variance treats people as independent and the fitted scores as fixed.

    >>> auc_influence(np.array([0, 0, 1, 1]) > 0, np.array([1, 2, 2, 3]), np.zeros(4))[0]
    0.875
    """
    wins, rivals = np.zeros(len(case)), np.zeros(len(case))
    for label in np.unique(fold):
        cases, controls = case & (fold == label), ~case & (fold == label)
        wins[cases] = _beaten(score[cases], score[controls])
        wins[controls] = _beaten(-score[controls], -score[cases])
        rivals[cases], rivals[controls] = controls.sum(), cases.sum()
    pairs = rivals[case].sum() or np.nan
    auc = wins[case].sum() / pairs
    return float(auc), (wins - auc * rivals) / pairs


def _beaten(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    rivals = np.sort(rivals)
    return (rivals.searchsorted(scores, "left") + rivals.searchsorted(scores, "right")) / 2


def auc_interval(auc: float, influence: np.ndarray, smaller_class: int = 0) -> tuple[float, float]:
    """A 95% interval, normal on the logit scale so that it stays between 0 and 1.

    Perfect separation leaves no variance to estimate, so it gets the exact binomial bound for
    as many independent pairs as the smaller class has people (by default, half of everyone).

    >>> [round(end, 2) for end in auc_interval(1.0, np.zeros(100), smaller_class=20)]
    [0.83, 1.0]
    """
    if auc in (0, 1):
        bound = 0.025 ** (1 / (smaller_class or len(influence) / 2))
        return (bound, 1.0) if auc else (0.0, 1 - bound)
    margin = Z95 * np.linalg.norm(influence) / (auc * (1 - auc))
    low, high = expit(logit(auc) + np.array([-margin, margin]))
    return float(low), float(high)


def roc_curve(case: np.ndarray, score: np.ndarray, fold: np.ndarray) -> tuple[np.ndarray, ...]:
    """False and true positive rates, averaged over folds so that the area is the AUC."""
    from sklearn import metrics  # Slow to load, and most runs draw no such curve.

    grid = np.linspace(0, 1, 201)
    curves, pairs = [], []
    for label in np.unique(fold):
        inside = fold == label
        if count := case[inside].sum() * (~case[inside]).sum():
            steps = metrics.roc_curve(case[inside], score[inside], drop_intermediate=False)[:2]
            curves.append(np.interp(grid, *steps))
            pairs.append(count)
    return np.append(0, grid), np.append(0, np.average(curves, axis=0, weights=pairs))


def calibration_curve(case: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, ...]:
    """Mean predicted risk, share of cases and its 95% Wilson interval, in groups by risk."""
    groups = int(np.clip(min(case.sum(), (~case).sum()) // 8, 3, 10))
    edges = np.quantile(risk, np.arange(1, groups) / groups)
    group = np.unique(edges.searchsorted(risk), return_inverse=True)[1]
    size, cases = np.bincount(group), np.bincount(group, case)
    centre = (cases + Z95**2 / 2) / (size + Z95**2)
    margin = Z95 * np.sqrt(cases * (1 - cases / size) + Z95**2 / 4) / (size + Z95**2)
    return np.bincount(group, risk) / size, cases / size, centre - margin, centre + margin


def calibration_slope(case: np.ndarray, log_odds: np.ndarray, fold: np.ndarray) -> float:
    """1 if risks are spread as they should be, less if too extreme; NaN if they do not vary."""
    member = fold[:, None] == np.unique(fold)
    if not any(np.ptp(log_odds[inside]) > 1e-9 for inside in member.T):
        return np.nan
    design = np.column_stack([log_odds, member])
    return float(ridge_logistic(design, case, np.full(design.shape[1], 100.0)).weights[0])


def summarise(
    case: np.ndarray, log_odds: np.ndarray, baseline: np.ndarray, fold: np.ndarray
) -> dict[str, float]:
    """Discrimination and calibration of `log_odds`, and its paired gain in AUC over `baseline`."""
    from sklearn import metrics

    auc, influence = auc_influence(case, log_odds, fold)
    baseline_auc, baseline_influence = auc_influence(case, baseline, fold)
    cases, controls = int(case.sum()), int((~case).sum())
    low, high = auc_interval(auc, influence, min(cases, controls))
    gain, margin = auc - baseline_auc, Z95 * float(np.linalg.norm(influence - baseline_influence))
    risk = expit(log_odds)
    return {
        "n_cases": cases,
        "n_controls": controls,
        "auc": auc,
        "auc_low": low,
        "auc_high": high,
        "auc_covariates": baseline_auc,
        "gain": gain,
        "gain_low": gain - margin,
        "gain_high": gain + margin,
        "average_precision": float(metrics.average_precision_score(case, log_odds)),
        "brier": float(metrics.brier_score_loss(case, risk)),
        "calibration_slope": calibration_slope(case, log_odds, fold),
        "observed_over_expected": float(case.sum() / risk.sum()),
    }
