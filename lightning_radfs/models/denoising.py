"""The denoising sparse autoencoder of Mapelli 2022."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.layers import mlp
from lightning_radfs.models.warm_start import start_at_components
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.units import Code


class DenoisingSparseAE(Autoencoder):
    """Dosages in, genotype probabilities out, with an L1 penalty on the latent code.

    Args:
        layers: The encoder's widths, ending with the code; the decoder mirrors them. By default
            [90, 50], the paper's 90-50-90, and smaller on large cohorts.
        activation: relu, leaky_relu, elu, selu, gelu, silu, softplus, tanh, sigmoid or identity.
        denoising: If false, reconstruct the dosage itself under squared error, as the model that
            the paper compares with.
        warm_start: Start from the principal components of the training people, not at random.
        haplotypes: Where the variants are in LD, learn each person's two haplotypes as the code.
    """

    def __init__(
        self,
        layers: list[int] | None = None,
        activation: str = "elu",
        denoising: bool = True,
        warm_start: bool = True,
        haplotypes: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if layers is not None and not len(layers):
            raise InputError("The model's layers must hold at least the width of the code.")
        self.layers, self.activation, self.denoising = layers, activation, denoising
        self.warm_start, self.haplotypes = warm_start, haplotypes

    @property
    def categorical(self) -> bool:
        return self.denoising and self.categories > 0

    def learn_code(self) -> Code | None:
        if type(self).build is not DenoisingSparseAE.build:
            return super().learn_code()
        data, ranks = self._data, self.spread
        if not self.haplotypes or not (segments := data.segments(ranks.device)):
            return None
        sites, phase = data.study.cohort.variants, data.phase(np.concatenate(segments))
        return HaplotypeCode(data.inputs(ranks.device), sites, segments, ranks, phase)

    def build(self, features: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        layers = self.layout.layers if self.layers is None else list(self.layers)
        encoder = mlp([features, *layers], self.activation, last_activation=True)
        return encoder, mlp([*reversed(layers), outputs * features], self.activation)

    def initialise(
        self, encoder: nn.Module, decoder: nn.Module, inputs: Tensor, targets: Tensor
    ) -> None:
        super().initialise(encoder, decoder, inputs, targets)
        # A subclass's own layers may not be the plain chain that the start is made for.
        if self.warm_start and self.categories and type(self).build is DenoisingSparseAE.build:
            layers = [*encoder.modules(), *decoder.modules()]
            linear = [layer for layer in layers if isinstance(layer, nn.Linear)]
            start_at_components(linear, inputs, self.outputs)
