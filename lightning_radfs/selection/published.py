"""The selection rules of Mapelli 2022, exactly. Their p-values are not calibrated."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor

from lightning_radfs.selection.result import EndpointResult, joined
from lightning_radfs.stats.endpoints import ANY, UNION
from lightning_radfs.stats.ks import above_quantile, delta, ks_statistic, pooled_ks_p
from lightning_radfs.stats.sources import Spread, serially

NOT_CALIBRATED = (
    "These p-values are NOT CALIBRATED: the published rule counts each case once for each learner, "
    "and selects noise far more often than its level. Use the default method for discoveries."
)
NO_COVARIATES = "The published rule ignores covariates; only odds ratios use them."


def pooled_ks(
    pooled: Callable[[int], tuple[Tensor, Tensor]],
    windows: int,
    alpha: float,
    spread: Spread = serially,
) -> EndpointResult:
    """KS with Bonferroni on errors pooled over learners.

    `pooled` gives a window's errors in the cases and in the test controls. Null hypothesis: the
    two have one distribution. Each case counts once for each learner, and a real pattern raises
    the errors of unrelated variants, so noise is selected far more often than `alpha`.
    """

    def compare(window: int) -> np.ndarray:
        groups = pooled(window)
        return np.stack([pooled_ks_p(*groups), ks_statistic(*groups).cpu(), delta(*groups).cpu()])

    p, ks, gap = np.concatenate(spread(compare, range(windows)), axis=1)
    adjusted = (p * len(p)).clip(max=1)
    return EndpointResult(
        adjusted < alpha,
        adjusted,
        np.log(p.clip(min=1e-300)) - ks,
        np.full(len(p), "pooled ks (not calibrated)", dtype=object),
        np.full(len(p), np.nan),
        ks,
        gap,
        alpha / len(p),
        notes=[NOT_CALIBRATED, NO_COVARIATES],
    )


def narrowed(result: EndpointResult, quantile: float) -> EndpointResult:
    """Only the hits whose Δ reaches a quantile of the hits' Δ."""
    note = f"Only hits whose Δ reaches the {quantile:g} quantile were kept."
    selected = above_quantile(result.delta, result.selected, quantile)
    return replace(result, selected=selected, notes=[*result.notes, note])


def union(results: dict[str, EndpointResult], alpha: float) -> EndpointResult:
    """What any one endpoint selects, with their smallest p-value."""
    own = {name: result for name, result in results.items() if name != ANY}
    return replace(
        joined(results[ANY], {name: (result, 1.0) for name, result in own.items()}, alpha),
        selected=np.any([result.selected for result in own.values()], axis=0),
        interactions=[],
        notes=[f"`{ANY}` has an error rate of its own; that of `{UNION}` adds up over endpoints."],
    )
