"""What the ranking starts from: a trained model's view of the data, and the labelled samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from lightning_radfs.ranking.pseudo_samples import Decoder


@dataclass(frozen=True)
class Embedding:
    """All samples, as an autoencoder that was trained without labels sees them.

    Attributes:
        names: Of the features.
        values: `[samples, features]` in the input's units, NaN where missing.
        latent: `[samples, dimensions]`.
        scale: From the input's units to the model's scale.
        unscale: The way back.
        decode: Latent codes to features, on the model's scale.
        noise: The variance of each feature that the decoder leaves, if the model has learned it.
    """

    names: np.ndarray
    values: Tensor
    latent: Tensor
    scale: Callable[[Tensor], Tensor]
    unscale: Callable[[Tensor], Tensor]
    decode: Decoder
    noise: Tensor | None


@dataclass(frozen=True)
class Samples:
    """The labelled samples of one endpoint.

    Attributes:
        values: `[samples, features]`, complete.
        centres: What each sample's pseudo-samples scatter round: `values`, or its reconstruction.
        latent: `[samples, dimensions]`.
        case: Boolean.
        groups: Samples of one patient share a number.
    """

    values: Tensor
    centres: Tensor
    latent: Tensor
    case: Tensor
    groups: Tensor

    def take(self, rows: Tensor) -> Self:
        values = self.values[rows]
        return replace(
            self,
            values=values,
            centres=values if self.centres is self.values else self.centres[rows],
            latent=self.latent[rows],
            case=self.case[rows],
            groups=self.groups[rows],
        )
