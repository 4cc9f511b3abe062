"""The variational autoencoder of extreme pseudo-sampling."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.ensemble.stack import Weights
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.layers import mlp
from lightning_radfs.models.likelihoods import LIKELIHOODS, LOG_NOISE_FLOOR, Gaussian
from lightning_radfs.stats.depth import at_common_depth
from lightning_radfs.stats.optimizers import OPTIMIZERS
from lightning_radfs.stats.svd import thin_svd

CONTINUOUS_LAYERS = [32]
# Continuous features start from principal components, which large or noisy steps would undo.
CONTINUOUS_TRAINING = {"learning_rate": 1e-3, "batch_size": 128, "masking": 0.0, "noise": 0.0}
SCORING_PAIRS = 4


class FeatureNoise(nn.Module):
    """Puts each feature's learned log noise beside its mean."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.log_noise = nn.Parameter(torch.zeros(features))

    def forward(self, mean: Tensor) -> Tensor:
        return torch.stack([mean, self.log_noise.clamp(min=LOG_NOISE_FLOOR).expand_as(mean)], -2)


class VAE(Autoencoder):
    """A variational autoencoder for expression, counts or genotypes.

    Its errors are reconstruction probabilities: minus the log probability of each value, under the
    mixture of the decoder's outputs over the person's posterior.

    Args:
        layers: The encoder's widths, ending with the latent dimension; the decoder mirrors them.
            A single width gives a linear VAE, started from principal components. By default [32]
            for continuous features, and as `DenoisingSparseAE` for genotypes.
        activation: Between hidden layers, as in `DenoisingSparseAE`.
        likelihood: gaussian, bernoulli, negative_binomial or categorical. By default categorical
            for genotypes and gaussian otherwise.
        scale: Standardise each feature; for bernoulli, bring it within 0 to 1.
        optimizer: adam, adamw, rmsprop or sgd.
        penalty: The weight β of the Kullback-Leibler divergence.
        learning_rate: By default 0.001 for continuous features, and 0.003 for genotypes.
        batch_size: By default 128 for continuous features.
        masking: The largest share of inputs hidden in training: none for continuous features.
        noise: The largest SD of the noise added in training: none for continuous features.
    """

    def __init__(
        self,
        layers: list[int] | None = None,
        activation: str = "leaky_relu",
        likelihood: str | None = None,
        scale: bool = True,
        optimizer: str = "adam",
        penalty: float | list[float] = 1.0,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        masking: float | None = None,
        noise: float | None = None,
        **kwargs: Any,
    ) -> None:
        options = zip(CONTINUOUS_TRAINING, (learning_rate, batch_size, masking, noise), strict=True)
        given: dict[str, Any] = {name: value for name, value in options if value is not None}
        super().__init__(penalty=penalty, **given, **kwargs)
        if layers is not None and not len(layers):
            raise InputError("The model's layers must hold at least the latent dimension.")
        if likelihood not in (None, "categorical", *LIKELIHOODS):
            known = ", ".join(LIKELIHOODS)
            raise InputError(f"Unknown likelihood {likelihood!r}; use {known} or categorical.")
        if optimizer not in OPTIMIZERS:
            raise InputError(f"Unknown optimizer {optimizer!r}; use {', '.join(OPTIMIZERS)}.")
        self.layers, self.activation, self.likelihood = layers, activation, likelihood
        self.scale, self.optimizer, self._given = scale, optimizer, given

    @property
    def categorical(self) -> bool:
        return self.likelihood == "categorical" or (not self.likelihood and self.categories > 0)

    @property
    def outputs(self) -> int:
        return self.categories if self.categorical else self._family.outputs

    @property
    def _family(self) -> Gaussian:
        return LIKELIHOODS[self.likelihood or "gaussian"]

    @property
    def _widths(self) -> list[int]:
        return list(self.layers or (self.layout.layers if self.categories else CONTINUOUS_LAYERS))

    @property
    def _starts_from_components(self) -> bool:
        return len(self._widths) == 1 and not self.categories

    def suit(self, categories: int, counts: bool) -> None:
        super().suit(categories, counts)
        if self.categorical and not categories:
            raise InputError("The categorical likelihood is for genotypes; use gaussian.")
        if self.likelihood == "negative_binomial" and not counts:
            raise InputError(
                "The negative_binomial likelihood needs counts, and these are not whole "
                "numbers of reads. Use gaussian, or say that they are with counts=true."
            )
        for name, value in CONTINUOUS_TRAINING.items():
            if not categories and name not in self._given and self.hparams.get(name) is None:
                setattr(self, name, value)

    def allocate(self, layout: EnsembleLayout) -> None:
        if self.transfer and not (layout.categories or self.frozen):
            self._move_to_cohort(layout)
        super().allocate(layout)

    def _move_to_cohort(self, layout: EnsembleLayout) -> None:
        """Take a new tissue's or platform's level and unit, but keep the relative scales."""
        values = self._data.inputs(layout.scale.device)
        centre, scale = (torch.as_tensor(x) for x in self.scaling(self.transform(values[:])))
        assert self.transfer is not None
        shared = torch.from_numpy(self.transfer.columns >= 0).to(layout.scale.device)
        layout.centre[:] = centre
        if self.likelihood == "bernoulli":
            layout.scale[:] = torch.where(scale > 0, scale, 1)
        elif (ratio := (scale / layout.scale)[shared].median()) > 0:
            layout.scale[shared] *= ratio

    def build(self, features: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        *hidden, latent = self._widths
        encoder = mlp([features, *hidden, 2 * latent], self.activation)
        if self.categorical or outputs == 1:
            return encoder, mlp([latent, *reversed(hidden), outputs * features], self.activation)
        decoder = mlp([latent, *reversed(hidden), features], self.activation)
        return encoder, decoder.append(FeatureNoise(features))

    def initialise(self, encoder: Any, decoder: Any, inputs: Tensor, targets: Tensor) -> None:
        """Start at each feature's mean and, if linear, at the optimum for equal noise: PCA."""
        if self.categorical:
            return super().initialise(encoder, decoder, inputs, targets)
        linked = self._family.link(targets)
        level = linked.nanmean(0).nan_to_num()
        unexplained = (linked - level).nan_to_num_()
        last = decoder[-self.outputs]
        last.bias.copy_(level)
        if self._starts_from_components:
            codes = _start_encoder(encoder[0], inputs)
            last.weight.copy_(unexplained.T @ codes / len(codes))
            unexplained.addmm_(codes, last.weight.T, alpha=-1)
        if self.outputs == 2:
            variance = unexplained.square_().mean(0)
            decoder[-1].log_noise.copy_(variance.log().clamp(min=LOG_NOISE_FLOOR))
        return None

    def make_optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        first, *others = parameters
        # Adam moves every weight alike, so a code that sums thousands of them moves that much more.
        slower = min(30 / self.layout.width, 1) if self._starts_from_components else 1
        groups = [{"params": [first], "lr": self.learning_rate * slower}, {"params": others}]
        fused = {"fused": True} if self.optimizer.startswith("adam") else {}
        return OPTIMIZERS[self.optimizer](groups, self.learning_rate, **fused)

    def prepare(
        self, values: Tensor, window: int, truth: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        if self.counts:
            span, features = self.layout.windows[window], self.layout.features
            reference = (features[name][span] for name in ("typical_count", "depth_weight"))
            values = at_common_depth(values, *map(values.new_tensor, reference))
        return super().prepare(values, window, truth)

    def transform(self, values: Tensor) -> Tensor:
        return values.log1p() if self.counts else values

    def scaling(self, values: Tensor) -> tuple[Tensor | float, Tensor | float]:
        if not self.scale:
            if self.likelihood == "bernoulli" and ((values < 0) | (values > 1)).any():
                raise InputError("Without scaling, bernoulli needs values from 0 to 1.")
            return 0.0, 1.0
        if self.likelihood != "bernoulli":
            return super().scaling(values)
        least = values.nan_to_num(torch.inf).amin(1)
        return least, values.nan_to_num(-torch.inf).amax(1) - least

    def target(self, values: Tensor, scaled: Tensor) -> Tensor:
        return values if self.likelihood == "negative_binomial" else super().target(values, scaled)

    def restore(self, expected: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
        if self.likelihood == "negative_binomial":
            return expected
        values = super().restore(expected, centre, scale)
        return values.clamp(0, 30).expm1() if self.counts else values

    def latent(self, code: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = _posterior(code)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(-1) / 2
        if self.training:
            mean = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return mean, divergence

    def reconstruct(self, weights: Weights, inputs: Tensor) -> tuple[Tensor, Tensor]:
        if self.training:
            return super().reconstruct(weights, inputs)
        code = self.stack("encoder", weights, inputs).float()
        mean, log_variance = _posterior(code)
        # The same draws for everyone, so that a score does not depend on who else is scored.
        steps = torch.randn(SCORING_PAIRS, mean.shape[-1], generator=torch.Generator()).to(mean)
        sd = (log_variance / 2).exp()
        outputs = torch.stack([self._decode(weights, mean + sd * s) for s in (*steps, *-steps)])
        if self.categorical:
            return outputs.softmax(-2).mean(0).clamp(min=1e-30).log(), self.latent(code)[1]
        return self._family.mixed(outputs), self.latent(code)[1]

    def error(self, output: Tensor, target: Tensor) -> Tensor:
        return (super().error if self.categorical else self._family.error)(output, target)

    def expected(self, output: Tensor) -> Tensor:
        return super().expected(output) if self.categorical else self._family.mean(output)

    def noise_variance(self) -> Tensor | None:
        """Under the Gaussian likelihood, the learned noise of each scaled feature."""
        if self.categorical or self.likelihood not in (None, "gaussian"):
            return None
        parts = [
            self.network(window).get_submodule("decoder")[-1].log_noise[: span.stop - span.start]  # type: ignore[index]
            for window, span in enumerate(self.layout.windows)
        ]
        return torch.cat(parts).detach().exp()


def _posterior(code: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_variance = code.chunk(2, -1)
    return mean, log_variance.clamp(-20, 10)


def _start_encoder(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Make a layer give principal components of variance 1, and return those of `inputs`."""
    count, latent, mean = len(inputs), layer.out_features // 2, inputs.mean(0)
    left, right = thin_svd(inputs - mean)
    # Any more would reproduce the samples or features themselves, and leave no noise to learn.
    used = min(latent, max(len(right) // 3, 1), len(right))
    squares = right.norm(dim=1).square()
    noise = squares[used:].sum() / max(inputs.shape[1] - used, 1)
    layer.weight.zero_()
    layer.weight[:used] = right[:used] * count**0.5 / squares[:used, None]
    layer.bias.copy_(-layer.weight @ mean)
    layer.bias[latent : latent + used] = (noise / squares[:used]).clamp(1e-6, 1).log()
    return nn.functional.pad(left[:, :used] * count**0.5, (0, latent - used))
