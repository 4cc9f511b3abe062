"""Run an ensemble's networks on data: in training, in scoring and after loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.stack import Weights
from lightning_radfs.errors import InputError
from lightning_radfs.models.ensemble import Ensemble
from lightning_radfs.stats.panel import flip


class Inference(Ensemble):
    """The computations of an `Autoencoder`, built from its hooks.

    `values` are `[people, features]` in the order of `layout.features`, in the units and for the
    alleles of the training file, with NaN where missing. `learner` picks one of `n_learners`.
    """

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
                self.code_of(weights, inputs.nan_to_num()[None])[0][0].flatten(1)
                for _, weights, inputs, _ in self._windows(values, learner)
            ]
        return torch.cat(codes, 1)

    def decode(self, codes: Any, learner: int = 0) -> Tensor:
        """The mean reconstruction `[people, features]` of latent codes."""
        layout, parts = self.layout, []
        codes = torch.as_tensor(codes, dtype=torch.float32, device=self.device)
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
            network = self._model.new_network().to(self.device).eval()
        self.stack.get(self._member(window, learner), network)
        return network

    def prepare(
        self, values: Tensor, window: int, truth: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Inputs and targets `[people, width]` from a window's values; both keep their NaN."""
        model, layout = self._model, self.layout
        span = layout.windows[window]
        flipped, centre, scale = (
            layout.pad(part[span], 1) for part in (layout.flipped, layout.centre, layout.scale)
        )

        def read(values: Tensor) -> tuple[Tensor, Tensor]:
            values = layout.pad(values)
            oriented = flip(values, flipped, self.categories) if self.categories else values
            return oriented, (model.transform(oriented) - centre).div_(scale)

        oriented, inputs = read(values)
        if truth is None:
            return inputs, model.target(oriented, inputs)
        return inputs, model.target(*read(truth)) + 0 * inputs

    def input_range(self, windows: list[int]) -> tuple[Tensor, Tensor] | None:
        """The least and greatest input `[windows, 1, width]`, where dosages have a range."""
        if not self.categories:
            return None
        ends = torch.tensor([[0.0], [self.categories - 1]], device=self.device)
        ranges = {}
        for window in set(windows):
            span = self.layout.windows[window]
            ranges[window] = self.prepare(ends.expand(2, span.stop - span.start), window)[0]
        both = torch.stack([ranges[window] for window in windows])
        return both.amin(1, keepdim=True), both.amax(1, keepdim=True)

    def reconstruct(self, weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Float32 outputs `[members, people, outputs, width]` and penalties `[members, people]`."""
        code, penalty = self.code_of(weights, inputs)
        return self._decode(weights, code), penalty

    def errors_of(self, output: Tensor, target: Tensor) -> Tensor:
        """The model's errors, NaN where the target is."""
        filled = target.nan_to_num().expand(*output.shape[:-2], -1)
        # Zero times NaN is NaN.
        return self._model.error(output, filled).add(target, alpha=0)

    def values_of(self, output: Tensor, window: int) -> Tensor:
        """The mean reconstruction `[..., features]` of a window, as the file counts it."""
        model, layout, span = self._model, self.layout, self.layout.windows[window]
        mean = model.expected(output)[..., : span.stop - span.start]
        if not model.categorical:
            mean = model.restore(mean, layout.centre[span], layout.scale[span])
        return layout.orient(mean, span)

    def chances_of(self, output: Tensor, window: int) -> Tensor:
        """A window's genotype probabilities `[..., categories, features]`, as the file counts."""
        if not self._model.categorical:
            raise InputError("This model reconstructs values, not genotype probabilities.")
        span = self.layout.windows[window]
        chances = output[..., : span.stop - span.start].softmax(-2)
        return torch.where(self.layout.flipped[span], chances.flip(-2), chances)

    def describe(self) -> str:
        """One sentence on the fitted ensemble, for the notes of a run."""
        layout, splits = self.layout, self.job.splits
        if self.frozen:
            people = "frozen at its pretrained weights"
        elif splits.groups[0]:
            people = "each trained on the controls left by one resampling for one endpoint"
        elif splits.scored.any():
            people = (
                f"each trained on the shared controls outside one of {splits.folds.max() + 1} folds"
            )
        else:
            people = "trained on everyone"
        linear = [layer for layer in self.stack.template.modules() if isinstance(layer, nn.Linear)]
        units = "-".join(str(layer.in_features) for layer in linear[1:])
        seen = f"all {layout.width:,} features"
        if len(layout.windows) > 1:
            seen = f"each of {len(layout.windows):,} windows of up to {layout.width:,} features"
        chosen = ", ".join(f"{layout.penalties[i]:g}" for i in layout.chosen.unique().tolist())
        grid = ", chosen on held-out controls" if len(layout.penalties) > 1 else ""
        return (
            f"Network: {type(self).__name__}{f' ({units})' if units else ''} with "
            f"{self.stack.weights_each:,} weights; an ensemble of {len(splits)} on {seen}, "
            f"{people}; epochs: {self.trainer.current_epoch}; penalty {chosen}{grid}."
        )

    def code_of(self, weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return self._model.latent(self.stack("encoder", weights, inputs).float())

    def _decode(self, weights: Weights, code: Tensor) -> Tensor:
        output = self.stack("decoder", weights, code).float()
        shape = self._model.outputs, self.layout.width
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

    def _windows(self, values: Any, learner: int) -> Iterator[tuple[int, Weights, Tensor, Tensor]]:
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.array(values, dtype=np.float32))
        if values.shape[1:] != self.layout.centre.shape:
            raise InputError(
                f"The model reads people by {len(self.layout.centre)} features, "
                f"not {list(values.shape)}."
            )
        for window, span in enumerate(self.layout.windows):
            block = values[:, span].to(self.device, torch.float32)
            yield window, self._weights(window, learner), *self.prepare(block, window)

    def _outputs(self, values: Any, learner: int) -> list[tuple[Tensor, Tensor]]:
        """Each window's outputs and targets, without the padding."""
        parts = []
        with self.evaluating():
            for window, weights, inputs, targets in self._windows(values, learner):
                span = self.layout.windows[window]
                output = self.reconstruct(weights, inputs.nan_to_num()[None])[0][0]
                parts.append(
                    (output[..., : span.stop - span.start], targets[:, : span.stop - span.start])
                )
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
