"""Newton's method for many small problems at once."""

from collections.abc import Callable

import torch
from torch import Tensor


def newton(step: Callable[..., tuple[Tensor, Tensor]], start: Tensor, *data: Tensor) -> Tensor:
    """Add steps to each row of `start` until that row stops moving.

    `step(estimates, *data)` gives the damped steps and which rows still move. It sees only the
    rows, of `data` too, that have not converged.

    >>> def root(x, square):
    ...     return (square - x**2) / (2 * x), (square - x**2).abs() > 1e-6
    >>> newton(root, torch.ones(2), torch.tensor([4.0, 9.0]))
    tensor([2., 3.])
    """
    estimates = start.clone()
    active = torch.arange(len(start), device=start.device)
    for _ in range(100 if len(start) else 0):
        change, moving = step(estimates[active], *data)
        estimates[active] += change
        if not moving.any():
            break
        if not moving.all():
            active, data = active[moving], tuple(rows[moving] for rows in data)
    return estimates
