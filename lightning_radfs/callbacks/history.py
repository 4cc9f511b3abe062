"""Training curves."""

import math
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning.pytorch import Trainer
from torch import Tensor
from torchmetrics.functional.classification import binary_auroc, multiclass_accuracy

from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.models.base import Autoencoder


class TrainingHistory(Stage):
    """Loss, accuracy and mean per-variant AUC on training people and on held-out controls.

    The curves follow the first learner of the first window, on uncorrupted inputs. The loss is
    the mean error of a call, and the AUC tells carriers of the minor allele from the rest. They
    are also logged, as `train_loss`, `held_out_auc` and so on.

    Args:
        enabled: Whether to measure.
        points: The most epochs to measure at, spread evenly.
        people: The most people of each kind to measure on.
    """

    def __init__(self, enabled: bool = True, points: int = 8, people: int = 500) -> None:
        super().__init__(enabled)
        self.points, self.people = points, people
        self.rows: list[list[Any]] = []

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        self.rows = []

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        epoch, epochs = trainer.current_epoch + 1, max(trainer.max_epochs or 0, 1)
        if not self.enabled or (epochs - epoch) % math.ceil(epochs / max(self.points, 1)):
            return
        # Rank 0 trains the first wave, which holds the first learner at every penalty.
        rows = trainer.strategy.broadcast(
            self._measure(pl_module) if trainer.is_global_zero else []
        )
        self.rows += [[epoch, *row] for row in rows]
        pl_module.log_dict({f"{row[1]}_{row[2]}": row[3] for row in rows if row[0] == 0})

    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        rows = pd.DataFrame(self.rows, columns=["epoch", "penalty", "split", "metric", "value"])
        chosen = rows[rows.penalty == int(pl_module.layout.chosen[0])]
        pl_module.results.history = chosen.drop(columns="penalty").reset_index(drop=True)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def _measure(self, model: Autoencoder) -> list[list[Any]]:
        (inputs, targets), splits, rows = model.job.windows[0], model.job.splits, []
        for split, mask in (("train", splits.train[0]), ("held_out", splits.validation[0])):
            people = np.flatnonzero(mask)[: self.people]
            for penalty in range(len(model.layout.penalties) if len(people) else 0):
                with model.evaluating():
                    weights = model.stack.weights(slice(penalty, penalty + 1))
                    output = model.reconstruct(weights, inputs[people].nan_to_num()[None])[0][0]
                    metrics = _metrics(model, output, targets[people])
                rows += [[penalty, split, name, float(value)] for name, value in metrics.items()]
        return rows


def _metrics(model: Autoencoder, output: Tensor, target: Tensor) -> dict[str, Tensor]:
    metrics = {"loss": model.errors_of(output, target).nanmean()}
    if not model.categories or output.isnan().any():
        return metrics
    if model.categorical:
        guess, carrier = output.argmax(1), 1 - output.softmax(1)[:, 0]
    else:
        centre, scale = (
            model.layout.pad(part[model.layout.windows[0]])
            for part in (model.layout.centre, model.layout.scale)
        )
        carrier, target = (
            model.restore(x, centre, scale) for x in (model.expected(output), target)
        )
        guess = carrier.nan_to_num().round().clamp(0, model.categories - 1).long()
    calls = target.round().nan_to_num(-1).long()
    metrics["accuracy"] = multiclass_accuracy(
        guess, calls, model.categories, average="micro", ignore_index=-1, validate_args=False
    )
    varied = ((calls == 0).any(0) & (calls > 0).any(0)).nonzero()[:, 0]
    areas = [
        binary_auroc(carrier[:, j], calls[:, j].clamp(max=1), ignore_index=-1, validate_args=False)
        for j in varied
    ]
    if areas:
        metrics["auc"] = torch.stack(areas).mean()
    return metrics
