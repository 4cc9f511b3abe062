"""Each person's anomaly score."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer
from torch import Tensor

from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.reconstruction import require_scored


class AnomalyScoring(Stage):
    """Score each person by their mean reconstruction error, from learners that held them out.

    Args:
        enabled: Whether the stage runs.
    """

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self.enabled and hasattr(pl_module, "job"):
            require_scored(pl_module.job)

    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        reconstruction = pl_module.reconstruction

        def totals(window: int) -> Tensor:
            errors = reconstruction.errors(window)[0]
            return torch.stack([errors.nansum(0), len(errors) - errors.isnan().sum(0)])

        windows = pl_module.spread(totals, range(len(reconstruction.windows)))
        error, observed = torch.stack(windows).cpu().sum(0, dtype=torch.float64)
        endpoints = pl_module.results.endpoints
        worst = endpoints.max(axis=1).to_numpy(dtype=float)
        folds = pd.Series(pl_module.job.splits.folds + 1, dtype="Int64")
        pl_module.results.samples = pd.DataFrame(
            {
                "sample": endpoints.index,
                "status": np.select([worst == 1, worst == 0], ["case", "control"], "unknown"),
                "fold": folds.mask(folds == 0),
                "anomaly_score": (error / observed).numpy(),
            }
        )
