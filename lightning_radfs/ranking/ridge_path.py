"""Ridge regression on pseudo-samples in closed form, for all penalties at once.

Pseudo-samples enter a least-squares fit only through their means and covariance. Those are the
seeds' own, plus the covariance of the draws round a seed, so no draw has to be held.
"""

import torch
from torch import Tensor

from lightning_radfs.stats.svd import thin_svd

# In units of the covariance's typical eigenvalue. The first discounts all variation that features
# share, and the last none, which gives the order of a t-test.
PENALTIES = (1 / 8, 1 / 2, 2, 8, 32, 1e4)
# The VAE's noise counts as this many samples in a feature's variance, as in a moderated t-test.
PRIOR_SAMPLES = 5


class RidgePath:
    """Weights in standard errors: roughly standard normal when labels are unrelated to features.

    Nothing here depends on labels until `weights`, so a permutation costs one product.

    Args:
        centres: `[seeds, features]`, standardised.
        spread: `[directions, features]`; `spread.T @ spread` is the covariance of the draws.
        noise: `[features]`, the variance that the VAE leaves unexplained.
        penalty: One penalty, or None for `PENALTIES`.
    """

    def __init__(self, centres: Tensor, spread: Tensor, noise: Tensor, penalty: float | None):
        count, features = centres.shape
        rows = torch.cat([centres, spread * count**0.5])
        rows[:count] -= centres.mean(0)
        left, self.right = thin_svd(rows)
        del rows
        self.left = left[:count]
        typical = 1 + features / count
        self.penalties = [penalty] if penalty else [typical * step for step in PENALTIES]
        penalties = centres.new_tensor(self.penalties)[:, None]
        size = self.right.norm(dim=1).square()
        self.gain = penalties / (size / count + penalties)
        self.power = self.gain.square() * size

        variance = self.gain.square() @ self.right.square()
        for index, gain in enumerate(self.gain):
            variance[index] -= ((left[count:] * gain) @ self.right).square().sum(0)
        prior = PRIOR_SAMPLES / count * (self.gain.square() @ self.left.square().sum(0))
        variance = variance.clamp(min=0) + prior[:, None] * noise
        self.precision = variance.clamp(min=1e-6).rsqrt()

    def weights(self, targets: Tensor) -> Tensor:
        """`[..., penalties, features]` for `[..., seeds]` targets of mean 0 and variance 1."""
        return ((targets @ self.left)[..., None, :] * self.gain) @ self.right * self.precision

    def influence(self, step: int) -> Tensor:
        """`[seeds, features]`: the weights at one penalty are `targets @ influence`."""
        return ((self.left * self.gain[step]) @ self.right).mul_(self.precision[step])


def as_target(case: Tensor) -> Tensor:
    """Labels with mean 0 and variance 1 along the last dimension."""
    target = case.float() - case.float().mean(-1, keepdim=True)
    return target / target.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-6)


def strength(weights: Tensor) -> Tensor:
    """How far the leading weights stand out: the mean square of the top tenth, or the top 20."""
    leading = min(max(weights.shape[-1] // 10, 1), 20)
    return weights.square().topk(leading, sorted=False).values.mean(-1)
