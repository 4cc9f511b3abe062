"""Rank features in one call, pretrain the VAE behind it, and classify new samples."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lightning_radfs.api.run import read_checkpoint, run
from lightning_radfs.callbacks.pseudo_sampling import ExtremePseudoSampling
from lightning_radfs.data.base import FeatureDataModule
from lightning_radfs.data.expression import ExpressionDataModule
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.expression import on_features, read_expression
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.options import Source
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.vae import VAE
from lightning_radfs.pretrained.loading import load_model
from lightning_radfs.results.run import Results

EPOCHS = 10


def rank(
    features: Any,
    labels: Any = None,
    endpoints: Sequence[str] | str | None = None,
    *,
    group: Any = None,
    covariates: Any = None,
    unlabelled: Any = None,
    seed: int = 0,
    model: Autoencoder | None = None,
    pretrained: Autoencoder | str | Path | None = None,
    frozen: bool = False,
    epochs: int = EPOCHS,
    out: str | Path | None = None,
    quiet: bool = True,
    data: dict[str, Any] | None = None,
    trainer: dict[str, Any] | None = None,
    **sampling: Any,
) -> Results:
    """Which features tell cases from controls. The answer is the result's `table`.

    Its `selected` features have a false discovery rate of 5%. Its `signal` column is False where
    the ranking as a whole is no better than one of shuffled labels.

    Args:
        features: A path, a DataFrame with samples as the index, an AnnData or an array. For
            genotypes, a `GenotypeDataModule`, which brings its own labels.
        labels: A path, DataFrame or Series joined on ID, or an array in the samples' order.
            Samples without a label only train the VAE.
        endpoints: Column names, or rules such as `grade>=2`.
        group: The column that names each sample's patient, or a Series or array of them.
        covariates: Columns, or a table of its own, to regress out of every feature.
        unlabelled: More cohorts, which only train the VAE.
        seed: Decides everything random.
        model: The autoencoder, trained in place. By default a `VAE`.
        pretrained: A trained model, a checkpoint or a zoo name to start from. Features are
            matched by name.
        frozen: Do not train the pretrained model further.
        epochs: Of the VAE.
        out: A folder for the run's files. Without it nothing is written.
        quiet: If false, show the progress bar and the summary.
        data: Further options for `ExpressionDataModule`, such as `features_in`.
        trainer: Options for Lightning's Trainer.
        **sampling: Options for `ExtremePseudoSampling`, such as `seeds` or `export`.
    """
    stage = ExtremePseudoSampling(**sampling)
    given: list[Any] = [labels, endpoints, group, covariates, unlabelled]
    if not isinstance(features, FeatureDataModule):
        features = ExpressionDataModule(features, *given, **(data or {}))
    elif data or any(option is not None for option in given):
        raise InputError("With a DataModule, give the labels and other data options to it.")
    if pretrained is not None:
        start = pretrained if isinstance(pretrained, Autoencoder) else load_model(pretrained)
        model = start.untrained() if model is None else model
        model.start_from(start, frozen)
    elif frozen:
        raise InputError("Only a pretrained model can be frozen.")
    model = VAE() if model is None else model
    return run(
        model, features, [stage], seed=seed, epochs=epochs, out=out, quiet=quiet, trainer=trainer
    )


def pretrain(
    cohorts: Sequence[Any], *, seed: int = 0, out: str | Path | None = None, **data: Any
) -> VAE:
    """A VAE of the variation within cohorts, on the features of the first. No label is used.

    Args:
        cohorts: Anything that `rank` takes as features.
        seed: Decides everything random.
        out: A file for the checkpoint.
        **data: Options for `ExpressionDataModule`, such as `ignore`.
    """
    model = VAE(folds=1)
    datamodule = ExpressionDataModule(cohorts[0], unlabelled=list(cohorts[1:]), **data)
    run(model, datamodule, [], seed=seed, epochs=EPOCHS)
    if out is not None:
        model.trainer.save_checkpoint(out, weights_only=True)
    return model


def classify(
    ranked: Autoencoder | str | Path, features: Any, reading: Source | None = None
) -> pd.DataFrame:
    """The latent classifier's probability of being a case, for new samples by endpoints.

    Args:
        ranked: The folder of a ranking, its `model.ckpt`, or the model that was given to `rank`.
        features: In the units of the ranked data, matched by name.
        reading: The table's options.
    """
    if isinstance(ranked, Autoencoder):
        model, found = ranked, getattr(getattr(ranked, "results", None), "ranking", None)
        classifier = found.classifier.T.to_dict("list") if found else None
    else:
        path = Path(ranked) / "model.ckpt" if Path(ranked).is_dir() else Path(ranked)
        stages = read_checkpoint(path).get("callbacks", {})
        classifier = stages.get(ExtremePseudoSampling.__name__, {}).get("classifier")
        model = load_model(path)
    if not classifier:
        raise InputError("This model has ranked nothing, so it has no latent classifier.")
    known = pd.DataFrame(model.layout.features)
    if model.categories:
        cohort = align(
            read_genotypes(features, reading=reading), known.rename(columns={"name": "variant"})
        ).cohort
        values = pd.DataFrame(cohort.dosages().T, cohort.samples)
    else:
        names = pd.Index(known["name"])
        values = on_features(
            read_expression(features, features=names, reading=reading).values, names
        )
    codes = model.encode(values).cpu().numpy()
    odds = {name: codes @ np.array(fit[1:]) + fit[0] for name, fit in classifier.items()}
    return pd.DataFrame(odds, values.index).apply(expit)
