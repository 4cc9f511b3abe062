"""What a study of a given size could have shown."""

import numpy as np
from scipy.special import expit, ndtri


def detectable_odds_ratio(
    cases: int, controls: int, frequency: float, level: float, ploidy: int = 2
) -> float:
    """The smallest odds ratio for an allele that a two-sided test finds with 80% power.

    A likelihood-ratio approximation for independent alleles, with `frequency` in the controls.

    >>> round(detectable_odds_ratio(100, 900, 0.3, 0.05 / 200), 1)
    2.0
    """
    ratio = np.geomspace(1.001, 1000, 3000)
    risky = expit(np.log(ratio * frequency / (1 - frequency)))
    pooled = (cases * risky + controls * frequency) / (cases + controls)

    def divergence(p: np.ndarray | float) -> np.ndarray:
        return p * np.log(p / pooled) + (1 - p) * np.log((1 - p) / (1 - pooled))

    z = np.sqrt(2 * ploidy * (cases * divergence(risky) + controls * divergence(frequency)))
    return float(np.interp(ndtri(0.8) - ndtri(level / 2), z, ratio, right=np.nan))


def detectable_effect(information: float, frequency: float, level: float, ploidy: int = 2) -> float:
    """The same for any model, whose residuals have a total variance of `information`.

    >>> round(detectable_effect(1000, 0.5, 0.05), 3)
    0.125
    """
    spread = np.sqrt(max(information, 1e-9) * ploidy * frequency * (1 - frequency))
    return float((ndtri(0.8) - ndtri(level / 2)) / spread)
