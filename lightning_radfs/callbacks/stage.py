"""What every fit-end stage shares."""

from abc import ABC, abstractmethod

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.options import Configured
from lightning_radfs.stats.products import full_precision


class Stage(Configured, Callback, ABC):
    """A step that runs on every rank once the ensemble is trained.

    A stage that needs the paper's resampling in place of cross-fitting says so in `resampling`:
    "shared" for shared controls, or "own" for each endpoint's own.

    Args:
        enabled: Whether the stage runs.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled

    @abstractmethod
    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        """Add this stage's part to `pl_module.results`."""

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Not `on_train_end`, which Lightning skips when there are no epochs left to train.
        if not self.enabled:
            return
        if not isinstance(pl_module, Autoencoder):
            raise InputError(f"{type(self).__name__} needs a subclass of radfs.Autoencoder.")
        pl_module.finish()
        with torch.no_grad(), full_precision():
            self.run(trainer, pl_module)
