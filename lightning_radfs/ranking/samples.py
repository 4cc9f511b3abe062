"""What the ranking starts from: a trained model's view of the data, and the labelled samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lightning_radfs.ranking.blocks import LabelBlocks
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
        unit: One step of the model's scale in the input's units; for counts, in doublings.
        decode: Latent codes to features, on the model's scale.
        noise: The variance of each feature that the decoder leaves, if the model has learned it.
        pretrained: Whether the model has learned from other cohorts.
    """

    names: np.ndarray
    values: Tensor
    latent: Tensor
    scale: Callable[[Tensor], Tensor]
    unscale: Callable[[Tensor], Tensor]
    unit: Tensor
    decode: Decoder
    noise: Tensor | None
    pretrained: bool


@dataclass(frozen=True)
class Samples:
    """The labelled samples of one endpoint.

    Attributes:
        values: `[samples, features]`, complete, and less their fit on the covariates.
        centres: What each sample's pseudo-samples scatter round: `values`, or its reconstruction.
        latent: `[samples, dimensions]`.
        basis: The intercept, then the covariates. They are orthonormal over all labelled samples.
        blocks: The labels, patients and strata.
    """

    values: Tensor
    centres: Tensor
    latent: Tensor
    basis: Tensor
    blocks: LabelBlocks

    @property
    def case(self) -> Tensor:
        return torch.tensor(self.blocks.case, device=self.values.device)

    def split(self, train: np.ndarray) -> tuple[Self, Tensor]:
        """The samples of `train`, and the values of the others, with covariates fitted on `train`.

        A fit on everyone makes a batch's residuals sum to 0, so that a held-out sample would
        lean against the others.
        """
        rows = torch.tensor(train, device=self.values.device)
        basis = self.basis[rows]
        inverse = torch.linalg.pinv(basis.T @ basis, atol=1e-4, hermitian=True) @ basis.T
        values = self.values.addmm(self.basis, inverse @ self.values[rows], alpha=-1)
        centres = own = values[rows]
        if self.centres is not self.values:
            centres = self.centres[rows] - basis @ (inverse @ self.centres[rows])
        blocks = self.blocks.take(train)
        part = replace(
            self, values=own, centres=centres, latent=self.latent[rows], basis=basis, blocks=blocks
        )
        return part, values[~rows]
