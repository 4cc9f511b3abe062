"""Repeat a fit's training and selection on other people, as cross-validation must."""

import copy
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import SingleDeviceStrategy
from lightning.pytorch.utilities.rank_zero import rank_zero_only

from lightning_radfs.callbacks.stage import running
from lightning_radfs.callbacks.trainer import hushed, make_trainer
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import Study
from lightning_radfs.results.run import Results


def refit(trainer: Trainer, pl_module: Any, study: Study) -> Results:
    """The selection that this fit would have made on `study`, on this rank alone and quietly."""
    model, device = pl_module.untrained(), trainer.strategy.root_device
    model.seed = pl_module.engine.seed
    options = {
        "strategy": SingleDeviceStrategy(device, trainer.accelerator),
        "accelerator": "auto",
        "precision": trainer.precision,
        "max_epochs": trainer.current_epoch,
        "gradient_clip_val": trainer.gradient_clip_val,
        "gradient_clip_algorithm": trainer.gradient_clip_algorithm,
        "limit_val_batches": 0,
        "enable_progress_bar": False,
        "plugins": [LightningEnvironment()],
    }
    selection = [copy.copy(stage) for stage in running(trainer) if stage.provides == "selection"]
    # A one-device Trainer declares its process to be rank 0, for the whole interpreter.
    try:
        with hushed():
            make_trainer(options, list(selection)).fit(model, GenotypeDataModule(study))
    finally:
        rank_zero_only.rank = trainer.global_rank  # type: ignore[attr-defined]
    return model.results
