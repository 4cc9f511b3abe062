"""The Lightning side of an autoencoder ensemble: set-up, steps, ranks and checkpoints."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import torch
from lightning.pytorch import LightningModule
from torch import nn

from lightning_radfs.ensemble.job import Job
from lightning_radfs.ensemble.layout import Layout
from lightning_radfs.ensemble.plan import make_layout, make_splits
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.ensemble.reconstruction import HeldOutErrors, choose_penalties
from lightning_radfs.ensemble.stack import Stack
from lightning_radfs.errors import InputError
from lightning_radfs.models import checkpoint as checkpoints
from lightning_radfs.models.transfer import Transfer

if TYPE_CHECKING:
    import numpy as np

    from lightning_radfs.models.base import Autoencoder
    from lightning_radfs.results.run import Results

PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")
_FITTED = ("layout", "stack", "job", "transfer", "results", "_reconstruction")


class Ensemble(LightningModule):
    """Runs the members of an `Autoencoder` under any Trainer.

    One Lightning batch takes one wave on each rank through an epoch. Members are independent, so
    DDP is told to leave their weights alone; it and Lightning's step counter see only `clock`.
    """

    layout: Layout
    stack: Stack
    job: Job
    results: "Results"

    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.clock = nn.Parameter(torch.zeros(()))
        self.categories = 0
        self.frozen = False
        self.transfer: Transfer | None = None
        self.source = ""  # The name, path or URL that it was loaded from.
        self._start: tuple[Any, ...] = ()
        self._loaded = False
        self._reconstruction: HeldOutErrors | None = None
        self._finished = False

    @property
    def _model(self) -> "Autoencoder":
        return cast("Autoencoder", self)

    @property
    def spread(self) -> Ranks:
        """A `map` that shares its items among the Trainer's processes."""
        trainer = self.trainer
        return Ranks(trainer.global_rank, trainer.world_size, trainer.strategy.root_device)

    @property
    def reconstruction(self) -> HeldOutErrors:
        """The held-out errors of the people of this fit. Ask for it first on every rank."""
        self.finish()
        if self._reconstruction is None:
            self._reconstruction = HeldOutErrors(self.job)
        return self._reconstruction

    def start_from(
        self,
        trained: "Autoencoder",
        frozen: bool = False,
        columns: "np.ndarray | None" = None,
        swapped: "np.ndarray | None" = None,
    ) -> Self:
        """Start every learner from the first learner of a model trained on other people.

        A frozen model is not trained further, and scores everyone. `columns` and `swapped`
        replace the matching of features by name and allele; see `Transfer`.
        """
        self._start, self.frozen, self._loaded = (trained, columns, swapped), frozen, False
        return self

    @property
    def starting_point(self) -> "Autoencoder | None":
        """The trained model that the next fit starts from."""
        return self._model if self._loaded else self._start[0] if self._start else None

    def untrained(self) -> Self:
        """A model with the same options and starting point, and nothing of any fit."""
        fitted = (getattr(self, name, None) for name in _FITTED)
        memo: dict[int, Any] = {id(part): None for part in fitted if part is not None}
        twin = copy.deepcopy(self, memo | {id(self._start): self._start})
        return twin.start_from(self._model) if self._loaded else twin

    def setup(self, stage: str) -> None:
        model, data = self._model, self.trainer.datamodule  # type: ignore[attr-defined]
        if stage != "fit" or not hasattr(data, "new_results"):
            raise InputError("Call trainer.fit(model, datamodule=...) with a radfs DataModule.")
        if self.trainer.precision not in PRECISIONS:
            raise InputError(f"Use one of the precisions {', '.join(PRECISIONS)}.")
        checkpoints.check_options(model)
        if self._loaded:
            snapshot = self.untrained()
            snapshot.load_state_dict(self.state_dict())
            self.start_from(snapshot._model)
        self.categories = data.categories
        self.transfer = Transfer(self._start[0], data, *self._start[1:]) if self._start else None
        splits = make_splits(model, data, bool(self.transfer and self.transfer.same_people))
        layout = make_layout(model, data, splits, self.transfer.windows if self.transfer else None)
        if self.transfer:
            self.transfer.adopt(layout)
        model.allocate(layout)
        self.to(self.spread.device).train()
        self._ddp_params_and_buffers_to_ignore = [
            name for name, _ in (*self.named_parameters(), *self.named_buffers()) if name != "clock"
        ]
        self.job = Job(model, data, splits)
        self.job.initialise()
        self.results = data.new_results()
        self.results.seed = self.job.seed
        self.results.notes += self.transfer.notes if self.transfer else []
        self._reconstruction, self._finished = None, False

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.job.make_optimizers()
        return torch.optim.SGD([self.clock], lr=0)

    def training_step(self, batch: Any, batch_idx: int) -> None:
        self.job.train_round(batch_idx, self.current_epoch)
        self.manual_backward(self.clock * 0)
        cast(torch.optim.Optimizer, self.optimizers()).step()

    def finish(self) -> None:
        """Make the ensemble ready to score: on its device, whole, with its penalty chosen."""
        if self._finished and self.device == self.job.ranks.device and not self.training:
            return
        self.to(self.job.ranks.device).eval()
        if self._finished:
            return
        self.job.gather()
        if not all(parameter.isfinite().all() for parameter in self.stack.parameters()):
            raise InputError("Training diverged to infinite weights; lower the learning rate.")
        if len(self.layout.penalties) > 1:
            choose_penalties(self.job)
        self.results.notes.append(self._model.describe())
        self._finished = True

    def on_fit_end(self) -> None:
        self.finish()
        self.cpu()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # The checkpoint's tensors share their memory with the stack, so gathering fills them.
        self.job.gather()
        if "optimizer_states" in checkpoint:
            checkpoint["radfs_job"] = self.job.state()
        checkpoints.stamp(self._model, checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.check_format(checkpoint)
        if self._trainer is None:
            self._loaded = True
        else:
            checkpoints.check_resumable(self._model, checkpoint)
            self.job.restore(checkpoint["radfs_job"])

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """Build the networks that the state describes, if need be, and load it."""
        described = state_dict[checkpoints.LAYOUT_KEY]
        if getattr(self, "layout", None) is None or self.layout.get_extra_state() != described:
            self._model.allocate(Layout(**described))
        return super().load_state_dict(state_dict, strict, assign)

    @classmethod
    def restored(cls, checkpoint: dict[str, Any], **options: Any) -> Self:
        """The model of a checkpoint's contents. Its options stay plain values."""
        try:
            model = cls(**(checkpoint["hyper_parameters"] | options))
            model.on_load_checkpoint(checkpoint)
            model.load_state_dict(checkpoint["state_dict"])
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:200]
            raise InputError(
                f"The checkpoint is damaged, or does not fit {cls.__name__}: {reason}"
            ) from None
        return model.eval()

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: Any, map_location: Any = None, **options: Any
    ) -> Self:
        """As in Lightning, but never running or importing what the checkpoint names."""
        options.pop("weights_only", None)
        if not isinstance(checkpoint_path, str | Path) or "://" in str(checkpoint_path):
            safe: dict[str, Any] = options | {"weights_only": True, "_instantiator": None}
            return super().load_from_checkpoint(checkpoint_path, map_location, **safe).eval()
        options.pop("strict", None)
        model = cls.restored(checkpoints.read_checkpoint(checkpoint_path), **options)
        model.source = str(checkpoint_path)
        return model.to(map_location) if isinstance(map_location, str | torch.device) else model
