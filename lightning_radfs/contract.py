"""Checks that the author of a new architecture can run on it."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from lightning_radfs.api.run import run
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import QC
from lightning_radfs.models.base import Autoencoder

PEOPLE, UNSEEN, BLOCKS, BLOCK_WIDTH = 160, 40, 5, 5


def check_architecture(architecture: type[Autoencoder], epochs: int = 15, **options: Any) -> None:
    """Raise an AssertionError that names the first rule that a subclass breaks.

    Args:
        architecture: A subclass of `Autoencoder` that reads genotypes.
        epochs: Enough for it to learn five blocks of identical variants.
        **options: For its constructor, other than `folds` and `learners`.
    """
    table = _cohort()
    unseen = table[-UNSEEN:].to_numpy(np.float32)

    def fitted(
        epochs: int, columns: slice = slice(None), start: Autoencoder | None = None
    ) -> Autoencoder:
        model = architecture(**options, folds=1, learners=2)
        data = GenotypeDataModule(table.iloc[:-UNSEEN, columns], qc=QC(enabled=False))
        run(model.start_from(start) if start else model, data, [], epochs=epochs)
        return model

    model = _attempt("train", lambda: fitted(epochs))
    output = model(unseen)
    _require(output.isfinite().all(), "give finite outputs, with calls missing too")
    _require(_same(output, model(unseen)), "give the same output twice in eval mode")
    alone = torch.cat([model(unseen[at : at + 1]) for at in range(5)])
    _require(_same(output[:5], alone), "score a person the same whoever else is in the batch")
    _require(not _same(output, model(unseen, 1)), "have learners that differ")
    before, after = (fit.anomaly(unseen).nanmean() for fit in (fitted(0), model))
    _require(after < 0.9 * before, f"learn: its error went from {before:.3f} to {after:.3f}")
    _require(_same(fitted(1)(unseen), fitted(1)(unseen)), "draw random numbers only from torch")

    inputs = model.prepare(torch.from_numpy(unseen), 0)[0].nan_to_num()
    with model.evaluating():
        stacked = model.stack("encoder", model.stack.weights(), inputs.expand(2, -1, -1))
        plain = model.network(learner=1)["encoder"](inputs)
    _require(_same(stacked[1], plain), "keep all its state in parameters and buffers")

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.ckpt"
        model.trainer.save_checkpoint(path, weights_only=True)
        loaded = _attempt("load from a checkpoint", lambda: architecture.load_from_checkpoint(path))
    _require(_same(output, loaded(unseen)), "give the same output after saving and loading")
    _attempt("start from its checkpoint", lambda: fitted(1, start=loaded))
    _attempt("train on any number of variants", lambda: fitted(1, slice(14)))


def _cohort() -> pd.DataFrame:
    random = np.random.default_rng(0)
    calls = random.binomial(2, 0.35, (PEOPLE + UNSEEN, BLOCKS)).repeat(BLOCK_WIDTH, axis=1)
    return pd.DataFrame(calls).add_prefix("v").mask(random.random(calls.shape) < 0.05)


def _same(first: torch.Tensor, second: torch.Tensor) -> bool:
    return torch.allclose(first, second, atol=1e-4)


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise AssertionError(f"An architecture must {rule}.")


def _attempt(rule: str, step: Callable[[], Autoencoder]) -> Autoencoder:
    try:
        return step()
    except Exception as error:
        raise AssertionError(f"An architecture must {rule}: {error}") from error
