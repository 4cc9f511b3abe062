"""The LightningModule that a new architecture extends."""

import copy
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from lightning_radfs.ensemble import plan
from lightning_radfs.ensemble.curves import Curves, during_fit
from lightning_radfs.ensemble.engine import Engine
from lightning_radfs.ensemble.latent import LatentCode
from lightning_radfs.ensemble.protocols import Needs
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.ensemble.reconstruction import HeldOutErrors, choose_penalties
from lightning_radfs.ensemble.splits import Splits
from lightning_radfs.ensemble.waves import Waves
from lightning_radfs.errors import InputError
from lightning_radfs.models import checkpoint as checkpoints
from lightning_radfs.models.steps import Steps
from lightning_radfs.models.trainer_options import check_trainer, watches_validation
from lightning_radfs.models.transfer import Transfer, begin
from lightning_radfs.results.run import Results
from lightning_radfs.stats.haplotypes.reference import MatchedPanel
from lightning_radfs.stats.haplotypes.units import Code

PENALTY = 1e-3
_FITTED = (
    "layout",
    "stack",
    "engine",
    "transfer",
    "reference",
    "panel",
    "results",
    "_curves",
    "_reconstruction",
    "_locus_code",
)


class Autoencoder(Steps):
    """An ensemble of independent autoencoders. A subclass writes `build`.

    Args:
        learners: The ensemble's size, B. Cross-fitting rounds it up to whole repeats of the folds
            (default: one repeat). The paper's rules train this many for each endpoint (10).
        folds: Folds of people. With 1, everyone trains and nobody is scored, as in pretraining.
            By default 5, and fewer on large cohorts.
        penalty: The weight λ of the penalty on the latent code, or a grid from which held-out
            controls choose it.
        learning_rate: The optimiser's step size.
        decay: Lower the step size linearly to zero over the second half of training.
        batch_size: People in a step. By default a twelfth of the training set, from 16 to 128.
        masking: In training, each person has a random share of the inputs hidden, from 0 to this.
        noise: In training, each person gets Gaussian noise with a random SD, from 0 to this.
        window: The most variants that one network sees. By default 256, less on large cohorts.
        wave_size: The most members that train at once. By default what suits the device.
        seed: Decides folds, weights and batches. By default that of `seed_everything`, else 0.
    """

    results: Results

    def __init__(
        self,
        learners: int | None = None,
        folds: int | None = None,
        penalty: float | list[float] = PENALTY,
        learning_rate: float = 0.003,
        decay: bool = True,
        batch_size: int | None = None,
        masking: float = 0.9,
        noise: float = 0.2,
        window: int | None = None,
        wave_size: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.learners, self.folds, self.window, self.wave_size = learners, folds, window, wave_size
        self.learning_rate, self.decay, self.batch_size = learning_rate, decay, batch_size
        self.masking, self.noise, self.seed = masking, noise, seed
        self.penalties = [float(value) for value in np.atleast_1d(penalty)]
        for name in ("learners", "folds", "batch_size", "window", "wave_size", "learning_rate"):
            if getattr(self, name) is not None and not getattr(self, name) > 0:
                raise InputError(f"The model's {name} must be above 0, not {getattr(self, name)}.")
        if not self.penalties or not all(
            value >= 0 for value in (*self.penalties, noise, seed or 0)
        ):
            raise InputError("The model's penalty, noise and seed must each be 0 or more.")
        if not 0 <= masking <= 1:
            raise InputError(f"The model's masking must be from 0 to 1, not {masking}.")
        self.frozen, self.haplotype_blocks = False, []
        self.transfer: Transfer | None = None
        self.reference = None  # The haplotypes that `pretrain` keeps, to impute from.
        self.panel: MatchedPanel | None = None  # Those of the model that this fit started from.
        self.source = ""  # The name, path or URL that it was loaded from.
        self._start: tuple[Any, ...] = ()
        self._needs = Needs()
        self._reconstruction: HeldOutErrors | None = None
        self._locus_code: Code | None = None
        self._loaded = self._fitting = self._finished = False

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
            self._reconstruction = HeldOutErrors(self.engine)
        return self._reconstruction

    @property
    def locus_code(self) -> Code | None:
        """The units to test at each locus; None without LD or training. Ask on every rank."""
        if self._locus_code is None and (self.current_epoch or self.frozen):
            self._locus_code = self.learn_code()
        return self._locus_code

    def learn_code(self) -> Code | None:
        """The latent code, unless the start of this fit may have seen these controls."""
        segments = self._data.segments(self.spread.device)
        if not segments or (self.transfer and self.transfer.may_know_controls):
            return None
        return LatentCode(self.reconstruction, segments)

    def start_from(
        self,
        trained: "Autoencoder",
        frozen: bool = False,
        columns: np.ndarray | None = None,
        swapped: np.ndarray | None = None,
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
        return self if self._loaded else self._start[0] if self._start else None

    def untrained(self) -> Self:
        """A model with the same options and starting point, and nothing of any fit."""
        fitted = (getattr(self, name, None) for name in _FITTED)
        memo: dict[int, Any] = {id(part): None for part in fitted if part is not None}
        twin = copy.deepcopy(self, memo | {id(self._start): self._start})
        return twin.start_from(self) if self._loaded else twin

    def expect(self, needs: Needs) -> None:
        """Be told what the stages need of the fit that is being set up."""
        self._needs = needs

    def setup(self, stage: str) -> None:
        needs, self._needs, self._fitting = self._needs, Needs(), stage == "fit"
        check_trainer(self.trainer, stage)
        if not self._fitting:
            return
        data, ranks, seed = self._data, self.spread, self._seed
        checkpoints.plain_options(self.hparams)
        if self._loaded:
            snapshot = self.untrained()
            snapshot.load_state_dict(self.state_dict())
            self.start_from(snapshot)
        self.suit(data.categories, data.counts)
        start, self.panel, notes = begin(data, self.frozen, *self._start)
        self.transfer, self.reference = start, None
        needs = self._asked = replace(needs, validated=watches_validation(self.trainer))
        splits = plan.make_splits(self, data, needs, seed, bool(start and start.same_people))
        layout = plan.make_layout(self, data, splits, ranks, seed, self.choose_windows(needs))
        if start:
            start.adopt(layout)
        self.allocate(layout)
        self.to(ranks.device).train()
        self._watched = needs.watched_people if self.trainer.limit_val_batches else 0
        self._divide(splits)
        self.engine.initialise(start.fill if start else None)
        self.results = data.new_results()
        self.results.seed = seed
        self.results.notes += notes
        self._reconstruction = self._locus_code = None
        self._finished = False

    def _divide(self, splits: Splits) -> None:
        data, ranks = self._data, self.spread
        waves = Waves(self, splits, ranks, data.inputs(ranks.device), data.truth(ranks.device))
        self._curves = during_fit(waves, self._watched)
        self.engine = Engine(waves, self._curves, data.endpoints, self._seed)

    def choose_windows(self, needs: Needs) -> list[slice] | None:
        """Look at the data before the layout is made; give its windows, or None for the usual."""
        return self.transfer.windows if self.transfer else None

    def batches(self, stage: str) -> Iterable[Any]:
        """What the DataModule's loaders give: rounds of waves or, to predict, blocks of people."""
        if stage == "train" and self._trial:
            return range(self.trainer.max_steps)
        if getattr(self, "layout", None) is None:
            raise InputError("This model is not trained: fit it, or load a checkpoint.")
        if stage == "predict":
            overlap = plan.MIN_OVERLAP if self.reference is None else 0
            values = plan.aligned(self.layout, self._data, torch.device("cpu"), overlap)[0]
            return plan.PeopleLoader(values[:].T)
        if not self._fitting:
            fit = getattr(self, "engine", None)
            waves = plan.unseen(self, self._data, self.spread, self._seed, fit and fit.splits)
            self._curves = Curves(waves, {stage: (waves.splits.measured(stage), waves.people)})
        return range(self._curves.waves.rounds)

    def finish(self) -> None:
        """Make the ensemble ready to score: on its device, whole, with its penalty chosen."""
        if self.training or self.layout.mean.device != self.engine.ranks.device:
            self.to(self.engine.ranks.device).eval()
        if self._finished:
            return
        self.engine.gather()
        if not all(parameter.isfinite().all() for parameter in self.stack.parameters()):
            raise InputError("Training diverged to infinite weights; lower the learning rate.")
        if len(self.layout.penalties) > 1:
            choose_penalties(self.engine)
        epochs = "none, in a fast_dev_run" if self._trial else self.current_epoch
        self.results.notes.append(plan.describe(self, self.engine.splits, epochs))
        self._finished = True

    def on_fit_end(self) -> None:
        self.finish()
        self.cpu()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self._fitting:
            # The checkpoint's tensors share their memory with the stack, so gathering fills them.
            self.engine.gather()
        if "optimizer_states" in checkpoint and getattr(self, "engine", None):
            checkpoint["radfs_job"] = self.engine.state()
        checkpoints.stamp(checkpoint, type(self).__name__, self.hparams)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.upgrade(checkpoint)
        self._reconstruction, self._loaded = None, not getattr(self, "engine", None)
        if self._fitting:
            if checkpoint.get("radfs_job", {}).get("ungrouped"):
                self._divide_as_format_1()
            checkpoints.check_resumable(checkpoint, type(self).__name__, self.hparams, self.layout)
            self.engine.restore(checkpoint["radfs_job"])

    def _divide_as_format_1(self) -> None:
        """Its folds took no account of families, and the networks must keep their own people."""
        seen = bool(self.transfer and self.transfer.same_people)
        splits = plan.make_splits(self, self._data, self._asked, self._seed, seen, grouped=False)
        if not np.array_equal(splits.train, self.engine.splits.train):
            self._divide(splits)
            self.layout.origin["plan"] = plan.splits_digest(splits, self._seed)
            self.results.notes.append(checkpoints.UNGROUPED)

    @property
    def _data(self) -> Any:
        if not hasattr(data := getattr(self.trainer, "datamodule", None), "new_results"):
            raise InputError("Give the Trainer a radfs DataModule, as datamodule=...")
        return data

    @property
    def _seed(self) -> int:
        return int(os.environ.get("PL_GLOBAL_SEED", 0)) if self.seed is None else self.seed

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
        model = checkpoints.restored(cls, checkpoints.read_checkpoint(checkpoint_path), **options)
        model.source = str(checkpoint_path)
        return model.to(map_location) if isinstance(map_location, str | torch.device) else model
