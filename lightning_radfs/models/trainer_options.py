"""The options of Lightning's Trainer that cannot work on an ensemble."""

from typing import Any

from lightning.pytorch import Trainer, callbacks
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from lightning_radfs.errors import InputError

PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")
_NO_WEIGHTS = "the networks are built, and shared among processes, only once the fit has begun"
REFUSED_CALLBACKS = {
    callbacks.BatchSizeFinder: "memory is set by the model's wave_size, not by its batch_size",
    callbacks.ModelPruning: _NO_WEIGHTS,
    callbacks.StochasticWeightAveraging: _NO_WEIGHTS,
    callbacks.WeightAveraging: _NO_WEIGHTS,
}


def check_trainer(trainer: Any, stage: str) -> None:
    """Refuse them in one line. A batch is a whole wave of networks, so none may be left out."""
    fit = stage == "fit"
    refused: dict[str, object] = {
        f"Use one of the precisions {', '.join(PRECISIONS)}.": trainer.precision not in PRECISIONS,
        "Networks are not sharded: use the strategy auto, ddp or ddp_spawn.": not isinstance(
            trainer.strategy, SingleDeviceStrategy | DDPStrategy
        ),
        "accumulate_grad_batches would mix different networks; raise the model's batch_size.": fit
        and trainer.accumulate_grad_batches != 1,
        # Lightning keeps this option nowhere public.
        "sync_batchnorm cannot apply: each network trains on one device.": fit
        and getattr(vars(trainer).get("_accelerator_connector"), "_layer_sync", None),
    }
    if not trainer.fast_dev_run:
        refused |= {
            "limit_train_batches and overfit_batches would leave some networks untrained; lower "
            "max_epochs, or use fast_dev_run.": fit
            and (trainer.overfit_batches or not _all(trainer.limit_train_batches)),
            "max_steps and min_steps would train some networks longer than others; use max_epochs "
            "and min_epochs.": fit and (trainer.max_steps != -1 or trainer.min_steps),
            "val_check_interval would measure some networks an epoch late; use "
            "check_val_every_n_epoch.": fit and not _all(getattr(trainer, "val_check_interval", 0)),
            "limit_val_batches and limit_test_batches would leave some networks unmeasured; only 0 "
            "and 1.0 work.": any(
                limit and not _all(limit)
                for limit in (trainer.limit_val_batches, trainer.limit_test_batches)
            ),
        }
    for message, applies in refused.items():
        if applies:
            raise InputError(message)


def check_callbacks(trainer: Any) -> None:
    """Refuse those of Lightning's callbacks that cannot work."""
    for callback in trainer.callbacks:
        for kind, reason in REFUSED_CALLBACKS.items():
            if isinstance(callback, kind):
                raise InputError(f"{type(callback).__name__} cannot apply: {reason}.")


def watches_validation(trainer: Trainer) -> bool:
    """Whether a callback stops the fit, or keeps its best weights, by a validation measure."""
    watchers = (*trainer.early_stopping_callbacks, *trainer.checkpoint_callbacks)
    watched = any(
        str(getattr(w, "monitor", "")).startswith(("val_", "held_out_")) for w in watchers
    )
    if watched and not trainer.limit_val_batches:
        raise InputError("limit_val_batches=0 turns off the measure that a callback monitors.")
    return watched


def _all(limit: object) -> bool:
    """To Lightning, 1.0 is every batch and 1 is a single one."""
    return isinstance(limit, float) and limit == 1
