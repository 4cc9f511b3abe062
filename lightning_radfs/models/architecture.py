"""An autoencoder's computations: the hooks that a subclass overrides, and their uses."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.ensemble.stack import Stack, Weights
from lightning_radfs.errors import InputError
from lightning_radfs.models.checkpoint import LAYOUT_KEY
from lightning_radfs.models.likelihoods import CrossEntropy
from lightning_radfs.stats.haplotypes.reference import ReferencePanel
from lightning_radfs.stats.missing import mean_of, observed
from lightning_radfs.stats.panel import flip


class Architecture(nn.Module, ABC):
    """A stack of autoencoders, apart from its training. Subclass `Autoencoder`, not this.

    The hooks come first. Their tensors may have any leading dimensions, written `...`.
    """

    layout: EnsembleLayout
    stack: Stack
    reference: ReferencePanel | None
    learning_rate: float
    haplotype_blocks: list[int]
    categories, counts = 0, False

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

    @property
    def epoch_people(self) -> int | None:
        """The most people that a learner draws in an epoch; None for all of its own."""
        return None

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

    def suit(self, categories: int, counts: bool) -> None:
        """Learn what kind of values there are, before anything is scaled or built."""
        self.categories, self.counts = categories, counts

    def allocate(self, layout: EnsembleLayout) -> None:
        """Make room for the members that a layout describes."""
        self.layout, self.haplotype_blocks = layout, layout.blocks
        self.suit(layout.categories, layout.counts)
        with torch.random.fork_rng([]):
            self.stack = Stack(self.new_network(), layout.members).train(self.training)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """Build the networks that the state describes, if need be, and load it."""
        described = state_dict[LAYOUT_KEY]
        if getattr(self, "layout", None) is None or self.layout.get_extra_state() != described:
            self.allocate(EnsembleLayout(**described))
        self.reference = None
        if "reference.alleles" in state_dict:
            parts = (state_dict[f"reference.{name}"] for name in ("alleles", "place", "count"))
            self.reference = ReferencePanel(*(part.clone() for part in parts)).to(self.layout.mean)
        return super().load_state_dict(state_dict, strict, assign)

    def new_network(self, width: int | None = None) -> nn.ModuleDict:
        """An untrained `encoder` and `decoder`, by default as wide as a window."""
        encoder, decoder = self.build(width or self.layout.width, self.outputs)
        return nn.ModuleDict({"encoder": encoder, "decoder": decoder})

    def loss(self, weights: Weights, inputs: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """The sum over members of the mean loss of a person, so that each has its own gradient.

        That loss is the sum of the errors at observed features, plus `weight` times the penalty.
        """
        (output, penalty), share = self.reconstruct(weights, inputs), 1 / inputs.shape[1]
        if self.categorical and type(self).error is Architecture.error:
            error = CrossEntropy.apply(output, target, share)
        else:
            error = (self.error(output, target.nan_to_num()) * observed(target)).sum() * share
        return error.add((weight * penalty).sum(), alpha=share)

    def prepare(
        self, values: Tensor, window: int, truth: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets `[people, width]` from a window's values; both keep their NaN."""
        layout, span = self.layout, self.layout.windows[window]
        flipped, centre, scale = (
            layout.pad(part[span], 1) for part in (layout.flipped, layout.centre, layout.scale)
        )

        def read(values: Tensor) -> tuple[Tensor, Tensor]:
            values = layout.pad(values)
            oriented = flip(values, flipped, self.categories) if self.categories else values
            return oriented, (self.transform(oriented) - centre).div_(scale)

        oriented, inputs = read(values)
        if truth is None:
            return inputs, self.target(oriented, inputs)
        return inputs, self.target(*read(truth)) + 0 * inputs

    def code_of(self, weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self.latent(self.stack("encoder", weights, inputs).float())

    def reconstruct(self, weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Float32 outputs `[members, people, outputs, width]` and penalties `[members, people]`."""
        code, penalty = self.code_of(weights, inputs)
        return self._decode(weights, code), penalty

    def errors_of(self, output: Tensor, target: Tensor) -> Tensor:
        """The model's errors, NaN where the target is."""
        filled = target.nan_to_num().expand(*output.shape[:-2], -1)
        # Zero times NaN is NaN.
        return self.error(output, filled).add(target, alpha=0)

    def values_of(self, output: Tensor, window: int) -> Tensor:
        """The mean reconstruction `[..., features]` of a window, as the file counts it."""
        layout, span = self.layout, self.layout.windows[window]
        mean = self.expected(output)[..., : span.stop - span.start]
        if not self.categorical:
            mean = self.restore(mean, layout.centre[span], layout.scale[span])
        return layout.orient(mean, span)

    def chances_of(self, output: Tensor, window: int) -> Tensor:
        """A window's genotype probabilities `[..., categories, features]`, as the file counts."""
        if not self.categorical:
            raise InputError("This model reconstructs values, not genotype probabilities.")
        span = self.layout.windows[window]
        chances = output[..., : span.stop - span.start].softmax(-2)
        return torch.where(self.layout.flipped[span], chances.flip(-2), chances)

    # Below, `values` are `[people, features]` in the order of `layout.features`, in the units and
    # for the alleles of the training file, with NaN where missing.

    @property
    def n_learners(self) -> int:
        return self.layout.learners

    def forward(self, values: Any, learner: int = 0) -> Tensor:
        """The reconstruction `[people, features]`: for genotypes, denoised dosages."""
        return self.decode(self.encode(values, learner), learner)

    def encode(self, values: Any, learner: int = 0) -> Tensor:
        """Latent codes `[people, windows x code]`."""
        with self.evaluating():
            codes = [
                self.code_of(weights, inputs)[0][0].flatten(1)
                for weights, inputs, _ in self._windows(values, learner)
            ]
        return torch.cat(codes, 1)

    def decode(self, codes: Any, learner: int = 0) -> Tensor:
        """The mean reconstruction `[people, features]` of latent codes."""
        layout, parts = self.layout, []
        codes = torch.as_tensor(codes, dtype=torch.float32, device=self.layout.mean.device)
        with self.evaluating():
            blank = codes.new_zeros(1, 2, layout.width)
            shape = self.code_of(self._weights(0, learner), blank)[0].shape[2:]
            for window, code in enumerate(codes.chunk(len(layout.windows), 1)):
                output = self._decode(self._weights(window, learner), code.reshape(1, -1, *shape))
                parts.append(self.values_of(output[0], window))
        return torch.cat(parts, 1)

    def probabilities(self, values: Any, learner: int = 0) -> Tensor:
        """Genotype probabilities `[people, categories, features]`, for a categorical model."""
        outputs = enumerate(self._outputs(values, learner))
        return torch.cat([self.chances_of(output, window) for window, (output, _) in outputs], 2)

    def anomaly(self, values: Any, learner: int = 0) -> Tensor:
        """Reconstruction errors `[people, features]`, NaN where the value is missing."""
        return torch.cat([self.errors_of(*part) for part in self._outputs(values, learner)], 1)

    def network(self, window: int = 0, learner: int = 0) -> nn.ModuleDict:
        """A copy of one member, as an ordinary `encoder` and `decoder` of scaled inputs."""
        with torch.random.fork_rng([]):
            network = self.new_network().to(self.layout.mean.device).eval()
        self.stack.get(self._member(window, learner), network)
        return network

    def _decode(self, weights: Weights, code: Tensor) -> Tensor:
        output = self.stack("decoder", weights, code).float()
        shape = self.outputs, self.layout.width
        if output.shape[2:] not in (shape, (shape[0] * shape[1],)):
            raise InputError(
                f"The decoder of {type(self).__name__} gives {list(output.shape[2:])} for each "
                f"person; it must give [outputs, features] = {list(shape)}, or that flattened."
            )
        return output.reshape(*output.shape[:2], *shape)

    def _member(self, window: int, learner: int) -> int:
        if not 0 <= learner < self.n_learners:
            raise InputError(f"This model has learners 0 to {self.n_learners - 1}, not {learner}.")
        return int(self.layout.member(window, torch.tensor(learner)))

    def _weights(self, window: int, learner: int) -> Weights:
        member = self._member(window, learner)
        return self.stack.weights(slice(member, member + 1))

    def checked(self, values: Any) -> Tensor:
        """An array or table as a tensor, if it has this model's features."""
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.array(values, dtype=np.float32))
        if values.shape[1:] != self.layout.centre.shape:
            raise InputError(
                f"The model reads people by {len(self.layout.centre)} features, "
                f"not {list(values.shape)}."
            )
        return values

    def _windows(self, values: Any, learner: int) -> Iterator[tuple[Weights, Tensor, Tensor]]:
        """Each window's weights, inputs `[1, people, width]` and targets."""
        values = self.checked(values)
        for window, span in enumerate(self.layout.windows):
            inputs, targets = self.prepare(values[:, span].to(self.layout.mean), window)
            yield self._weights(window, learner), inputs.nan_to_num()[None], targets

    def _outputs(self, values: Any, learner: int) -> list[tuple[Tensor, Tensor]]:
        """Each window's outputs and targets, without the padding."""
        parts = []
        with self.evaluating():
            for window, (weights, inputs, targets) in enumerate(self._windows(values, learner)):
                output, size = self.reconstruct(weights, inputs)[0][0], self.layout.size(window)
                parts.append((output[..., :size], targets[:, :size]))
        return parts

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Eval mode without gradients, for a while."""
        training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            self.train(training)
