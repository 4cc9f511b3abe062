"""How well held-out predictions order grades, measurements and times.

References:
    Harrell et al. (1982). Evaluating the yield of medical tests. JAMA 247.
"""

import numpy as np

from lightning_radfs.stats.performance import Z95, auc_interval


def concordance(
    badness: np.ndarray, seen: np.ndarray, score: np.ndarray, fold: np.ndarray
) -> tuple[float, np.ndarray]:
    """The share of a fold's pairs that the score puts in order, and each person's influence.

    A person who is not `seen` is censored: their outcome is somewhere below their `badness`.

    >>> concordance(np.arange(4), np.ones(4, bool), np.array([0, 2, 1, 3]), np.zeros(4))[0] * 6
    5.0
    """
    wins, rivals = np.zeros(len(score)), np.zeros(len(score))
    place = 2 * np.unique(badness, return_inverse=True)[1] + seen
    for label in np.unique(fold):
        others = np.flatnonzero(fold == label)
        for block in np.array_split(others[seen[others]], len(others) // 500 + 1):
            worse = place[block, None] > place[others]
            won = worse * (np.sign(score[block, None] - score[others]) + 1) / 2
            for total, pairs in ((wins, won), (rivals, worse)):
                total[block] += pairs.sum(1)
                total[others] += pairs.sum(0)
    pairs = rivals.sum() / 2 or np.nan
    share = wins.sum() / 2 / pairs
    return float(share), (wins - share * rivals) / pairs


def summarise(
    badness: np.ndarray, seen: np.ndarray, score: np.ndarray, baseline: np.ndarray, fold: np.ndarray
) -> dict[str, float]:
    """The concordance of `score` with its interval, and its paired gain over `baseline`."""
    share, influence = concordance(badness, seen, score, fold)
    before, other = concordance(badness, seen, baseline, fold)
    low, high = auc_interval(share, influence)
    gain, margin = share - before, Z95 * float(np.linalg.norm(influence - other))
    return {
        "concordance": share,
        "concordance_low": low,
        "concordance_high": high,
        "concordance_covariates": before,
        "gain": gain,
        "gain_low": gain - margin,
        "gain_high": gain + margin,
    }


def r_squared(measured: np.ndarray, predicted: np.ndarray) -> float:
    """The share of variance that predictions remove. Useless ones make it slightly negative."""
    return float(1 - np.mean((measured - predicted) ** 2) / measured.var())
