"""The selection rule of Mapelli 2022, exactly. Its p-values are not calibrated."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from lightning_radfs.stats.ks import delta, ks_statistic, pooled_ks_p
from lightning_radfs.stats.sources import Spread, serially
from lightning_radfs.stats.verdicts import Verdict


def pooled_verdict(
    pooled: Callable[[int], tuple[Tensor, Tensor]],
    windows: int,
    alpha: float,
    spread: Spread = serially,
) -> tuple[Verdict, np.ndarray, np.ndarray]:
    """KS with Bonferroni on errors pooled over learners; also the KS statistics and Δ.

    `pooled` gives a window's errors in the cases and in the test controls. Null hypothesis: the
    two have one distribution. Each case counts once for each learner, and a real pattern raises
    the errors of unrelated variants, so noise is selected far more often than `alpha`.
    """

    def compare(window: int) -> np.ndarray:
        groups = pooled(window)
        return np.stack([pooled_ks_p(*groups), ks_statistic(*groups).cpu(), delta(*groups).cpu()])

    p, ks, gap = np.concatenate(spread(compare, range(windows)), axis=1)
    adjusted = (p * len(p)).clip(max=1)
    evidence = np.full(len(p), "pooled ks (not calibrated)", dtype=object)
    key = np.log(p.clip(min=1e-300)) - ks
    return Verdict(adjusted < alpha, adjusted, key, np.full(len(p), np.nan), evidence), ks, gap
