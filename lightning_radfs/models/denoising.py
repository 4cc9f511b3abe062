"""The denoising sparse autoencoder of Mapelli 2022."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.ensemble.sizing import size_for
from lightning_radfs.errors import InputError
from lightning_radfs.models import haplotype_network as paired
from lightning_radfs.models.base import PENALTY, Autoencoder
from lightning_radfs.models.checkpoint import LAYOUT_KEY
from lightning_radfs.models.layers import mlp
from lightning_radfs.models.warm_start import start_at_components
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.units import Code

MIN_CODED = 0.5  # of the variants, for the haplotypes to be the network that reconstructs
NARROWEST = 128  # It costs no more for each variant in a wider window.
EPOCH_PEOPLE = 32  # Its haplotypes come from everyone; these only tune two weights a variant.


class DenoisingSparseAE(Autoencoder):
    """Dosages in, genotype probabilities out, with a sparse code between them.

    Where the variants are in LD, the code is each person's two haplotypes. Elsewhere, and for any
    option below that describes one, it is that of a dense network with an L1 penalty.

    Args:
        layers: The encoder's widths, ending with the code; the decoder mirrors them. By default
            [90, 50], the paper's 90-50-90, and smaller on large cohorts.
        activation: relu, leaky_relu, elu, selu, gelu, silu, softplus, tanh, sigmoid or identity.
        denoising: If false, reconstruct the dosage itself under squared error, as the model that
            the paper compares with.
        warm_start: Start from the principal components of the training people, not at random.
        haplotypes: If false, learn and test no haplotypes.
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
        self._stage_needs, self._keep_dense = Needs(), False

    @property
    def categorical(self) -> bool:
        return self.denoising and self.categories > 0

    @property
    def epoch_people(self) -> int | None:
        return EPOCH_PEOPLE if self.haplotype_blocks else None

    def choose_windows(self, needs: Needs) -> list[slice] | None:
        data, device = self._data, self.spread.device
        self.haplotype_blocks, self._stage_needs = [], needs
        if self._keep_dense or not self.haplotypes or not self._plain or self._describes_dense:
            return super().choose_windows(needs)
        if self.transfer:
            self.haplotype_blocks = self.transfer.source.layout.blocks
            return super().choose_windows(needs)
        if needs.resampling or data.truth(device) is not None:
            return None
        blocks, features = paired.blocks_of(data.segments(device)), len(data.features)
        size = size_for(features)
        width = self.window or max(size.window, NARROWEST)
        if sum(map(len, blocks)) < MIN_CODED * features or width < paired.SLOTS:
            return None
        self.haplotype_blocks = [min(width // paired.SLOTS, len(blocks)), size.haplotypes]
        return paired.windows_of(blocks, features, width)

    def on_train_start(self) -> None:
        super().on_train_start()
        # A resumed or pretrained network has its haplotypes already.
        if (
            self.haplotype_blocks
            and not self.transfer
            and (self.stack.weights()["encoder/slot"] == paired.UNLEARNED).all()
        ):
            self._locus_code = code = self.learn_code()
            assert isinstance(code, HaplotypeCode)
            paired.take_haplotypes(self.stack, self.layout, code)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint.get("state_dict", {}).get(LAYOUT_KEY, {})
        if self._fitting and self.haplotype_blocks and not saved.get("blocks"):
            # Its run began in a release without haplotypes, so its dense network is what resumes.
            self._keep_dense = True
            self.expect(self._stage_needs)
            self.setup("fit")
            self._keep_dense = False
        super().on_load_checkpoint(checkpoint)

    def learn_code(self) -> Code | None:
        if not self._plain:
            return super().learn_code()
        data, ranks = self._data, self.spread
        if not self.haplotypes or not (segments := data.segments(ranks.device)):
            return None
        sites, phase = data.study.cohort.variants, data.phase(np.concatenate(segments))
        return HaplotypeCode(data.inputs(ranks.device), sites, segments, ranks, phase)

    @property
    def _describes_dense(self) -> bool:
        """Whether an option was given that means something only to the dense network."""
        usual = self.activation == "elu" and self.penalties == [PENALTY]
        return bool(self.layers) or not (usual and self.warm_start and self.denoising)

    @property
    def _plain(self) -> bool:
        """Whether the layers are this class's, and not a subclass's own."""
        return type(self).build is DenoisingSparseAE.build

    def scaling(self, values: Tensor) -> tuple[Tensor | float, Tensor | float]:
        # An input of 0 then stands for a missing call, and for nothing else.
        return (-1.0, 1.0) if self.haplotype_blocks else super().scaling(values)

    def latent(self, code: Tensor) -> tuple[Tensor, Tensor]:
        # Two copies in each block are as sparse as a code can be.
        return (
            (code, code.new_zeros(code.shape[:2]))
            if self.haplotype_blocks
            else super().latent(code)
        )

    def build(self, features: int, outputs: int) -> tuple[nn.Module, nn.Module]:
        if self.haplotype_blocks:
            pairs = paired.PairEncoder(features, *self.haplotype_blocks)
            return pairs, paired.PairDecoder(pairs)
        layers = self.layout.layers if self.layers is None else list(self.layers)
        encoder = mlp([features, *layers], self.activation, last_activation=True)
        return encoder, mlp([*reversed(layers), outputs * features], self.activation)

    def initialise(
        self, encoder: nn.Module, decoder: nn.Module, inputs: Tensor, targets: Tensor
    ) -> None:
        super().initialise(encoder, decoder, inputs, targets)
        if isinstance(decoder, paired.PairDecoder):
            decoder.frequency.copy_((targets.nanmean(0) / 2).nan_to_num())
            decoder.slot.fill_(paired.UNCODED if self.transfer else paired.UNLEARNED)
        elif self.warm_start and self.categories and self._plain:
            layers = [*encoder.modules(), *decoder.modules()]
            linear = [layer for layer in layers if isinstance(layer, nn.Linear)]
            start_at_components(linear, inputs, self.outputs)
