"""What a model needs from its DataModule."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import LightningDataModule

from lightning_radfs.errors import InputError
from lightning_radfs.options import Configured
from lightning_radfs.results.run import Results
from lightning_radfs.stats.sources import Genotypes


class FeatureDataModule(Configured, LightningDataModule, ABC):
    """Features of some people, read by blocks, and those people's endpoints.

    Every learner draws its own batches on the device, so the model says what the loaders give.
    """

    @property
    @abstractmethod
    def features(self) -> pd.DataFrame:
        """A row for each feature, of plain values: its `name`, and whatever else aligns it."""

    @property
    @abstractmethod
    def endpoints(self) -> pd.DataFrame:
        """People by endpoints, indexed by ID: 1 case, 0 non-case, NaN unknown."""

    @property
    def categories(self) -> int:
        """The number of genotype classes, or 0 for continuous features."""
        return 0

    @property
    def counts(self) -> bool:
        """Whether the values are read counts."""
        return False

    @property
    def groups(self) -> np.ndarray:
        """A number for each person. No fold parts those who share one."""
        return np.arange(len(self.endpoints))

    @abstractmethod
    def inputs(self, device: torch.device) -> Genotypes:
        """Float32 `[features, people]` on a device, NaN where missing."""

    def truth(self, device: torch.device) -> Genotypes | None:
        """The true values behind noisy inputs, if they are known."""
        return None

    def windows(self, width: int, device: torch.device) -> list[slice]:
        """The runs of features that single networks see. Unordered features are one window."""
        return [slice(0, len(self.features))]

    def segments(self, device: torch.device) -> list[np.ndarray]:
        """The runs of variants in which LD makes haplotypes; see `ld_segments`."""
        return []

    def phase(self, variants: np.ndarray) -> torch.Tensor | None:
        """The `[variants, 2 x people]` alleles of some variants, if the file is phased."""
        return None

    def locate(self, trained: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Each feature's row among a trained model's `features` and their `mean`, or -1; whether
        it counts the other allele; and notes."""
        rows = pd.Index(trained["name"]).get_indexer(self.features["name"])
        note = f"{(rows >= 0).sum():,} of {len(trained):,} features were found by name."
        return rows, np.zeros(len(rows), dtype=bool), [note]

    def reorder(self, order: np.ndarray) -> None:
        """Put the features in the order that a trained model's windows need."""
        raise InputError("Sort the features as the trained model has them.")

    def new_results(self) -> Results:
        """The results of a fit that is about to start."""
        return Results(endpoints=self.endpoints, n_features=len(self.features))

    def train_dataloader(self) -> Any:
        return self._batches("train")

    def val_dataloader(self) -> Any:
        return self._batches("val")

    def test_dataloader(self) -> Any:
        return self._batches("test")

    def predict_dataloader(self) -> Any:
        return self._batches("predict")

    def _batches(self, stage: str) -> Any:
        if self.trainer is None:
            raise InputError("The loaders depend on the model; give this DataModule to a Trainer.")
        model: Any = self.trainer.lightning_module
        return model.batches(stage)
