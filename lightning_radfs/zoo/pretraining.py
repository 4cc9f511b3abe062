"""A genotype denoiser from a reference panel, without phenotypes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.api.run import run
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import QC, Reading, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import kind
from lightning_radfs.io.genotypes import genotype_paths, is_paths
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.denoising import DenoisingSparseAE
from lightning_radfs.options import plain
from lightning_radfs.zoo.checkpoints import Card
from lightning_radfs.zoo.measures import denoising, markdown

NETWORK: dict[str, Any] = {
    "layers": [160],
    "activation": "leaky_relu",
    "warm_start": False,
    "window": 128,
}
TRAINING: dict[str, Any] = {
    "folds": 1,
    "noise": 0.65,
    "masking": 0.5,
    "batch_size": 64,
    "learning_rate": 0.005,
}
FINE_TUNING_RATE = 5e-4
# An epoch over re-paired haplotypes, and the people that a network sees in all.
PAIRINGS, PEOPLE_SEEN = 5000, 150_000
MIN_PEOPLE = 30
# A study may want any variant that varies in the panel, whose people may be of many ancestries.
PANEL_QC = QC(min_mac=0, min_hwe_p=0)
UNSTATED = "not stated"
LIMITS = (
    "- It knows the LD of the panel's populations, and gains less in others.\n"
    "- It needs at least half of its variants.\n"
    "- If a study's controls are in the panel and its cases are not, the model fits the controls "
    "better, and variants may be selected falsely. Do not start such a study from it."
)


def pretrain(
    panel: Any,
    variants: str | Path | Sequence[str] | None = None,
    region: str | None = None,
    *,
    model: Autoencoder | None = None,
    epochs: int | None = None,
    held_out: float = 0.1,
    seed: int = 0,
    quiet: bool = True,
    trainer: dict[str, Any] | None = None,
) -> tuple[Autoencoder, Card]:
    """Train on a panel's calls, with fresh noise and masking at every step.

    Args:
        panel: Anything that `read_genotypes` takes. The haplotypes of a phased VCF are paired
            at random into new people, which teaches more than the real pairs do.
        variants: The study's variants, as a list or a file.
        region: Keep only `chrom` or `chrom:start-end`.
        model: Trained in place; it needs `folds=1`. By default a `DenoisingSparseAE`.
        epochs: By default enough to see 150,000 people.
        held_out: The share of people kept out of training, to measure the benefit on.
        seed: Decides everything random.
        quiet: If false, show the progress bar and how the panel was read.
        trainer: Options for Lightning's Trainer.
    """
    model = DenoisingSparseAE(**(NETWORK | TRAINING)) if model is None else model
    if model.folds != 1 or not 0 <= held_out <= 0.5 or seed < 0:
        raise InputError("Pretraining needs folds=1, held_out from 0 to 0.5 and a seed from 0.")
    listed: Any = variants
    study = load_study(panel, reading=Reading(listed, region), qc=PANEL_QC)
    if not quiet:
        print(*study.notes, sep="\n")
    people = len(study.cohort.samples)
    if people < MIN_PEOPLE:
        raise InputError(f"The panel has {people} people; pretraining needs {MIN_PEOPLE}.")
    random = np.random.default_rng(seed)
    aside = random.permutation(people) < round(held_out * people)
    real = study.cohort.take(people=~aside)
    cohort = _repaired(panel, real, Subset.of(variants, region), random)
    epochs = math.ceil(PEOPLE_SEEN / len(cohort.samples)) if epochs is None else epochs
    data = GenotypeDataModule(cohort, qc=QC(enabled=False))
    run(
        model,
        data,
        [],
        seed=seed,
        epochs=epochs,
        trainer={"enable_progress_bar": not quiet} | (trainer or {}),
    )

    training = {"model": plain(dict(model.hparams)), "epochs": epochs, "seed": seed}
    training["haplotype_pairings"] = 0 if cohort is real else len(cohort.samples)
    # The checkpoint's options are those with which a study goes on from it.
    for name in TRAINING:
        model.hparams.pop(name, None)
    model.hparams["learning_rate"] = FINE_TUNING_RATE
    fresh = type(model)(**model.hparams)
    for name in TRAINING:
        setattr(model, name, getattr(fresh, name))
    benefit = "Not measured: nobody was held out."
    if aside.any():
        unseen = study.cohort.take(people=aside).dosages().T
        table = markdown(denoising(model, unseen, real.dosages().T, seed))
        benefit = (
            f"On {aside.sum():,} people of the panel who were left out of training:\n\n{table}"
        )
    summary = f"A genotype denoiser for {len(real.variants):,} variants."
    described = f"{len(real.samples):,} people of a reference panel"
    return model, Card(summary, described, UNSTATED, UNSTATED, UNSTATED, training, benefit, LIMITS)


def _repaired(panel: Any, cohort: Cohort, subset: Subset, random: np.random.Generator) -> Cohort:
    """New people from random pairs of the panel's haplotypes, or the cohort if it has no phase."""
    paths = genotype_paths(panel) if is_paths(panel) else []
    if {kind(path) for path in paths} - {".vcf", ".bcf"} or not paths:
        return cohort
    from lightning_radfs.io.genotypes.haplotypes import read_haplotypes

    if (haplotypes := read_haplotypes(paths, cohort, subset)) is None:
        return cohort
    count = max(PAIRINGS, len(cohort.samples))
    first, second = (np.resize(random.permutation(haplotypes.shape[1]), count) for _ in range(2))
    codes = haplotypes.take(first, axis=1) + haplotypes.take(random.permutation(second), axis=1)
    return replace(cohort, samples=pd.RangeIndex(count).astype(str), codes=codes, scale=1)
