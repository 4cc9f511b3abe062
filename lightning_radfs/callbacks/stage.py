"""What every fit-end stage shares."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from lightning.pytorch import Callback, Trainer

from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.options import Configured
from lightning_radfs.stats.products import full_precision


class Stage(Configured, Callback, ABC):
    """A step that runs on every rank once the ensemble is trained.

    It declares the part of the results that it `provides`, the parts that it `requires` from
    earlier stages, and what it `needs` of training. A subclass's `setup` calls this one.

    Args:
        enabled: Whether the stage runs. Turning one off also turns off those that require it.
    """

    requires: ClassVar[tuple[str, ...]] = ()
    provides: ClassVar[str | None] = None
    enabled = True

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled

    @property
    def needs(self) -> Needs:
        return Needs()

    @abstractmethod
    def run(self, trainer: Trainer, pl_module: Autoencoder) -> None:
        """Add this stage's part to `pl_module.results`."""

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        if self.enabled and stage == "fit":
            if not isinstance(pl_module, Autoencoder):
                raise InputError(f"{type(self).__name__} needs a subclass of radfs.Autoencoder.")
            asked = (vars(each.needs).items() for each in running(trainer))
            pl_module.expect(Needs(**{key: want for some in asked for key, want in some if want}))

    def on_exception(self, trainer: Trainer, pl_module: Any, exception: BaseException) -> None:
        if isinstance(pl_module, Autoencoder):
            pl_module.expect(Needs())

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        # Not `on_train_end`, which Lightning skips when there are no epochs left to train.
        if self in running(trainer):
            pl_module.finish()
            with torch.no_grad(), full_precision():
                self.run(trainer, pl_module)


def running(trainer: Any) -> list[Stage]:
    """A Trainer's stages that will run. One that comes before what it requires is an error."""
    stages = [callback for callback in trainer.callbacks if isinstance(callback, Stage)]
    active: list[Stage] = []
    for place, stage in enumerate(stages):
        missing = set(stage.requires) - {earlier.provides for earlier in active}
        for part in sorted(missing) if stage.enabled else []:
            name, able = type(stage).__name__, [s for s in stages if s.provides == part]
            if later := [other for other in able if other.enabled and other in stages[place:]]:
                raise InputError(
                    f"Put {name} after {type(later[0]).__name__}: it needs its {part}."
                )
            if not able:
                raise InputError(f"{name} needs the {part} of an earlier stage, and none gives it.")
        if stage.enabled and not missing:
            if same := [s for s in active if stage.provides and s.provides == stage.provides]:
                raise InputError(
                    f"{type(stage).__name__} would replace the {stage.provides} of "
                    f"{type(same[0]).__name__}; set enabled to false in one of them."
                )
            active.append(stage)
    return active
