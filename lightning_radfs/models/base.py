"""The class that a new architecture extends."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.layout import Layout
from lightning_radfs.ensemble.stack import Stack, Weights, pair
from lightning_radfs.errors import InputError
from lightning_radfs.models.inference import Inference
from lightning_radfs.stats.missing import mean_of, observed


class Autoencoder(Inference, ABC):
    """An ensemble of independent autoencoders. A subclass writes `build`.

    The other public methods here are hooks with defaults. Their tensors may have any leading
    dimensions, written `...`.

    Args:
        learners: The ensemble's size, B. Cross-fitting rounds it up to whole repeats of the folds
            (default: one repeat). The paper's rules train this many for each endpoint (10).
        folds: Folds of people. With 1, everyone trains and nobody is scored, as in pretraining.
            By default 5, and fewer on large cohorts.
        penalty: The weight λ of the penalty on the latent code, or a grid from which held-out
            controls choose it.
        learning_rate: The optimiser's step size.
        decay: Lower the step size linearly to zero over the second half of training.
        batch_size: People in a step. By default a twelfth of the training set, from 16 to 128.
        masking: In training, each person has a random share of the inputs hidden, from 0 to this.
        noise: In training, each person gets Gaussian noise with a random SD, from 0 to this.
        window: The most variants that one network sees. By default 256, less on large cohorts.
        wave_size: The most members that train at once. By default what suits the device.
        seed: Decides folds, weights and batches. By default that of `seed_everything`, else 0.
    """

    def __init__(
        self,
        learners: int | None = None,
        folds: int | None = None,
        penalty: float | list[float] = 1e-3,
        learning_rate: float = 0.003,
        decay: bool = True,
        batch_size: int | None = None,
        masking: float = 0.9,
        noise: float = 0.2,
        window: int | None = None,
        wave_size: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.learners, self.folds, self.window, self.wave_size = learners, folds, window, wave_size
        self.learning_rate, self.decay, self.batch_size = learning_rate, decay, batch_size
        self.masking, self.noise, self.seed = masking, noise, seed
        self.penalties = [float(value) for value in np.atleast_1d(penalty)]
        for name in ("learners", "folds", "batch_size", "window", "wave_size", "learning_rate"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"The model's {name} must be above 0, not {getattr(self, name)}.")
        if not self.penalties or not all(
            value >= 0 for value in (*self.penalties, noise, seed or 0)
        ):
            raise InputError("The model's penalty, noise and seed must each be 0 or more.")
        if not 0 <= masking <= 1:
            raise InputError(f"The model's masking must be from 0 to 1, not {masking}.")

    @abstractmethod
    def build(self, features: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        """One new encoder and decoder, in ordinary torch.nn.

        The encoder takes `[people, features]` to a code `[people, ...]`. The decoder takes the
        code to `[people, outputs, features]`, or to the same flattened.
        """

    @property
    def categorical(self) -> bool:
        """Whether the decoder gives logits of genotype classes, rather than the value itself."""
        return self.categories > 0

    @property
    def outputs(self) -> int:
        """How many numbers the decoder gives for each feature."""
        return self.categories if self.categorical else 1

    def transform(self, values: Tensor) -> Tensor:
        """An elementwise step before scaling, such as the logarithm of counts."""
        return values

    def scaling(self, values: Tensor) -> tuple[Tensor | float, Tensor | float]:
        """The centre and scale of each row of `[features, people]`, which may hold NaN."""
        mean = mean_of(values)
        if self.categories:
            return mean, 1.0
        return mean, mean_of((values - mean[:, None]).square()).sqrt()

    def restore(self, expected: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
        """A continuous reconstruction in the units of the data."""
        return expected * scale + centre

    def target(self, values: Tensor, scaled: Tensor) -> Tensor:
        """What the network should reconstruct, given the true values as read and as scaled."""
        return values.round() if self.categorical else scaled

    def initialise(
        self, encoder: nn.Module, decoder: nn.Module, inputs: Tensor, targets: Tensor
    ) -> None:
        """Adjust a new network to its training people `[people, features]`; targets hold NaN.

        A last Linear layer starts at the genotype frequencies, so no steps go to learning them.
        """
        last = decoder[-1] if isinstance(decoder, nn.Sequential) else decoder
        if self.categorical and isinstance(last, nn.Linear) and last.bias is not None:
            flags = torch.empty_like(targets)
            counts = [torch.eq(targets, call, out=flags).sum(0) for call in range(self.categories)]
            logits = (torch.stack(counts) + 0.5).log()
            if logits.numel() == last.bias.numel():
                last.bias.copy_((logits - logits.mean(0)).flatten())

    def latent(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads, and the penalty `[members, people]`, from the encoder's code."""
        return code, code.abs().flatten(2).sum(2)

    def error(self, output: Tensor, target: Tensor) -> Tensor:
        """The error `[..., features]` of `[..., outputs, features]`; the target has no NaN."""
        if self.categorical:
            return output.log_softmax(-2).gather(-2, target.long().unsqueeze(-2)).squeeze(-2).neg()
        return (output[..., 0, :] - target).square()

    def expected(self, output: Tensor) -> Tensor:
        """The mean reconstruction `[..., features]`, on the target's scale."""
        if self.categorical:
            classes = torch.arange(self.categories).to(output)
            return (output.softmax(-2) * classes[:, None]).sum(-2)
        return output[..., 0, :]

    def make_optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """An optimiser that treats each weight on its own, which keeps learners independent."""
        return torch.optim.Adam(parameters, self.learning_rate, fused=True)

    def allocate(self, layout: Layout) -> None:
        """Make room for the members that a layout describes."""
        self.layout, self.categories = layout, layout.categories
        with torch.random.fork_rng([]):
            self.stack = Stack(self.new_network(), layout.members).train(self.training)

    def new_network(self, width: int | None = None) -> nn.ModuleDict:
        """An untrained `encoder` and `decoder`, by default as wide as a window."""
        return pair(*self.build(width or self.layout.width, self.outputs))

    def objective(self, weights: Weights, inputs: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """A number whose gradient is, for each member, that of its own mean loss for a person.

        The loss is the sum of the errors at observed features, plus `weight` times the penalty.
        """
        output, penalty = self.reconstruct(weights, inputs)
        if self.categorical and type(self).error is Autoencoder.error:
            total = _CrossEntropyGradient.apply(output, target)
        else:
            total = (self.error(output, target.nan_to_num()) * observed(target)).sum()
        return (total + (weight * penalty).sum()) / inputs.shape[1]


class _CrossEntropyGradient(torch.autograd.Function):
    """Zero, with the gradient of the summed cross-entropy: half the cost of the loss itself."""

    @staticmethod
    def forward(context: Any, logits: Tensor, calls: Tensor) -> Tensor:
        context.save_for_backward(logits, calls)
        return logits.new_zeros(())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, calls = context.saved_tensors
        # Twice as fast as softmax. The clamp changes only logits past 55, which no fit needs.
        slope = (logits * math.log2(math.e)).clamp_(-80, 80).exp2_()
        flags, rows = observed(calls).mul_(gradient), slope.unbind(-2)
        slope *= flags.div_(reduce(torch.add, rows)).unsqueeze(-2)
        # Class by class, so that one small buffer stays in the cache.
        for call, row in enumerate(rows):
            row.addcmul_(torch.eq(calls, call, out=flags), gradient, value=-1)
        return slope, None
