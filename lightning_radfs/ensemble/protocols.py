"""What the engine needs from a model and from data, and what stages may ask of it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble.layout import EnsembleLayout
from lightning_radfs.ensemble.stack import Stack, Weights
from lightning_radfs.stats.sources import Genotypes

Pair = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Needs:
    """What a stage needs of the training before it. The defaults ask for nothing.

    Attributes:
        held_out: Everyone must be scored by a learner that did not train on them.
        everyone_trains: The labels must play no part, so there are no folds.
        resampling: The paper's learners for each endpoint in place of cross-fitting, trained on
            the "shared" controls or on the endpoint's "own".
        validated: A callback acts on `val_loss`, so even a fit without folds holds some people out.
        watched_people: The most people that a member's curves are measured on during a fit.
    """

    held_out: bool = False
    everyone_trains: bool = False
    resampling: str | None = None
    validated: bool = False
    watched_people: int | None = None


class Data(Protocol):
    """See `data.base.FeatureDataModule`."""

    features: pd.DataFrame
    endpoints: pd.DataFrame
    groups: np.ndarray
    categories: int
    counts: bool

    def inputs(self, device: torch.device) -> Genotypes: ...
    def truth(self, device: torch.device) -> Genotypes | None: ...
    def windows(self, width: int, device: torch.device) -> list[slice]: ...
    def locate(self, trained: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[str]]: ...
    def reorder(self, order: np.ndarray) -> None: ...


class Model(Protocol):
    """See `models.architecture.Architecture`, and `models.base.Autoencoder` for the options."""

    layout: EnsembleLayout
    stack: Stack
    learners: int | None
    folds: int | None
    window: int | None
    wave_size: int | None
    batch_size: int | None
    penalties: list[float]
    noise: float
    masking: float
    frozen: bool
    haplotype_blocks: list[int]

    @property
    def epoch_people(self) -> int | None: ...
    @property
    def categorical(self) -> bool: ...
    @property
    def outputs(self) -> int: ...
    def transform(self, values: Tensor) -> Tensor: ...
    def scaling(self, values: Tensor) -> tuple[Tensor | float, Tensor | float]: ...
    def restore(self, expected: Tensor, centre: Tensor, scale: Tensor) -> Tensor: ...
    def expected(self, output: Tensor) -> Tensor: ...
    def new_network(self) -> nn.ModuleDict: ...
    def initialise(
        self, encoder: nn.Module, decoder: nn.Module, inputs: Tensor, targets: Tensor
    ) -> None: ...
    def prepare(self, values: Tensor, window: int, truth: Tensor | None = None) -> Pair: ...
    def code_of(self, weights: Weights, inputs: Tensor) -> Pair: ...
    def reconstruct(self, weights: Weights, inputs: Tensor) -> Pair: ...
    def loss(self, weights: Weights, inputs: Tensor, target: Tensor, weight: Tensor) -> Tensor: ...
    def errors_of(self, output: Tensor, target: Tensor) -> Tensor: ...
    def values_of(self, output: Tensor, window: int) -> Tensor: ...
    def chances_of(self, output: Tensor, window: int) -> Tensor: ...
