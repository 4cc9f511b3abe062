"""The two-sample Kolmogorov-Smirnov statistic and Δ, for many variants at once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.stats.missing import mean_of

BLOCK = 2**19  # values that stay in the cache


def ks_statistic(first: Tensor, second: Tensor) -> Tensor:
    """The largest gap between two empirical distributions, for each row. NaN is left out.

    >>> ks_statistic(torch.tensor([[1.0, 2, 2, 4]]), torch.tensor([[2.0, 5, torch.nan]])).item()
    0.5
    """
    few, many = sorted((first, second), key=lambda sample: sample.shape[1])
    if few.shape[1] == 0:
        return few.new_full((len(few),), torch.nan, dtype=torch.float64)
    rows = max(BLOCK // many.shape[1], 1)
    return torch.cat(list(map(_largest_gap, few.split(rows), many.split(rows))))


def _largest_gap(few: Tensor, many: Tensor) -> Tensor:
    (few, n_few), (many, n_many) = _ordered(few), _ordered(many)
    # The gap peaks just before or at a value of the smaller sample, so only those are looked up.
    below = _count_below(many, few, torch.lt)
    tied = (many.gather(1, below.clamp(max=many.shape[1] - 1)) == few).any(1)
    rank = torch.arange(few.shape[1], device=few.device)
    before = below * n_few - rank * n_many
    after = n_many - before
    if tied.any():
        equal = _count_below(many[tied], few[tied], torch.le) - below[tied]
        after[tied] -= equal * n_few[tied]
    gap = torch.maximum(before, after).mul_(rank < n_few).amax(1)
    return gap.double() / (n_few * n_many)[:, 0]


def _count_below(ordered: Tensor, values: Tensor, below: Callable[..., Tensor]) -> Tensor:
    """`torch.searchsorted` without branches, which a CPU would mispredict half of the time."""
    count = torch.zeros_like(values, dtype=torch.long)
    passed, left = torch.empty_like(values), ordered.shape[1] + 1
    while half := left // 2:
        below(torch.gather(ordered[:, half - 1 :], 1, count, out=passed), values, out=passed)
        count.add_(passed.long(), alpha=half)
        left -= half
    return count


def delta(cases: Tensor, controls: Tensor) -> Tensor:
    """The cases' mean error less the controls', for each row. NaN is left out."""
    return mean_of(cases).double() - mean_of(controls).double()


def above_quantile(deltas: np.ndarray, selected: np.ndarray, quantile: float) -> np.ndarray:
    """The selected variants whose Δ reaches the given quantile of Δ among the selected.

    >>> above_quantile(np.array([9.0, 1, 2, 3]), np.array([False, True, True, True]), 0.5).tolist()
    [False, False, True, True]
    """
    if not selected.any():
        return selected
    return selected & (deltas >= np.nanquantile(deltas[selected], quantile))


def pooled_ks_p(cases: Tensor, controls: Tensor) -> np.ndarray:
    """The p-value of Mapelli 2022: SciPy's KS test on errors pooled over learners.

    Null hypothesis: both groups' errors have one distribution. It assumes independent errors,
    but each case appears once for each learner, so these p-values are far too small.
    """
    from scipy.stats import ks_2samp

    pairs = zip(cases.cpu().numpy(), controls.cpu().numpy(), strict=True)
    present = [(a[~np.isnan(a)], b[~np.isnan(b)]) for a, b in pairs]
    return np.array([ks_2samp(a, b).pvalue if len(a) and len(b) else 1.0 for a, b in present])


def _ordered(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row sorted, with infinity for NaN, and its number of real values."""
    # NumPy's vectorised sort is some 30 times faster than torch's on a CPU.
    on_cpu = rows.device.type == "cpu"
    rows = torch.from_numpy(np.sort(rows.contiguous().numpy())) if on_cpu else rows.sort().values
    if not rows[:, -1].isnan().any():
        return rows, torch.full((len(rows), 1), rows.shape[1], device=rows.device)
    missing = rows.isnan()
    return rows.masked_fill_(missing, torch.inf), rows.shape[1] - missing.sum(1, keepdim=True)
