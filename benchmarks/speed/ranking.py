"""Reading expression, and ranking it beside the published algorithm in a plain loop."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import lightning_radfs
from benchmarks.ranking_published import published
from benchmarks.ranking_scenarios import cohort
from benchmarks.speed.harness import Case, radfs
from lightning_radfs.io.expression import read_expression


def cases(scale: int, data: Path, scratch: Path) -> Iterator[Case]:
    real = cohort(data, "BRCA")
    random = np.random.default_rng(0)
    copies = (real.genes + random.normal(0, 0.3, real.genes.shape) for _ in range(1, scale))
    genes = pd.concat(
        [real.genes, *(copy.round(2).add_suffix(f"_{n}") for n, copy in enumerate(copies))], axis=1
    )
    path, size = scratch / "expression.csv", "{} × {:,}".format(*genes.shape)
    pd.concat([real.patients, real.labels, genes], axis=1).to_csv(path)
    yield Case(
        "read expression",
        size,
        python=lambda: read_expression(path, labels=["tumour"]),
        peer=lambda: pd.read_csv(path),
        peer_name="pandas.read_csv",
    )
    options = ["--data.features", path, "--data.endpoints", "tumour", "--out", scratch / "ranking"]
    yield Case(
        "pseudo-sampling",
        size,
        python=lambda: lightning_radfs.rank(genes, real.labels, group=real.patients),
        command=lambda: radfs("fit", "--config", "configs/eps.yaml", *options),
        peer=lambda: published(genes.to_numpy(), real.labels.to_numpy()),
        peer_name="published algorithm, plain PyTorch",
    )
