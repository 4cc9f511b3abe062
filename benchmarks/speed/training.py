"""The ensemble beside the paper's procedure as a plain loop, and beside bare matrix products."""

import numpy as np
import pandas as pd
import torch

import lightning_radfs as radfs
from benchmarks import plain_loop
from benchmarks.speed.harness import Case
from lightning_radfs.api.run import run
from lightning_radfs.stats.products import fast_products

LEARNERS, BATCH, VARIANTS = 50, 64, 122


def case_study(people):
    """The shape of the paper's cohort: five endpoints below 10%, and one near 47%."""
    random = np.random.default_rng(0)
    calls = random.binomial(2, random.uniform(0.1, 0.5, VARIANTS), (people, VARIANTS))
    dosages = (calls + random.normal(0, 0.1, calls.shape)).clip(0, 2).round(3)
    liability = calls[:, :4].sum(1, keepdims=True) / 2 + random.normal(size=(people, 1))
    liability = liability + random.normal(size=(people, 6))
    shares = np.array([0.47, 0.09, 0.08, 0.07, 0.06, 0.05])
    endpoints = liability.argsort(0).argsort(0) >= people * (1 - shares)
    ids = [f"p{index}" for index in range(people)]
    return pd.DataFrame(dosages, ids).add_prefix("v"), pd.DataFrame(endpoints * 1, ids).add_prefix(
        "y"
    )


def products(people_steps):
    """Large float32 products with as many operations as training a 90-50-90 network takes.

    A layer costs three products a step (forward, and two gradients), and the first layer two.
    """
    weights = [VARIANTS * 90, 90 * 50, 50 * 90, 90 * 3 * VARIANTS]
    operations = 2 * (3 * sum(weights) - weights[0]) * people_steps
    left, right, out = torch.randn(3, 1024, 1024)
    for _ in range(round(operations / (2 * 1024**3))):
        torch.mm(left, right, out=out)


def cases(scale, data, scratch):
    people, epochs = 599 * scale, 20 if scale == 1 else 4
    dosages, endpoints = case_study(people)
    size = f"{people:,} × {VARIANTS}, B = {LEARNERS}, {epochs} epochs"
    loaded = radfs.GenotypeDataModule(dosages)
    assert len(loaded.features) == VARIANTS
    values = torch.tensor(dosages.to_numpy(np.float32))

    def stacked(**options):
        run(
            radfs.DenoisingSparseAE(learners=LEARNERS, folds=1, **options),
            loaded,
            [],
            epochs=epochs,
        )

    yield Case(
        "training, network for network",
        size,
        python=lambda: stacked(
            batch_size=BATCH, activation="relu", masking=0, noise=0, warm_start=False
        ),
        peer=lambda: [plain_loop.train(values, 3, epochs, BATCH) for _ in range(LEARNERS)],
        peer_name="plain PyTorch loop",
    )
    yield Case(
        "training, default options",
        size,
        python=stacked,
        peer=lambda: products(LEARNERS * people * epochs),
        peer_name="the same operations as large matrix products",
    )
    yield Case(
        "training, default options",
        size,
        python=stacked,
        peer=fast_products()(lambda: products(LEARNERS * people * epochs)),
        peer_name="those products through oneDNN",
    )
    yield Case(
        "whole job, shared ensemble",
        f"{size}, six endpoints",
        python=lambda: radfs.select(
            dosages,
            endpoints,
            model=radfs.DenoisingSparseAE(learners=LEARNERS, batch_size=BATCH),
            epochs=epochs,
        ),
        peer=lambda: plain_loop.select(dosages, endpoints, LEARNERS, epochs, BATCH),
        peer_name="plain PyTorch loop and SciPy's KS",
    )
