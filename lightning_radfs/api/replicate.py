"""Test a run's hits in another cohort, in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from lightning_radfs.data.genotypes import DeviceCohort
from lightning_radfs.data.reading import as_list
from lightning_radfs.data.study import QC, Reading, Study, load_study
from lightning_radfs.errors import InputError
from lightning_radfs.replication.method import NewCohort, judge_claims
from lightning_radfs.replication.scores import score_performance
from lightning_radfs.results.claims import Claims
from lightning_radfs.results.haplotypes import read_haplotypes_of
from lightning_radfs.selection.analysis import analyse
from lightning_radfs.stats.endpoints import ANY


@dataclass(frozen=True)
class Replication:
    """What another cohort says of a run.

    Attributes:
        table: `replication.tsv`, a row for each hit.
        performance: `score_performance.tsv`, a row for each risk score.
        notes: How the cohort was read and matched, in sentences.
    """

    table: pd.DataFrame
    performance: pd.DataFrame
    notes: list[str]


def replicate(
    run: str | Path,
    genotypes: Any,
    phenotypes: Any = None,
    endpoints: Sequence[str] | str | None = None,
    covariates: Any = None,
    *,
    group: str | None = None,
    reading: Reading | None = None,
    qc: QC | None = None,
) -> Replication:
    """Test each hit in the direction found, corrected for their number, and measure the scores.

    Args:
        run: The folder of a run.
        genotypes: The other cohort's, in any form that `select` takes.
        phenotypes: Its table of endpoints and covariates.
        endpoints: By default the run's. Give some of those, or one for each in the run's order.
        covariates: By default the columns that the run used; `[]` for none.
        group: The column of families. By default FID, if it groups people.
        reading: How to read the files.
        qc: What quality control drops.
    """
    claims, reading = Claims.read(Path(run)), reading or Reading()
    if covariates is None:
        covariates = claims.covariates
        numbers = [name for name in covariates if name not in claims.levels]
        reading = replace(
            reading, levels=reading.levels or claims.levels, numbers=reading.numbers or numbers
        )
    rules, qc = as_list(endpoints) or [*claims.endpoints.values()], qc or QC(min_shared_controls=0)
    try:
        study = load_study(genotypes, phenotypes, rules, covariates, None, reading, qc, group)
    except InputError as error:
        hint = " Name this cohort's own with --endpoints and --covariates."
        raise InputError(f"{error}{hint * ('no column' in str(error))}") from None
    names, cohort = _paired(claims, study), NewCohort(study, claims, read_haplotypes_of(Path(run)))
    if absent := [name for name in claims.condition if name not in cohort.names]:
        raise InputError(f"The run was conditioned on {absent[0]}, which these genotypes lack.")
    with torch.no_grad():
        panel = DeviceCohort(study.cohort, torch.device("cpu"))
        analysis = analyse(study, panel, True, [cohort.names[name] for name in claims.condition])
        table = judge_claims(cohort, analysis, names)
    notes = [*study.notes, *cohort.alignment.notes, *analysis.notes, *_shared(Path(run), study)]
    performance = score_performance(
        Path(run), study, names, (genotypes, phenotypes, reading), notes
    )
    return Replication(table, performance, notes)


def _paired(claims: Claims, study: Study) -> dict[str, str]:
    """The study's name for each endpoint of the run that it has."""
    ours, theirs = list(study.phenotypes), list(claims.endpoints)
    if set(ours) <= set(theirs):
        names = {name: name for name in ours}
    elif len(ours) == len(theirs) and all(
        new == old or new not in theirs for new, old in zip(ours, theirs, strict=True)
    ):
        names = dict(zip(theirs, ours, strict=True))
    else:
        raise InputError(f"Give an endpoint for each of the run's, in order: {', '.join(theirs)}.")
    return names | ({ANY: ANY} if len(names) == len(theirs) > 1 else {})


def _shared(run: Path, study: Study) -> list[str]:
    """A run keeps no genotypes, so shared IDs are the only sign that people were used twice."""
    if not (path := run / "samples.tsv").is_file():
        return []
    earlier = pd.read_table(path, usecols=[0], dtype=str, keep_default_na=False).iloc[:, 0]
    count = study.cohort.samples.isin(earlier).sum()
    return [
        f"WARNING: {count:,} people have an ID that the run had too. If they are the same people "
        "this is no replication: leave them out with --remove."
    ][:count]
