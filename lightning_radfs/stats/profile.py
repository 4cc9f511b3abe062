"""The peaks and profile intervals of many concave log likelihoods at once.

References:
    Venzon and Moolgavkar (1988). A method for computing profile-likelihood-based intervals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from lightning_radfs.stats.newton import newton

HALF_CHI2_95 = 1.920729410347062


@dataclass(frozen=True)
class Profile:
    """A log likelihood of each row's coefficients, of which the first is the one of interest.

    Attributes:
        surface: From coefficients and data: the height, the slope and the inverse curvature.
        reach: From a step and data: its length. A step longer than 1 is shortened to that.
        tolerance: The length below which a row has converged.
    """

    surface: Callable[..., tuple[Tensor, ...]]
    reach: Callable[..., Tensor]
    tolerance: float

    def peak(self, start: Tensor, *data: Tensor) -> Tensor:
        """Each row's best coefficients, from a `start` that all share."""
        start = start.repeat(len(data[0]), 1)
        return newton(partial(self._step, 0), start, start[:, 0], *data)

    def bounds(self, beta: Tensor, height: Tensor, wanted: bool, *data: Tensor) -> list[Tensor]:
        """The 95% bounds round a peak `beta` of this `height`; NaN unless they are `wanted`."""
        if not wanted:
            return [torch.full_like(height, torch.nan)] * 2
        target = height - HALF_CHI2_95
        return [newton(partial(self._step, side), beta, target, *data)[:, 0] for side in (-1, 1)]

    def _step(
        self, side: int, beta: Tensor, target: Tensor, *data: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Towards the peak or, on a `side` of -1 or 1, to where the profile meets the `target`."""
        height, slope, inverse, *_ = self.surface(beta, *data)
        step = (inverse @ slope[:, :, None])[..., 0]
        if side:
            slack = 2 * (height - target) + (slope * step).sum(1)
            step += side * (slack / inverse[:, 0, 0]).clamp(min=0).sqrt()[:, None] * inverse[:, 0]
        reach = self.reach(step, *data)
        return step / reach.clamp(min=1)[:, None], reach > self.tolerance
