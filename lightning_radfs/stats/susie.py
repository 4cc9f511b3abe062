"""Fine-mapping by the sum of single effects, from normal scores and their correlation.

References:
    Wang et al. (2020). A simple new approach to variable selection in regression, with
    application to genetic fine mapping. J R Stat Soc B 82.
    Zou et al. (2022). Fine-mapping from summary data with the "Sum of Single Effects" model.
    PLoS Genet 18.
"""

from dataclasses import dataclass

import numpy as np

EFFECTS = 10
COVERAGE = 0.95
PURITY = 0.5  # the least |r| within a set that is reported
_VARIANCES = np.geomspace(0.25, 1e5, 48)[:, None]  # of an effect, on the scale of z


@dataclass(frozen=True)
class FineMap:
    """Each variant's posterior chance of being a cause, and a credible set for each signal.

    The sets come strongest first, and hold positions, the likeliest first.
    """

    pip: np.ndarray
    sets: list[np.ndarray]


def susie(z: np.ndarray, correlation: np.ndarray) -> FineMap:
    """Fit up to `EFFECTS` causes, each with its own estimated prior variance."""
    chances, means, lent = np.zeros((3, EFFECTS, len(z)))
    support = np.zeros(EFFECTS)
    for _ in range(100):
        before = chances.copy()
        for effect in range(EFFECTS):
            if effect and not support[effect - 1 :].any():
                break  # It would see the residual in which the one before found nothing.
            residual = z - lent.sum(0) + lent[effect]
            support[effect], chances[effect], means[effect] = _single_effect(residual)
            lent[effect] = correlation @ (chances[effect] * means[effect])
        if np.abs(chances - before).max() < 1e-3:
            break
    sets: dict[frozenset[int], np.ndarray] = {}
    for effect in np.argsort(-support)[: np.count_nonzero(support)]:
        order = np.argsort(-chances[effect], kind="stable")
        ordered = chances[effect, order]
        last = ordered[np.searchsorted(ordered.cumsum(), COVERAGE)]
        # Perfect proxies stay together, whichever the file lists first.
        members = order[ordered >= last * (1 - 1e-3)]
        if np.abs(correlation[np.ix_(members, members)]).min() >= PURITY:
            sets.setdefault(frozenset(members.tolist()), members)
    return FineMap(1 - (1 - chances).prod(0), list(sets.values()))


def _single_effect(z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log Bayes factor of one cause, each variant's chance of being it, and its mean effect."""
    shrink, half = _VARIANCES / (1 + _VARIANCES), z**2 / 2
    relative = np.exp(shrink * (half - half.max()))
    support = np.log(relative.mean(1)) + (shrink * half.max() - np.log1p(_VARIANCES) / 2)[:, 0]
    best = support.argmax()
    if support[best] <= 0:
        return 0.0, np.zeros_like(z), np.zeros_like(z)
    return support[best], relative[best] / relative[best].sum(), shrink[best] * z
