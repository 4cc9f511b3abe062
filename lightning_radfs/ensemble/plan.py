"""From a DataModule and the options to the splits and the layout of one fit."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from lightning_radfs.ensemble import splits as splitting
from lightning_radfs.ensemble.layout import EnsembleLayout, counts_major_allele
from lightning_radfs.ensemble.protocols import Data, Model, Needs
from lightning_radfs.ensemble.ranks import Ranks
from lightning_radfs.ensemble.sizing import MAX_PEOPLE, check_learners, check_limit, size_for
from lightning_radfs.ensemble.splits import Splits
from lightning_radfs.ensemble.waves import Waves
from lightning_radfs.errors import InputError
from lightning_radfs.stats.endpoints import shared_controls, with_any
from lightning_radfs.stats.missing import mean_of
from lightning_radfs.stats.panel import flip
from lightning_radfs.stats.sources import Genotypes

RESAMPLINGS = 10  # the paper's B
BLOCK_VALUES = 2**18
PREDICTED_VALUES = 2**22
MIN_OVERLAP = 0.5


def make_splits(
    model: Model, data: Data, needs: Needs, seed: int, seen: bool = False, grouped: bool = True
) -> Splits:
    """Cross-fitting, unless the model is frozen or a stage needs something else.

    A frozen model that has `seen` these people's controls keeps its folds.
    """
    endpoints = data.endpoints
    groups = data.groups if grouped else np.arange(len(endpoints))
    if needs.everyone_trains and (needs.held_out or needs.resampling) and not model.frozen:
        raise InputError(
            "Ranking trains on everyone, while selection and anomaly scores hold people out; "
            "run them in separate fits."
        )
    check_limit("people", len(endpoints), MAX_PEOPLE, "Use a sample of the controls.")
    if needs.resampling and endpoints.shape[1]:
        if model.frozen:
            raise InputError("The paper's rules train their own learners; do not freeze the model.")
        endpoints, learners = with_any(endpoints), model.learners or RESAMPLINGS
        check_learners(learners * endpoints.shape[1], len(endpoints))
        return splitting.resampled(endpoints, learners, needs.resampling == "own", seed, groups)
    if model.frozen and not seen:
        return splitting.undivided(len(endpoints), 1, trained=False)
    folds = model.folds or (1 if needs.everyone_trains else size_for(len(data.features)).folds)
    if folds > 1 and needs.everyone_trains and not model.frozen:
        raise InputError("Ranking needs a model that trains on everyone: set its folds to 1.")
    repeats = math.ceil((model.learners or folds) / folds)
    check_learners(folds * repeats, len(endpoints))
    if folds > 1:
        return splitting.cross_fitted(shared_controls(endpoints), folds, repeats, seed, groups)
    if needs.held_out:
        raise InputError(splitting.NOBODY_HELD_OUT)
    if len(model.penalties) > 1:
        raise InputError(
            "Choosing the penalty needs held-out people: give one value, or folds > 1."
        )
    if needs.validated:
        return splitting.with_validation(groups, repeats, seed)
    return splitting.undivided(len(endpoints), repeats, trained=True)


def make_layout(
    model: Model, data: Data, splits: Splits, ranks: Ranks, seed: int, windows: list[slice] | None
) -> EnsembleLayout:
    """Windows, alleles and scaling. None of them depends on the labels."""
    size, source = size_for(len(data.features)), data.inputs(ranks.device)

    def summarise(start: int) -> tuple[Tensor, ...]:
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
    blocks = ranks(summarise, range(0, source.shape[0], step))
    mean, flipped, centre, scale = (torch.cat(parts) for parts in zip(*blocks, strict=True))
    windows = windows or data.windows(model.window or size.window, ranks.device)
    layout = EnsembleLayout(
        features={str(name): column.tolist() for name, column in data.features.items()},
        ends=[window.stop for window in windows],
        categories=data.categories,
        counts=data.counts,
        layers=list(size.layers),
        learners=len(splits),
        penalties=model.penalties[:1] if model.frozen else model.penalties,
        blocks=model.haplotype_blocks,
        origin={
            "cohort": cohort_digest(source),
            "plan": splits_digest(splits, seed),
            "blind": bool(not splits.scored.any() or not data.endpoints.shape[1]),
        },
    )
    layout.mean, layout.flipped, layout.centre, layout.scale = mean, flipped, centre, scale
    return layout.to(ranks.device)


def aligned(
    layout: EnsembleLayout, data: Data, device: torch.device, overlap: float = MIN_OVERLAP
) -> tuple[Genotypes, Genotypes | None]:
    """The inputs and truth of some data, on a trained model's features and alleles."""
    if (data.categories, data.counts) != (layout.categories, layout.counts):
        raise InputError(
            f"The model reads {layout.categories} genotype classes (0 is continuous) with "
            f"counts={layout.counts}; these data have {data.categories}, with counts={data.counts}."
        )
    if data.features.to_dict("list") == layout.features:
        return data.inputs(device), data.truth(device)
    columns, swapped, _ = data.locate(layout.table)
    found, known = np.flatnonzero(columns >= 0), len(layout.mean)
    if len(found) < max(overlap * known, 1):
        raise InputError(f"These data hold only {len(found)} of the model's {known} features.")

    def moved(source: Genotypes) -> Tensor:
        values = source[torch.from_numpy(found).to(device)]
        turned = torch.from_numpy(swapped[found, None]).to(device)
        whole = values.new_full((known, values.shape[1]), torch.nan)
        whole[columns[found]] = torch.where(turned, layout.categories - 1 - values, values)
        return whole

    truth = data.truth(device)
    return moved(data.inputs(device)), None if truth is None else moved(truth)


