"""Every variant's effect, standard error and p-value."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_ndtr
from torch import Tensor

from lightning_radfs.selection.analysis import Analysis
from lightning_radfs.selection.result import EndpointResult
from lightning_radfs.stats.ancestry import evenly
from lightning_radfs.stats.effects import Cumulants, approximate
from lightning_radfs.stats.mixed import MixedModel
from lightning_radfs.stats.nulls.base import Z95
from lightning_radfs.stats.panel import BLOCK_CELLS, Panel, blocks
from lightning_radfs.stats.sources import Spread

INTERVALS, FIRST = 20, 100  # Of the best variants, so many get a profile interval, and a full fit.
SHORT_PANEL = 5000
# The calls that may be spent on full fits of one endpoint, in a short panel and in a long one.
FITTED_CELLS = 2_000_000, 500_000


@dataclass(frozen=True)
class Estimates:
    """For each variant, on the scale of the endpoint's model; NaN where it does not vary."""

    beta: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    neg_log10_p: np.ndarray


def cumulants(analysis: Analysis, spread: Spread) -> dict[str, Tensor]:
    """`[2, 3, variants]`: the cumulants of each endpoint's test, and those behind its effects."""
    panel, pairs = analysis.panel, {k: (n, n.for_effects) for k, n in analysis.nulls.items()}
    nulls = list(dict.fromkeys(null for pair in pairs.values() for null in pair))
    sums = Cumulants(nulls, panel.genotypes[evenly(panel.variants, 64)])
    found = torch.cat(spread(lambda block: sums.of(panel.genotypes[block]), panel.blocks), dim=2)
    return {name: found[[*map(nulls.index, pair)]] for name, pair in pairs.items()}


def estimate(panel: Panel, model: MixedModel, result: EndpointResult, sums: Tensor) -> Estimates:
    """Full fits for the best variants and where the approximation is least sure; it elsewhere.

    Effects come from the model with the covariates alone. Where relatives or structure inflate
    that model's scores, the standard errors grow by as much.
    """
    beta, error, _ = approximate(*sums[1]) * model.null.unit
    order = panel.variants[torch.from_numpy(result.order).to(beta.device)]
    bounded = order[: max(int(result.selected.sum()), INTERVALS)]
    fitted = _fitted(panel, order[: max(len(bounded), FIRST)], *sums[1])
    size = max(BLOCK_CELLS // 4 // model.null.design.numel(), 4)
    for block in blocks(len(fitted), size):
        rows = fitted[block]
        beta[rows], error[rows] = model.null.estimates(panel.genotypes[rows]).T
    bounds = beta[:, None] + Z95 * error[:, None] * beta.new_tensor([-1, 1])
    for rows in bounded.split(size):
        bounds[rows] = model.null.effects(panel.genotypes[rows], True)[:, 1:]

    score, variance, skew = sums[0]
    widened = 1.0
    if result.z is not None and (model.polygenic or model.relatives):
        plain, score = score, score.new_tensor(result.z) * variance.sqrt()
        ratio = (plain.square() / variance).nanmedian() / (score.square() / variance).nanmedian()
        widened = float(ratio.nan_to_num(1, 1).clamp(min=1).sqrt())
    bounds = beta[:, None] + (bounds - beta[:, None]) * widened
    z = approximate(score, variance, skew)[2].cpu().numpy()
    log_p = np.minimum(log_ndtr(-np.abs(z)) + math.log(2), 0)
    if result.log_p_single is not None:
        log_p = np.where(np.isnan(result.log_p_single + z), log_p, result.log_p_single)
    columns = (column.cpu().numpy() for column in (beta, error * widened, *bounds.T))
    return Estimates(*columns, np.abs(log_p) / math.log(10))  # type: ignore[call-arg]


def _fitted(panel: Panel, first: Tensor, score: Tensor, variance: Tensor, skew: Tensor) -> Tensor:
    """The `first` variants, and as many as can be afforded of those with the most doubt."""
    # The approximation strays with the effect's reach, in proportion to its size in errors.
    doubt = (score.square() / variance**1.5 * skew.abs().clamp(min=0.5)).nan_to_num()
    doubt[first] = torch.inf
    count = max(FITTED_CELLS[panel.size > SHORT_PANEL] // panel.people, len(first))
    return doubt.topk(min(count, panel.size)).indices
