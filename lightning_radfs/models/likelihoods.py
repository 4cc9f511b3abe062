"""The distributions that a decoder can describe.

An `output` is `[..., outputs, features]`. Where there are two, the second is the logarithm of the
feature's own noise: a variance, or a dispersion.
"""

import math
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from lightning_radfs.stats.missing import observed

# A feature that the latent code explains perfectly must not outweigh all the others.
LOG_NOISE_FLOOR = math.log(1e-3)


class CrossEntropy(torch.autograd.Function):
    """`share` times the summed cross-entropy of the observed calls, at half of torch's cost.

    The value of a call stops at 16 nats; its gradient does not.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, calls: Tensor, share: float) -> Tensor:
        # Twice as fast as softmax. The clamp changes only logits past 55, which no fit needs.
        slope = (logits * math.log2(math.e)).clamp_(-80, 80).exp2_()
        flags, rows = observed(calls).mul_(share), slope.unbind(-2)
        slope *= flags.div_(reduce(torch.add, rows)).unsqueeze(-2)
        # Class by class, so that one small buffer stays in the cache.
        for call, row in enumerate(rows):
            row.sub_(torch.eq(calls, call, out=flags), alpha=share)
        context.save_for_backward(slope)
        # The one negative slope is `share` times the true class's probability less 1.
        least = reduce(lambda low, row: torch.minimum(low, row, out=flags), rows)
        return least.div_(share).add_(1).clamp_min_(1e-7).log_().sum() * -share

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (slope,) = context.saved_tensors
        return slope if gradient.is_cpu and gradient == 1 else slope * gradient, None, None


class Gaussian:
    """Continuous values, with a variance for each feature."""

    outputs = 2

    def link(self, target: Tensor) -> Tensor:
        """Targets on the scale of the decoder's first output."""
        return target

    def mean(self, output: Tensor) -> Tensor:
        return output[..., 0, :]

    def error(self, output: Tensor, target: Tensor) -> Tensor:
        """The negative log-likelihood of each target."""
        mean, log_variance = output.unbind(-2)
        squares = (mean - target).square() * log_variance.neg().exp()
        return (squares + log_variance + math.log(2 * math.pi)) / 2

    def mixed(self, outputs: Tensor) -> Tensor:
        """The output with the moments of an even mixture over the first dimension."""
        means, log_variance = outputs.unbind(-2)
        mean = means.mean(0)
        variance = log_variance[0].exp() + _mean_square(means - mean)
        return torch.stack([mean, variance.log()], -2)


class Bernoulli(Gaussian):
    """Values from 0 to 1, under binary cross-entropy."""

    outputs = 1

    def link(self, target: Tensor) -> Tensor:
        return target.logit(0.05)

    def mean(self, output: Tensor) -> Tensor:
        return output[..., 0, :].sigmoid()

    def error(self, output: Tensor, target: Tensor) -> Tensor:
        # New samples may lie outside the range that was scaled to 0-1.
        return binary_cross_entropy_with_logits(
            output[..., 0, :], target.clamp(0, 1), reduction="none"
        )

    def mixed(self, outputs: Tensor) -> Tensor:
        return outputs.sigmoid().mean(0).logit(1e-7)


class NegativeBinomial(Gaussian):
    """Counts, with variance `mean + dispersion * mean**2`."""

    def link(self, target: Tensor) -> Tensor:
        return (target + 0.5).log()

    def mean(self, output: Tensor) -> Tensor:
        return output[..., 0, :].clamp(max=30).exp()

    def error(self, output: Tensor, target: Tensor) -> Tensor:
        # The log-gammas of large counts cancel, which float32 cannot follow.
        log_mean, log_dispersion = output.double().unbind(-2)
        count, size, odds = target.double(), log_dispersion.neg().exp(), log_mean + log_dispersion
        ways = (count + size).lgamma() - size.lgamma() - (count + 1).lgamma()
        return (size * softplus(odds) + count * softplus(-odds) - ways).float()

    def mixed(self, outputs: Tensor) -> Tensor:
        means = self.mean(outputs) + 1e-12
        mean = means.mean(0)
        between = _mean_square(means / mean - 1)
        dispersion = outputs[0, ..., 1, :].exp() * (1 + between) + between
        return torch.stack([mean.log(), dispersion.log()], -2)


def _mean_square(deviations: Tensor) -> Tensor:
    """Over the first dimension, where `Tensor.var` is ten times slower."""
    return deviations.square().mean(0)


LIKELIHOODS = {
    "gaussian": Gaussian(),
    "bernoulli": Bernoulli(),
    "negative_binomial": NegativeBinomial(),
}
