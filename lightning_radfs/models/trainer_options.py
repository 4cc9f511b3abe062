"""The options of Lightning's Trainer that cannot work on an ensemble."""

from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from lightning_radfs.errors import InputError

PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")


def check_trainer(trainer: Trainer, stage: str) -> None:
    """Refuse them in one line. A batch is a whole wave of networks, so none may be left out."""
    fit = stage == "fit"
    refused: dict[str, object] = {
        f"Use one of the precisions {', '.join(PRECISIONS)}.": trainer.precision not in PRECISIONS,
        "Networks are not sharded: use the strategy auto, ddp or ddp_spawn.": not isinstance(
            trainer.strategy, SingleDeviceStrategy | DDPStrategy
        ),
        "accumulate_grad_batches would mix different networks; raise the model's batch_size.": fit
        and trainer.accumulate_grad_batches != 1,
    }
    if not trainer.fast_dev_run:  # type: ignore[attr-defined]
        refused |= {
            "limit_train_batches and overfit_batches would leave some networks untrained; lower "
            "max_epochs, or use fast_dev_run.": fit and not _all(trainer.limit_train_batches),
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


def check_monitors(trainer: Trainer, held_out: bool) -> None:
    """Refuse to wait for a measure that a fit will never log."""
    for callback in (*trainer.early_stopping_callbacks, *trainer.checkpoint_callbacks):
        if not held_out and str(getattr(callback, "monitor", "")).startswith(("val_", "held_out_")):
            raise InputError(
                "Nobody is held out of this fit: use folds > 1, or monitor train_loss."
            )


def _all(limit: object) -> bool:
    """To Lightning, 1.0 is every batch and 1 is a single one."""
    return isinstance(limit, float) and limit == 1
