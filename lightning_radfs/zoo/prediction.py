"""A trained model applied to new samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from lightning_radfs.callbacks.trainer import hushed, make_trainer
from lightning_radfs.ensemble.plan import MIN_OVERLAP, PeopleLoader
from lightning_radfs.ensemble.sizing import check_limit
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import Alignment, align
from lightning_radfs.io.expression import on_features, read_expression
from lightning_radfs.io.files import examples
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.options import Source
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.stats.haplotypes.reference import imputation_r2

MAX_VALUES = 400_000_000
GOOD, POOR = 0.8, 0.3


@dataclass(frozen=True)
class Prediction:
    """Tables indexed by sample, but for `alignment` and `quality`.

    Attributes:
        denoised: The model's features, absent ones filled in. A variant's column is named for
            the allele that it counts, as in `rs123_G`.
        latent: The first learner's code.
        anomaly: `anomaly_score`, the mean reconstruction error, and the share of features
            `called`.
        alignment: How each of the model's features was found.
        notes: The same, in sentences, and what was done to the genotypes.
        quality: For genotypes, a row for each variant: whether it is `imputed`, the `frequency` of
            its effect allele, and `r2`, the estimated r² of its dosages with the true genotypes.
    """

    denoised: pd.DataFrame
    latent: pd.DataFrame
    anomaly: pd.DataFrame
    alignment: pd.DataFrame
    notes: list[str]
    quality: pd.DataFrame | None = None


def aligned_genotypes(
    model: Autoencoder, source: Any, min_overlap: float | None = None, reading: Source | None = None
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
    advice = "Give fewer people at a time, or pretrain on a region."
    check_limit("genotypes to estimate", len(cohort.samples) * len(wanted), MAX_VALUES, advice)
    if min_overlap is None:
        min_overlap = MIN_OVERLAP if model.reference is None else 0
    return align(cohort, wanted, min_overlap)


def predict(
    model: Autoencoder, source: Any, min_overlap: float | None = None, reading: Source | None = None
) -> Prediction:
    """Impute, denoise, encode and score genotypes; or denoise, encode and score expression.

    `min_overlap` is the share of the model's variants that must be found. By default it is a
    half, and any will do for a model that holds a reference panel.
    """
    names = pd.Index(model.layout.features["name"])
    if model.categories:
        found = aligned_genotypes(model, source, min_overlap, reading)
        cohort, alignment, notes = found.cohort, found.table, list(found.notes)
        samples, values = cohort.samples, cohort.dosages().T
        alleles = cohort.variants["effect_allele"]
        names = pd.Index(
            name if not allele or name.endswith(f"_{allele}") else f"{name}_{allele}"
            for name, allele in zip(names, alleles, strict=True)
        )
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
    out = {name: torch.cat([part.pop(name) for part in parts]) for name in list(parts[0])}
    called, samples, quality = ~np.isnan(values), samples.rename("sample"), None
    if model.categories:
        quality = cohort.variants.drop(columns="r2").assign(
            imputed=~called.any(axis=0),
            frequency=out["denoised"].mean(0).numpy() / (model.categories - 1),
            r2=imputation_r2(out["denoised"], out["variance"], model.layout.mean.cpu()).numpy(),
        )
        notes += _treatment(quality, bool(out["mended"].any()), cohort.scale == 1)
    latent, errors = out["latent"].numpy(), out["anomaly"].numpy()
    return Prediction(
        pd.DataFrame(out["denoised"].numpy(), samples, names),
        pd.DataFrame(latent, samples, [f"z{n + 1}" for n in range(latent.shape[1])]),
        pd.DataFrame({"anomaly_score": errors, "called": called.mean(axis=1)}, samples),
        alignment,
        notes,
        quality,
    )


def _treatment(quality: pd.DataFrame, mended: bool, whole: bool) -> list[str]:
    """What became of the given genotypes, and how good the imputed ones are."""
    if whole:
        notes = ["The input holds whole calls, so only missing ones were filled in."]
    elif mended:
        notes = ["The dosages have noise that linked variants do not share, and were denoised."]
    else:
        notes = [
            "The dosages were kept, and only missing ones filled in: they show no noise that LD "
            "could mend. The output of an imputation program has used that LD already."
        ]
    if len(r2 := quality.loc[quality["imputed"], "r2"]):
        notes.append(
            f"{len(r2):,} variants were imputed: {(r2 >= GOOD).sum():,} with an estimated r² of "
            f"{GOOD} or more, and {(r2 < POOR).sum():,} with under {POOR}."
        )
    return notes
