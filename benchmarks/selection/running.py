"""Seeds, options and the call that the selection benchmarks share."""

import zlib
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import lightning_radfs as radfs
from benchmarks.selection.cohorts import Cohort, Scenario
from lightning_radfs.data.study import Study, load_study
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.selection.method import select_variants
from lightning_radfs.selection.rule import Rule
from lightning_radfs.stats.haplotypes.code import HaplotypeCode
from lightning_radfs.stats.haplotypes.segments import ld_segments

DRAWS = 5
_codes: dict[int, HaplotypeCode | None] = {}


def options(description: str, cohorts: int) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
    parser.add_argument("--cohorts", type=int, default=cohorts, help="cohorts in each row")
    parser.add_argument(
        "--seed", type=int, default=20_000, help="below 20,000 was used in development"
    )
    parser.add_argument("--without", help="a kind of evidence that the scoreboard leaves out")
    parser.add_argument("rows", nargs="*", help="run only the rows whose names hold one of these")
    return parser.parse_args()


def wanted(names, args: Namespace) -> list[str]:
    return [name for name in names if not args.rows or any(part in name for part in args.rows)]


def cohorts(name: str, make: Scenario, args: Namespace, count: int) -> Iterator[tuple[int, Cohort]]:
    """Where a condition allows it, one cohort's genotypes serve `DRAWS` draws of the labels."""
    cohort = None
    for at, seed in enumerate(range(args.seed, args.seed + count)):
        if at % DRAWS and cohort.relabel:
            cohort = replace(cohort, phenotypes=cohort.relabel())
        else:
            cohort = make(args.data, np.random.default_rng([seed, zlib.crc32(name.encode())]))
        yield seed, cohort


def hits(cohort: Cohort, rule: Rule = Rule()) -> np.ndarray:  # noqa: B008
    """The positions of the variants and loci that the default rule selects, without a Trainer."""
    if cohort.run:
        loci = radfs.select(*_inputs(cohort), data=cohort.data, **cohort.run).loci
        leads = loci.loc[loci["selected"] & (loci["endpoint"] == cohort.endpoint), "lead"]
        return cohort.genotypes.columns.get_indexer(leads)
    study = load_study(*_inputs(cohort), **cohort.data)
    genotypes = torch.from_numpy(study.cohort.dosages())
    found = select_variants(analyse(study, genotypes), rule, code=code_of(study))[cohort.endpoint]
    loci = [
        s.lead if s.lead is not None else min(s.variants, default=0)
        for s in found.signals
        if s.selected
    ]
    names = study.cohort.variants["variant"].iloc[[*np.flatnonzero(found.selected), *loci]]
    return cohort.genotypes.columns.get_indexer(names)


def code_of(study: Study) -> HaplotypeCode | None:
    """What the default network learns. Labels play no part, so their draws share it."""
    cohort = study.cohort
    if (key := zlib.crc32(cohort.codes.tobytes())) not in _codes:
        genotypes = torch.from_numpy(cohort.dosages())
        segments = ld_segments(genotypes, cohort.variants) if cohort.categories == 3 else []
        _codes.clear()
        _codes[key] = HaplotypeCode(genotypes, cohort.variants, segments) if segments else None
    return _codes[key]


def _inputs(cohort: Cohort) -> tuple:
    return cohort.genotypes, cohort.phenotypes, cohort.endpoints, cohort.covariates or None


def print_row(*cells: object) -> None:
    """One row of a Markdown table, as soon as it is known."""
    text = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)
