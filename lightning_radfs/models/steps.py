"""Lightning's steps, on the engine of a fit."""

from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from lightning_radfs.ensemble.curves import Curves
from lightning_radfs.ensemble.engine import Engine, clip_each_member
from lightning_radfs.models.architecture import Architecture
from lightning_radfs.models.completion import complete, predicted
from lightning_radfs.models.trainer_options import check_callbacks, check_trainer


class Steps(Architecture, LightningModule):
    """What a Trainer calls in its loops. Subclass `Autoencoder`, which sets up the engine.

    One Lightning batch takes a wave of members through an epoch: `optimizer_step` runs
    `training_step` once for each of the wave's steps.
    """

    engine: Engine
    decay: bool
    _curves: Curves
    _stopping = False

    @property
    def _trial(self) -> bool:
        """Whether `fast_dev_run` or `lr_find` has set a budget of single steps."""
        return self.trainer.max_steps != -1

    def configure_callbacks(self) -> Any:
        # Some would fail in their own `setup`, which comes before the model's.
        check_callbacks(self.trainer)
        return []

    def configure_optimizers(self) -> Optimizer:
        return self.make_optimizer(self.parameters())

    def on_train_start(self) -> None:
        # Each rank trains members of its own, so DDP's wrapper has nothing to average.
        self.trainer.strategy.model, self._stopping = self, False

    def on_train_epoch_start(self) -> None:
        if not self._trial:
            check_trainer(self.trainer, "fit")  # A callback may have changed it.

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        return self.engine.loss()

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None
    ) -> None:
        epochs, groups = self.trainer.max_epochs or 0, optimizer.param_groups
        decay = self.decay and epochs > 0 and not self.trainer.lr_scheduler_configs
        done = None
        with self.engine.training(optimizer.optimizer, batch_idx, epoch, self._trial) as steps:
            for done in steps:
                for group in groups if decay else []:
                    first = group.setdefault("initial_lr", group["lr"])
                    group["lr"] = first * min(2 * (1 - done / epochs), 1)
                optimizer.step(optimizer_closure)
        if done is None:
            optimizer_closure()  # Lightning wants a loss even from a rank with nothing to train.

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Optimizer) -> None:
        # torch's `zero_grad` would add a thirtieth to a small step.
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def configure_gradient_clipping(
        self,
        optimizer: Optimizer,
        gradient_clip_val: Any = None,
        gradient_clip_algorithm: Any = None,
    ) -> None:
        if gradient_clip_val:
            # Lightning leaves a fused optimiser's gradients scaled.
            scaler = getattr(self.trainer.precision_plugin, "scaler", None)
            if scaler and optimizer.defaults.get("fused"):
                scaler.unscale_(optimizer)
            clip_each_member(optimizer, gradient_clip_val, gradient_clip_algorithm == "value")

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        # A stop, as by `max_time`, waits until every wave has had this epoch.
        self._stopping = self.trainer.should_stop or (self._stopping and batch_idx > 0)
        self.trainer.should_stop = self._stopping and (self.trainer.is_last_batch or self._trial)

    def on_train_epoch_end(self) -> None:
        if (loss := self._curves.training_loss()) is not None:
            self.log("train_loss", loss, prog_bar=True, sync_dist=True)

    def validation_step(self, batch: int, batch_idx: int) -> None:
        with torch.autocast(self.device.type, enabled=False):
            self._curves.measure(batch)

    def on_validation_epoch_end(self) -> None:
        held_out = self._curves.waves.splits.validation.any()
        logged: dict[str, Tensor] = {}
        for name, grid in self._curves.results().items():
            names = ["train_clean_loss" if name == "train_loss" else name]
            if held_out and name.startswith("val"):
                names.append(name.replace("val", "held_out"))
            if not held_out and name.startswith("train"):
                names.append(name.replace("train", "val"))
            logged |= dict.fromkeys(names, grid.mean())
            if len(grid) > 1:
                logged |= {f"{names[0]}/penalty_{at}": value for at, value in enumerate(grid)}
        # The time of `log` grows with the square of the names, and only a logger needs it here.
        if self.trainer.state.fn == "fit" and not self.trainer.loggers:
            self.trainer.callback_metrics.update(logged)
            logged = {name: value for name, value in logged.items() if name == "val_loss"}
        for name, value in logged.items():
            self.log(name, value, prog_bar=name == "val_loss", sync_dist=True)

    test_step, on_test_epoch_end = validation_step, on_validation_epoch_end

    def predict_step(self, batch: Any, batch_idx: int = 0) -> dict[str, Tensor]:
        """The model's best estimate of a block of people; see `completion.predicted`."""
        with torch.autocast(self.device.type, enabled=False):
            return predicted(self, batch[0] if isinstance(batch, list) else batch)

    def forward(self, values: Any, learner: int = 0) -> Tensor:
        """The networks' reconstruction or, with a reference panel, the completed dosages."""
        if self.reference is None:
            return super().forward(values, learner)
        return complete(self, values).dosages
