"""Seeds, options and the call that the selection benchmarks share."""

import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import lightning_radfs as radfs
from benchmarks.selection.cohorts import Cohort, Scenario


def options(description: str, cohorts: int) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--cohorts", type=int, default=cohorts, help="cohorts in each row")
    parser.add_argument(
        "--seed", type=int, default=20_000, help="below 20,000 was used in development"
    )
    parser.add_argument("rows", nargs="*", help="run only the rows whose names hold one of these")
    return parser.parse_args()


def wanted(names, args: Namespace) -> list[str]:
    return [name for name in names if not args.rows or any(part in name for part in args.rows)]


def cohorts(name: str, make: Scenario, args: Namespace, count: int) -> Iterator[tuple[int, Cohort]]:
    for seed in range(args.seed, args.seed + count):
        yield seed, make(args.data, np.random.default_rng([seed, zlib.crc32(name.encode())]))


def select(cohort: Cohort, seed: int, **settings) -> pd.DataFrame:
    """The table of `radfs.select`."""
    inputs = cohort.genotypes, cohort.phenotypes, cohort.endpoints, cohort.covariates or None
    return radfs.select(*inputs, seed=seed, **settings).table


def ranked(table: pd.DataFrame, cohort: Cohort, hits_only: bool = True) -> np.ndarray:
    """Positions of the scored endpoint's variants, best first."""
    rows = table[(table["endpoint"] == cohort.endpoint) & (table["selected"] | (not hits_only))]
    return cohort.genotypes.columns.get_indexer(rows["variant"])


def print_row(*cells: object) -> None:
    """One row of a Markdown table, as soon as it is known."""
    text = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)
