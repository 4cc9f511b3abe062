"""From a DataModule and the options to the splits and the layout of one fit."""

import hashlib
import math
import os
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.ensemble import splits as splitting
from lightning_radfs.ensemble.layout import Layout, counts_major_allele
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.ensemble.sizing import MAX_PEOPLE, check_learners, check_limit, size_for
from lightning_radfs.errors import InputError
from lightning_radfs.stats.endpoints import shared_controls, with_any
from lightning_radfs.stats.missing import mean_of
from lightning_radfs.stats.panel import flip
from lightning_radfs.stats.sources import Genotypes

if TYPE_CHECKING:
    from lightning_radfs.models.base import Autoencoder

RESAMPLINGS = 10  # the paper's B
BLOCK_VALUES = 2**18


class Data(Protocol):
    """What a model needs from its DataModule; see `data.base.FeatureDataModule`."""

    @property
    def features(self) -> pd.DataFrame: ...

    @property
    def endpoints(self) -> pd.DataFrame: ...

    @property
    def categories(self) -> int: ...

    def inputs(self, device: torch.device) -> Genotypes: ...

    def truth(self, device: torch.device) -> Genotypes | None: ...

    def windows(self, width: int, device: torch.device) -> list[slice]: ...

    def locate(self, trained: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[str]]: ...

    def reorder(self, order: np.ndarray) -> None: ...


def seed_of(model: "Autoencoder") -> int:
    """The model's own seed, else that of `seed_everything`, else 0."""
    return int(os.environ.get("PL_GLOBAL_SEED", 0)) if model.seed is None else model.seed


def make_splits(model: "Autoencoder", data: Data, seen: bool = False) -> splitting.Splits:
    """Cross-fitting, unless the model is frozen or a stage asks for the paper's resampling.

    A frozen model that has `seen` these people's controls keeps its folds.
    """
    endpoints, seed = data.endpoints, seed_of(model)
    check_limit("people", len(endpoints), MAX_PEOPLE, "Use a sample of the controls.")
    stages = [stage for stage in model.trainer.callbacks if getattr(stage, "enabled", False)]  # type: ignore[attr-defined]
    paper = next((stage for stage in stages if getattr(stage, "resampling", None)), None)
    if paper and endpoints.shape[1]:
        if model.frozen:
            raise InputError("The paper's rules train their own learners; do not freeze the model.")
        if getattr(paper, "resample_any", False):
            endpoints = with_any(endpoints)
        learners = model.learners or RESAMPLINGS
        check_learners(learners * endpoints.shape[1], len(endpoints))
        return splitting.resampled(endpoints, learners, paper.resampling == "own", seed)
    if model.frozen and not seen:
        return splitting.undivided(len(endpoints), 1, trained=False)
    folds = model.folds or size_for(len(data.features)).folds
    repeats = math.ceil((model.learners or folds) / folds)
    check_learners(folds * repeats, len(endpoints))
    if folds > 1:
        return splitting.cross_fitted(shared_controls(endpoints), folds, repeats, seed)
    if len(model.penalties) > 1:
        raise InputError(
            "Choosing the penalty needs held-out people: give one value, or folds > 1."
        )
    return splitting.undivided(len(endpoints), repeats, trained=True)


def make_layout(
    model: "Autoencoder", data: Data, splits: splitting.Splits, windows: list[slice] | None
) -> Layout:
    """Windows, alleles and scaling. None of them depends on the labels."""
    ranks: Ranks = model.spread
    size, source = size_for(len(data.features)), data.inputs(ranks.device)

    def describe(start: int) -> tuple[Tensor, ...]:
        values = source[start : start + step]
        mean = mean_of(values)
        flipped = torch.zeros_like(mean, dtype=torch.bool)
        if data.categories:
            flipped = counts_major_allele(values, data.categories)
            values = flip(values, flipped[:, None], data.categories)
        centre, scale = (
            torch.as_tensor(part).to(mean).expand_as(mean)
            for part in model.scaling(model.transform(values))
        )
        return mean, flipped, centre.nan_to_num(), torch.where(scale > 0, scale, 1)

    step = max(BLOCK_VALUES // source.shape[1], 1)
    blocks = ranks(describe, range(0, source.shape[0], step))
    mean, flipped, centre, scale = (torch.cat(parts) for parts in zip(*blocks, strict=True))
    windows = windows or data.windows(model.window or size.window, ranks.device)
    layout = Layout(
        features={str(name): column.tolist() for name, column in data.features.items()},
        ends=[window.stop for window in windows],
        categories=data.categories,
        layers=list(size.layers),
        learners=len(splits),
        penalties=model.penalties[:1] if model.frozen else model.penalties,
        origin={
            "cohort": cohort_digest(source),
            "plan": _digest(splits.train, seed_of(model)),
            "blind": bool(splits.train.all() or not data.endpoints.shape[1]),
        },
    )
    layout.mean, layout.flipped, layout.centre, layout.scale = mean, flipped, centre, scale
    return layout.to(ranks.device)


def cohort_digest(source: Genotypes) -> str:
    """Tells cohorts apart. Sums of 1/256ths are exact, so it is the same on every device."""
    return _digest((source[:64] * 256).round().double().nansum(1).cpu().numpy())


def _digest(array: object, salt: int = 0) -> str:
    """Short on purpose: it tells two fits apart, and is too short to hold anyone's data."""
    return hashlib.sha256(bytes(memoryview(array)) + str(salt).encode()).hexdigest()[:8]  # type: ignore[arg-type]
