"""The Trainer that the command and the Python functions share."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning.fabric.utilities.warnings import PossibleUserWarning
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment

from lightning_radfs.ensemble.sizing import size_for


def trainer_defaults() -> dict[str, Any]:
    """One device, and no files but the run's own. Apple's GPUs lack the float64 of the tests."""
    return {
        "accelerator": "auto" if not torch.backends.mps.is_available() else "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }


class EpochsBySize(Callback):
    """Set `max_epochs` once the data are read, so that all ranks can read them at the same time."""

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if stage == "fit":
            features = len(trainer.datamodule.features)  # type: ignore[attr-defined]
            trainer.fit_loop.max_epochs = 0 if pl_module.frozen else size_for(features).epochs


def make_trainer(options: dict[str, Any], callbacks: list[Callback]) -> Trainer:
    """A Trainer with `callbacks` after any in `options`, and by default the size rule's epochs."""
    options = trainer_defaults() | options
    given = options.pop("callbacks", None) or []
    callbacks = [*(given if isinstance(given, list) else [given]), *callbacks]
    if any(isinstance(callback, Checkpoint) for callback in callbacks):
        options["enable_checkpointing"] = True
    if options.get("max_epochs") is None and not options.get("fast_dev_run"):
        options["max_epochs"] = 0
        callbacks.insert(0, EpochsBySize())
    alone = str(options["devices"]) == "1" and options.get("num_nodes", 1) == 1
    if alone and not options.get("plugins") and options.get("strategy", "auto") == "auto":
        # Lightning would refuse a SLURM job with several tasks, though one device needs no others.
        options["plugins"] = [LightningEnvironment()]
    return Trainer(**options, callbacks=callbacks)


@contextmanager
def hushed() -> Iterator[None]:
    """Hold back Lightning's tips and its notes on hardware; its errors still show."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", ".*LeafSpec.*")
        warnings.filterwarnings(
            "ignore", "(?s).*(instantiate_classes|skip_none|JsonargparseDeprecation)"
        )
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
