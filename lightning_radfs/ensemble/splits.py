"""Who trains each learner, and whom it scores."""

import heapq
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.stats.endpoints import shared_controls

MIN_TRAINING_PEOPLE = 2
# Without it, labels that a user shuffles with `default_rng(seed)` would line up with the folds.
STREAM = 0x5F01D5
NOBODY_HELD_OUT = (
    "With folds=1 everyone trains the network, so nobody can be scored fairly; "
    "use at least 2 folds."
)


@dataclass(frozen=True)
class Splits:
    """A row for each learner and a column for each person.

    Attributes:
        train: The people that the learner trains on.
        scored: The people that it scores. Never one that it trains on.
        validation: The controls among them, who choose the penalty. Where nobody is scored, the
            people who are held out for `val_loss`, if any.
        groups: The endpoint that each learner serves; "" where it serves them all.
        folds: Each person's fold in the first repeat, or -1 where there are no folds.
    """

    train: np.ndarray
    scored: np.ndarray
    validation: np.ndarray
    groups: np.ndarray
    folds: np.ndarray

    def __len__(self) -> int:
        return len(self.train)

    @property
    def epoch_length(self) -> np.ndarray:
        """People in each learner's epoch: the largest training set of its group."""
        return pd.Series(self.train.sum(1)).groupby(self.groups).transform("max").to_numpy()

    def measured(self, stage: str) -> np.ndarray:
        """The people of Lightning's "val" or "test". Only "val" makes do with training people."""
        if stage == "val":
            return self.validation if self.validation.any() else self.train
        if not self.scored.any():
            raise InputError(NOBODY_HELD_OUT)
        return self.scored


def cross_fitted(
    controls: np.ndarray, folds: int, repeats: int, seed: int, related: np.ndarray | None = None
) -> Splits:
    """Random folds over everyone; a learner trains on the controls outside its fold.

    The folds do not depend on the labels, so cases and controls are scored alike. People with
    the same number in `related` share a fold.

    >>> splits = cross_fitted(np.arange(20) > 3, folds=4, repeats=2, seed=0)
    >>> len(splits), set(splits.scored.sum(0).tolist()), bool((splits.train & splits.scored).any())
    (8, {2}, False)
    """
    random = np.random.default_rng([seed, STREAM])
    codes = np.arange(len(controls)) if related is None else pd.factorize(related)[0]
    sizes = np.bincount(codes)
    if len(sizes) < min(folds, len(codes)):
        raise InputError(f"{len(sizes)} families or other groups are too few for {folds} folds.")
    fold = np.stack([_deal(sizes, folds, random)[codes] for _ in range(repeats)])
    scored = (fold[:, None] == np.arange(folds)[:, None]).reshape(-1, len(controls))
    train = controls & ~scored
    if folds > len(controls) or train.sum(1).min() < MIN_TRAINING_PEOPLE:
        raise InputError(
            f"{controls.sum()} shared controls (people with no endpoint) among {len(controls)} "
            f"people are too few for {folds} folds."
        )
    return Splits(train, scored, scored & controls, np.full(len(train), ""), fold[0])


def _deal(sizes: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """The fold of each group: in random order, each joins the smallest fold so far."""
    fold, filled = np.empty_like(sizes), [(0, index) for index in range(folds)]
    for group in random.permutation(len(sizes)).argsort().tolist():
        people, fold[group] = smallest = filled[0]
        heapq.heapreplace(filled, (people + sizes[group], smallest[1]))
    return fold


def resampled(
    endpoints: pd.DataFrame, learners: int, own_controls: bool, seed: int, related: np.ndarray
) -> Splits:
    """Mapelli 2022: each learner holds out as many random controls as its endpoint has cases.

    About half of the controls at most are held out, so that a common endpoint leaves some to train
    on. Controls with the same number in `related` are held out together, and a learner scores
    nobody whose relative it trained on.
    """
    random, codes = np.random.default_rng([seed, STREAM]), pd.factorize(related)[0]
    train, scored, validation = [], [], []
    for name, labels in endpoints.items():
        controls = (labels == 0).to_numpy() if own_controls else shared_controls(endpoints)
        if controls.sum() < 2 * MIN_TRAINING_PEOPLE:
            raise InputError(f"Endpoint {name} has only {controls.sum()} controls to train on.")
        cases = (labels == 1).to_numpy()
        size = min(cases.sum(), controls.sum() // 2)
        for _ in range(learners):
            drawn = pd.unique(codes[random.choice(np.flatnonzero(controls), size, replace=False)])
            sizes = np.bincount(codes[controls])[drawn]
            held_out = controls & np.isin(codes, drawn[sizes.cumsum() - sizes < size])
            train.append(controls & ~held_out)
            scored.append(~np.isin(codes, codes[train[-1]]))
            validation.append(held_out)
        fewest = np.sum(train[-learners:], 1).min()
        if fewest < MIN_TRAINING_PEOPLE or (size and not (cases & scored[-learners:]).any()):
            raise InputError(f"Endpoint {name} has too few families or matched sets to resample.")
    groups = np.repeat(np.array(endpoints.columns, dtype=str), learners)
    no_folds = np.full(len(endpoints), -1)
    return Splits(np.stack(train), np.stack(scored), np.stack(validation), groups, no_folds)


def with_validation(related: np.ndarray, learners: int, seed: int) -> Splits:
    """All but a random tenth train, whatever their labels, and nobody is scored."""
    everyone = np.ones(len(related), bool)
    aside = cross_fitted(everyone, min(10, max(len(set(related)), 2)), 1, seed, related).scored[0]
    whole = undivided(len(related), learners, trained=True)
    return replace(whole, train=whole.train & ~aside, validation=whole.train & aside)


def undivided(people: int, learners: int, trained: bool) -> Splits:
    """Everyone trains and nobody is scored or, for a frozen network, the reverse."""
    train = np.full((learners, people), trained)
    return Splits(train, ~train, ~train, np.full(learners, ""), np.full(people, -1))