def unseen(model: Model, data: Data, ranks: Ranks, seed: int, splits: Splits | None) -> Waves:
    """A trained model on people whom it has not seen: its folds, or everyone of another cohort."""
    origin, people = model.layout.origin, len(data.endpoints)
    own = cohort_digest(data.inputs(ranks.device)) == origin["cohort"]
    tried = [splits] if own and splits else []
    if own and not splits:
        tried = [make_splits(model, data, Needs(validated=v), seed) for v in (False, True)]
    if found := [each for each in tried if splits_digest(each, seed) == origin["plan"]]:
        splits = found[0]
    elif own and not origin["blind"]:
        raise InputError(
            "The model trained on some of these people, and its folds cannot be found again; "
            "give it the seed and endpoints of its fit, or other people."
        )
    else:
        splits = splitting.undivided(people, model.layout.learners, trained=False)
    return Waves(model, splits, ranks, *aligned(model.layout, data, ranks.device))


class PeopleLoader:
    """A loader of `[people, features]` for `predict_step`. No sampler pads or shards it."""

    def __init__(self, values: Tensor) -> None:
        self.blocks = values.split(max(PREDICTED_VALUES // values.shape[1], 1))

    def __len__(self) -> int:
        return len(self.blocks)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.blocks)


def describe(model: Model, splits: Splits, epochs: object) -> str:
    """One sentence on the fitted ensemble, for the notes of a run."""
    layout = model.layout
    if model.frozen:
        people = "frozen at its pretrained weights"
    elif splits.groups[0]:
        people = "each trained on the controls left by one resampling for one endpoint"
    elif splits.scored.any():
        people = (
            f"each trained on the shared controls outside one of {splits.folds.max() + 1} folds"
        )
    elif splits.validation.any():
        people = f"trained on all but the {splits.validation[0].sum():,} people of val_loss"
    else:
        people = "trained on everyone"
    linear = [layer for layer in model.stack.template.modules() if isinstance(layer, nn.Linear)]
    units = "-".join(str(layer.in_features) for layer in linear[1:])
    seen = f"all {layout.width:,} features"
    if len(layout.windows) > 1:
        seen = f"each of {len(layout.windows):,} windows of up to {layout.width:,} features"
    if layout.blocks:
        return (
            f"Network: {type(model).__name__} with a code of two haplotypes, learned from everyone "
            f"without the labels. An ensemble of {len(splits)} on {seen}, {people}, learned how "
            f"far to trust each variant's calls; epochs: {epochs}."
        )
    chosen = ", ".join(f"{layout.penalties[i]:g}" for i in layout.chosen.unique().tolist())
    grid = ", chosen on held-out controls" if len(layout.penalties) > 1 else ""
    return (
        f"Network: {type(model).__name__}{f' ({units})' if units else ''} with "
        f"{model.stack.weights_each:,} weights; an ensemble of {len(splits)} on {seen}, "
        f"{people}; epochs: {epochs}; penalty {chosen}{grid}."
    )


def cohort_digest(source: Genotypes) -> str:
    """Tells cohorts apart. Sums of 1/256ths are exact, so it is the same on every device."""
    return _digest((source[:64] * 256).round().double().nansum(1).cpu().numpy())


def splits_digest(splits: Splits, seed: int) -> str:
    """Tells whether two fits trained each learner on the same people."""
    return _digest(splits.train, seed)


def _digest(array: object, salt: int = 0) -> str:
    """Short on purpose: it tells two fits apart, and is too short to hold anyone's data."""
    return hashlib.sha256(bytes(memoryview(array)) + str(salt).encode()).hexdigest()[:8]  # type: ignore[arg-type]
