"""A trained model applied to new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from lightning_radfs.callbacks.trainer import hushed, make_trainer
from lightning_radfs.ensemble.plan import PeopleLoader
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import Alignment, align
from lightning_radfs.io.expression import on_features, read_expression
from lightning_radfs.io.files import examples
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.options import Source
from lightning_radfs.models.base import Autoencoder


@dataclass(frozen=True)
class Prediction:
    """Tables indexed by sample, but for `alignment`.

    Attributes:
        denoised: The model's features, absent ones filled in. A variant's column is named for
            the allele that it counts, as in `rs123_G`.
        latent: The first learner's code.
        anomaly: `anomaly_score`, the mean reconstruction error, and the share of features
            `called`.
        alignment: How each of the model's features was found.
        notes: The same, in sentences.
    """

    denoised: pd.DataFrame
    latent: pd.DataFrame
    anomaly: pd.DataFrame
    alignment: pd.DataFrame
    notes: list[str]


def aligned_genotypes(
    model: Autoencoder, source: Any, min_overlap: float = 0.5, reading: Source | None = None
) -> Alignment:
    """Read only a model's variants, and put them in its order and on its alleles."""
    wanted = pd.DataFrame(model.layout.features).rename(columns={"name": "variant"})
    wanted["frequency"] = model.layout.mean.cpu().numpy() / (model.categories - 1)
    cohort = read_genotypes(source, wanted, categories=model.categories, reading=reading)
    if cohort.categories != model.categories:
        raise InputError(
            f"The model reads values from 0 to {model.categories - 1}, but these genotypes run "
            f"from 0 to {cohort.categories - 1}."
        )
    return align(cohort, wanted, min_overlap)


def predict(
    model: Autoencoder, source: Any, min_overlap: float = 0.5, reading: Source | None = None
) -> Prediction:
    """Denoise, encode and score genotypes or expression, averaging over the model's learners.

    Whole genotype calls are more often right than any reconstruction, so they are kept, and only
    the missing ones are filled in.
    """
    names, keep_calls = pd.Index(model.layout.features["name"]), False
    if model.categories:
        found = aligned_genotypes(model, source, min_overlap, reading)
        cohort, alignment, notes = found.cohort, found.table, list(found.notes)
        samples, values, keep_calls = cohort.samples, cohort.dosages().T, cohort.scale == 1
        alleles = cohort.variants["effect_allele"]
        names = pd.Index(
            name if not allele or name.endswith(f"_{allele}") else f"{name}_{allele}"
            for name, allele in zip(names, alleles, strict=True)
        )
        notes += ["The input holds whole calls, so only missing ones were filled in."] * keep_calls
    else:
        given = read_expression(source, features=names, reading=reading).values
        samples, values = given.index, on_features(given, names).to_numpy(np.float32)
        absent = ~names.isin(given.columns)
        status = np.where(absent, "absent", "matched")
        alignment = pd.DataFrame({"feature": names, "status": status})
        notes = [f"{(~absent).sum():,} of {len(names):,} features were found."]
        notes += [f"{absent.sum():,} were absent ({examples(names[absent])})."] * bool(absent.any())
    with hushed():
        trainer = make_trainer({"enable_progress_bar": False}, [])
        parts: Any = trainer.predict(model, PeopleLoader(torch.tensor(values, dtype=torch.float32)))
    denoised, latent, errors = (
        torch.cat([part[name] for part in parts]).numpy()
        for name in ("denoised", "latent", "anomaly")
    )
    called = ~np.isnan(values)
    samples = samples.rename("sample")
    return Prediction(
        pd.DataFrame(np.where(called & keep_calls, values, denoised), samples, names),
        pd.DataFrame(latent, samples, [f"z{n + 1}" for n in range(latent.shape[1])]),
        pd.DataFrame({"anomaly_score": errors, "called": called.mean(axis=1)}, samples),
        alignment,
        notes,
    )
