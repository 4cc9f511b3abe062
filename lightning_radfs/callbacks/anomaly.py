"""Each person's anomaly score."""

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer
from torch import Tensor

from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.stats.missing import observed

RUN = 16  # windows that a rank scores at a time


class AnomalyScoring(Stage):
    """Score each person by their mean reconstruction error, from learners that held them out.

    Args:
        enabled: Whether the stage runs.
    """

    provides = "samples"

    @property
    def needs(self) -> Needs:
        return Needs(held_out=True)

    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        reconstruction, endpoints = pl_module.reconstruction, pl_module.results.endpoints

        def totals(windows: range) -> Tensor:
            total = torch.zeros(2, len(endpoints), dtype=torch.float64, device=pl_module.device)
            for window in windows:
                errors = reconstruction.errors(window)[0]
                total += torch.stack([errors.nansum(0), observed(errors).sum(0)])
            return total

        # The runs do not depend on the number of ranks, so neither does the order of the sums.
        windows = range(len(reconstruction.windows))
        runs = [windows[start : start + RUN] for start in windows[::RUN]]
        error, called = torch.stack(pl_module.spread(totals, runs)).sum(0).cpu()
        worst = endpoints.max(axis=1).to_numpy(dtype=float)
        folds = pd.Series(pl_module.engine.splits.folds + 1, dtype="Int64")
        pl_module.results.samples = pd.DataFrame(
            {
                "sample": endpoints.index,
                "status": np.select([worst == 1, worst == 0], ["case", "control"], "unknown"),
                "fold": folds.mask(folds == 0),
                "anomaly_score": (error / called).numpy(),
            }
        )
