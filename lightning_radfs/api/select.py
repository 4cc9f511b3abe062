"""Select variants in one call."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning_radfs.api.run import run
from lightning_radfs.callbacks.anomaly import AnomalyScoring
from lightning_radfs.callbacks.risk import RiskScoring
from lightning_radfs.callbacks.selection import KSDeltaSelection
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import QC, Reading
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.denoising import DenoisingSparseAE
from lightning_radfs.pretrained.loading import starting_model
from lightning_radfs.results.run import Results


def select(
    genotypes: Any,
    phenotypes: Any = None,
    endpoints: Sequence[str] | str | None = None,
    covariates: Any = None,
    *,
    truth: Any = None,
    seed: int = 0,
    model: Autoencoder | None = None,
    pretrained: Autoencoder | str | Path | None = None,
    frozen: bool = False,
    epochs: int | None = None,
    out: str | Path | None = None,
    quiet: bool = True,
    data: dict[str, Any] | None = None,
    trainer: dict[str, Any] | None = None,
    risk: dict[str, Any] | None = None,
    ckpt_path: str | Path | None = None,
    **selection: Any,
) -> Results:
    """Which variants matter for each endpoint. The answer is the result's `table`.

    Args:
        genotypes: A path, a DataFrame with people as the index, an array, or "demo".
        phenotypes: A path or DataFrame, joined on ID.
        endpoints: Column names, or rules such as `fibrosis>=2`. By default all that fit.
        covariates: Column names, or a table of its own.
        truth: True calls, if the dosages are noisy and some are known.
        seed: Decides everything random.
        model: The ensemble, trained in place. By default a `DenoisingSparseAE`.
        pretrained: A trained model, a zoo name, a checkpoint or a URL to start from.
        frozen: Do not train the pretrained model further.
        epochs: By default those of the size rule.
        out: A folder for the run's files. Without it nothing is written.
        quiet: If false, show the progress bar and the summary.
        data: The `qc` and `reading` options of `GenotypeDataModule`, as objects or dicts.
        trainer: Options for Lightning's Trainer, such as `devices` or `precision`.
        risk: Options for `RiskScoring`, which runs if they or `out` are given.
        ckpt_path: A checkpoint of this same run, to resume from.
        **selection: Options for `KSDeltaSelection`, such as `method`, `alpha` or `error_rate`.
    """
    kinds: dict[str, Any] = {"qc": QC, "reading": Reading}
    options = {
        name: kinds[name](**value) if name in kinds and isinstance(value, dict) else value
        for name, value in (data or {}).items()
    }
    names: Any = endpoints if endpoints is None or isinstance(endpoints, str) else list(endpoints)
    datamodule = GenotypeDataModule(
        genotypes, phenotypes, names, covariates, **{"truth": truth, **options}
    )
    stages = [AnomalyScoring(), KSDeltaSelection(**selection)]
    if out is not None or risk is not None:
        stages.append(RiskScoring(**(risk or {})))
    if (start := starting_model(pretrained, frozen)) is not None:
        model = (start.untrained() if model is None else model).start_from(start, frozen)
    return run(
        DenoisingSparseAE() if model is None else model,
        datamodule,
        stages,
        seed=seed,
        epochs=epochs,
        out=out,
        quiet=quiet,
        trainer=trainer,
        ckpt_path=ckpt_path,
    )
