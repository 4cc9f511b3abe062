"""Which features differ between cases and controls, at a false discovery rate.

The test reads neither the seeds nor the penalty of the ranking, which were chosen on the labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from lightning_radfs.ranking.contrast import Contrast

ROUNDS = 3
# Features that differ together are a finding if they are this few, and a hidden factor if more.
MODULE_SHARE, MODULE_SIZE = 0.03, 60
# Past this, allowing for hidden factors would be like losing three quarters of the samples.
MAX_COST = 4.0


@dataclass(frozen=True)
class Significance:
    """The tests of all features.

    Attributes:
        effect: Cases less controls.
        p_value: Two-sided.
        q_value: Benjamini and Hochberg's.
        q_plain: The same without hidden factors.
        adjusted: False if the hidden factors could not be told from the labels. All columns are
            then those of the plain test.
    """

    effect: np.ndarray
    p_value: np.ndarray
    q_value: np.ndarray
    q_plain: np.ndarray
    adjusted: bool


def significance(contrast: Contrast) -> Significance:
    """Test each feature given those that seem unchanged, and repeat as that set improves."""
    tests = plain = contrast.plain()
    suspects = _leading(plain.z)
    for _ in range(ROUNDS):
        # A floor keeps two copies of one feature from outweighing all the others.
        tests = contrast.given(~suspects, tests.noise.maximum(plain.noise / 4))
        clear = _q(tests.z) <= 0.05
        suspects = _leading(tests.z) | clear & (_place(tests.z) <= len(clear) / 2)
    # Whatever the hidden factors have left shows in the spread of the other features.
    inflation = max(np.square(tests.z[~clear]).sum() / max((~clear).sum(), 1), 1)
    adjusted = bool(tests.cost * inflation <= MAX_COST)
    effect, z = (tests.effect, tests.z / inflation**0.5) if adjusted else (plain.effect, plain.z)
    return Significance(effect, _p(z), _q(z), _q(plain.z), adjusted)


def _leading(z: np.ndarray) -> np.ndarray:
    """The features that may be a module; none, unless some feature stands out."""
    most = max(MODULE_SHARE * len(z), min(len(z) / 5, MODULE_SIZE))
    return (_p(z) < 0.01) & (_place(z) <= most) & (_q(z).min() <= 0.2)


def _place(z: np.ndarray) -> np.ndarray:
    return stats.rankdata(-np.abs(z), "ordinal")


def _p(z: np.ndarray) -> np.ndarray:
    return 2 * stats.norm.sf(np.abs(z))


def _q(z: np.ndarray) -> np.ndarray:
    return stats.false_discovery_control(_p(z))
