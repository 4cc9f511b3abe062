"""Training curves."""

import math
from itertools import product
from typing import Any

import pandas as pd
from lightning.pytorch import Trainer

from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder

LOGGED = {
    (split, metric): f"{prefix}_{metric}"
    for split, prefix in {"train": "train", "held_out": "val"}.items()
    for metric in ("loss", "accuracy", "auc")
} | {("train", "loss"): "train_clean_loss"}


class TrainingHistory(Stage):
    """Keep the loss, accuracy and AUC that the model logs on uncorrupted inputs, for the report.

    Of a grid of penalties, it keeps the curves of the chosen one.

    Args:
        enabled: Whether to keep them.
        points: The most epochs to keep, spread evenly.
        people: The most people of each kind that each network is measured on.
    """

    provides = "history"

    def __init__(self, enabled: bool = True, points: int = 8, people: int = 500) -> None:
        super().__init__(enabled)
        if min(points, people) < 1:
            raise InputError("history.points and history.people must be 1 or more.")
        self.points, self.people = points, people
        self.rows: list[list[Any]] = []

    @property
    def needs(self) -> Needs:
        return Needs(watched_people=self.people)

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        self.rows = [] if stage == "fit" else self.rows

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self.enabled and trainer.state.fn == "fit" and not trainer.sanity_checking:
            epoch, grid = trainer.current_epoch + 1, len(pl_module.layout.penalties)
            held_out = pl_module.engine.splits.validation.any()
            for penalty, (key, name) in product(range(grid), LOGGED.items()):
                name += f"/penalty_{penalty}" * (grid > 1)
                if name in trainer.callback_metrics and (held_out or key[0] == "train"):
                    self.rows.append([epoch, penalty, *key, float(trainer.callback_metrics[name])])

    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        rows = pd.DataFrame(self.rows, columns=["epoch", "penalty", "split", "metric", "value"])
        rows = rows[rows.pop("penalty") == int(pl_module.layout.chosen[0])]
        epochs = rows.epoch.unique()[::-1]
        kept = epochs[:: max(math.ceil(len(epochs) / self.points), 1)]
        pl_module.results.history = rows[rows.epoch.isin(kept)].reset_index(drop=True)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]
