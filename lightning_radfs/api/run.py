"""Fit a model on data with some stages: what `select`, `rank` and the command all do."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ProgressBar

from lightning_radfs.callbacks.anomaly import AnomalyScoring
from lightning_radfs.callbacks.folder import RunFolder
from lightning_radfs.callbacks.history import TrainingHistory
from lightning_radfs.callbacks.progress import Narrator, Progress
from lightning_radfs.callbacks.pseudo_sampling import ExtremePseudoSampling
from lightning_radfs.callbacks.risk import RiskScoring
from lightning_radfs.callbacks.selection import KSDeltaSelection
from lightning_radfs.callbacks.stage import Stage
from lightning_radfs.callbacks.trainer import hushed, make_trainer
from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.errors import InputError
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.checkpoint import read_checkpoint
from lightning_radfs.options import CONFIG_VERSION, IN_MEMORY, described, plain
from lightning_radfs.results.run import Results

# The shipped stages by their keys in a config, in the order in which they run.
STAGES: dict[str, type[Stage]] = {
    "history": TrainingHistory,
    "anomaly": AnomalyScoring,
    "selection": KSDeltaSelection,
    "eps": ExtremePseudoSampling,
    "risk": RiskScoring,
}


def run(
    model: Autoencoder,
    datamodule: FeatureDataModule,
    stages: Sequence[Callback],
    *,
    seed: int = 0,
    epochs: int | None = None,
    out: str | Path | None = None,
    quiet: bool = True,
    trainer: dict[str, Any] | None = None,
    ckpt_path: str | Path | None = None,
) -> Results:
    """Train `model` in place, run the stages and return what they found.

    Args:
        model: The ensemble. A seed given to it takes the place of `seed`.
        datamodule: The data.
        stages: Fit-end callbacks, in order.
        seed: Decides everything random.
        epochs: By default those of the size rule.
        out: A folder for the run's files. Without it nothing is written.
        quiet: If false, show the progress bar and the summary.
        trainer: Options for Lightning's Trainer.
        ckpt_path: A checkpoint of this same run, to resume from.
    """
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if model.hparams.get("seed") is None:
        model.seed = int(seed)
    options, stages = staged({"max_epochs": epochs} | (trainer or {}), stages)
    folder = None
    if out is not None:
        if not any(isinstance(stage, TrainingHistory) for stage in stages):
            stages.insert(0, TrainingHistory())
        folder = RunFolder(out, _config(model, datamodule, stages, options))
    with hushed():
        fit(assemble(options, stages, folder, quiet), model, datamodule, ckpt_path)
    return model.results


def staged(
    options: dict[str, Any], stages: Sequence[Callback]
) -> tuple[dict[str, Any], list[Callback]]:
    """A stage among the Trainer's callbacks runs after the others."""
    given = _listed(options.get("callbacks"))
    others = [callback for callback in given if not isinstance(callback, Stage)]
    return options | {"callbacks": others}, [*stages, *(s for s in given if s not in others)]


def assemble(
    options: dict[str, Any], stages: Sequence[Callback], folder: RunFolder | None, quiet: bool
) -> Trainer:
    """A Trainer that runs the stages, then writes the folder, then prints the summary."""
    callbacks = [*stages, *([folder] if folder else []), *([] if quiet else [Narrator()])]
    given = _listed(options.get("callbacks"))
    curves = any(isinstance(stage, TrainingHistory) and stage.enabled for stage in stages)
    if not (given or curves or options.get("logger")) and options.get("limit_val_batches") is None:
        options = options | {"limit_val_batches": 0}  # Nothing would read the measures.
    has_bar = any(isinstance(callback, ProgressBar) for callback in given)
    shown = options.get("enable_progress_bar")
    shown = (has_bar or not quiet) if shown is None else shown
    if shown and not has_bar:
        callbacks.append(Progress())
    return make_trainer(options | {"enable_progress_bar": shown}, callbacks)


def fit(
    trainer: Trainer, model: Autoencoder, data: FeatureDataModule, ckpt_path: str | Path | None
) -> None:
    """Fit, or resume from a checkpoint, which is never allowed to run code."""
    if ckpt_path is not None:
        read_checkpoint(ckpt_path)
    trainer.fit(model, datamodule=data, ckpt_path=ckpt_path, weights_only=True)


def _listed(callbacks: Any) -> list[Callback]:
    return [callbacks] if isinstance(callbacks, Callback) else list(callbacks or [])


def _config(
    model: Autoencoder, data: FeatureDataModule, stages: list[Any], trainer: dict[str, Any]
) -> str:
    stoppers = [each for each in trainer["callbacks"] if type(each) is EarlyStopping]
    unsaved = [type(each).__name__ for each in trainer["callbacks"] if each not in stoppers]
    options = plain(trainer) | {"callbacks": list(map(_early_stopping, stoppers))}
    unsaved += [key for key, value in options.items() if IN_MEMORY in str(value)]
    config: dict[str, Any] = {
        "config_version": CONFIG_VERSION,
        "seed_everything": model.seed,
        "model": described(model, dict(model.hparams)),
        "data": described(data, data.given),
        "trainer": {key: value for key, value in options.items() if key not in unsaved},
        **{key: {"enabled": False} for key in STAGES},
    }
    if (start := model.starting_point) is not None:
        config |= {"pretrained": start.source or IN_MEMORY, "frozen": model.frozen}
    # Keys serve while the stages are the shipped ones in their order; `stages` lists the rest.
    keys = iter(STAGES)
    for stage in (stage for stage in stages if isinstance(stage, Stage)):
        if key := next((key for key in keys if STAGES[key] is type(stage)), None):
            config[key] = plain(stage.given) | {"enabled": stage.enabled}
        else:
            config.setdefault("stages", []).append(plain(stage))
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    return text + f"# The Trainer also had {IN_MEMORY}: {', '.join(unsaved)}.\n" * bool(unsaved)


def _early_stopping(callback: EarlyStopping) -> dict[str, Any]:
    """It decides the weights, so a config repeats a run only with it."""
    names = inspect.signature(EarlyStopping).parameters
    options = {name: value for name, value in vars(callback).items() if name in names}
    return described(callback, options | {"min_delta": abs(callback.min_delta)})
