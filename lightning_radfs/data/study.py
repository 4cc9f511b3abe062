"""Genotypes, endpoints and covariates of the same people, after quality control."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lightning_radfs.data.covariates import (
    code_covariates,
    covariate_levels,
    independent,
    level_codes,
)
from lightning_radfs.data.endpoints import Binary, Endpoint
from lightning_radfs.data.groups import families_in, group_codes, sex_in
from lightning_radfs.data.join import Roster, covariate_names, join_phenotypes, phenotype_columns
from lightning_radfs.data.qc import QC
from lightning_radfs.data.qc.control import control_quality
from lightning_radfs.data.qc.sex import settle_sex
from lightning_radfs.data.qc.tally import People
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.endpoints import require_cases
from lightning_radfs.io.files import examples, find_column
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.stats.endpoints import shared_controls

__all__ = ["QC", "Reading", "Study", "load_study"]


@dataclass(frozen=True)
class Reading:
    """Which part of the files to read, and how.

    Args:
        variants: Keep only these names or chrom:pos, given as a list or a file.
        region: Keep only chrom or chrom:start-end.
        categories: The number of genotype classes. By default 2 for numbers within 0-1, else 3.
        id_column: The column that holds the IDs, if it is not found by itself.
        ignore: Columns of a genotype table that are not variants.
    """

    variants: list[str] | str | None = None
    region: str | int | None = None
    categories: int | None = None
    id_column: str | None = None
    ignore: list[str] | None = None


@dataclass(frozen=True)
class Study:
    """Everything that a run knows about its people, in the order of `cohort.samples`.

    Attributes:
        cohort: The dosages that passed quality control.
        truth: True calls of the same people and variants, if the user gave them.
        endpoints: A column for each endpoint: 1 case, 0 non-case, NaN unknown. No columns when
            there are no phenotypes, as in pretraining.
        covariates: Numeric, complete and of full rank, without an intercept.
        factors: A column for each covariate that has levels, with each person's place in `levels`.
            Its terms in `covariates` are named `name=level`.
        families: Relatives share a number. Without declared families, everyone has their own.
        sex: 1 male, 2 female, 0 unknown.
        exclusions: Columns `kind` ("person" or "variant"), `id`, `reason` and `detail`.
        notes: How the input was read, in sentences that hold no person's ID.
        levels: The levels of each dummy-coded covariate, its reference first.
    """

    cohort: Cohort
    truth: Cohort | None
    endpoints: pd.DataFrame
    covariates: pd.DataFrame
    factors: pd.DataFrame
    families: np.ndarray
    sex: np.ndarray
    exclusions: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)

    @property
    def shared_controls(self) -> np.ndarray:
        """People with a known endpoint and none present; everyone if there are no endpoints."""
        return shared_controls(self.endpoints)

    @property
    def phenotypes(self) -> dict[str, Endpoint]:
        """Each endpoint as the tests take it."""
        return {str(name): Binary(y.to_numpy(float)) for name, y in self.endpoints.items()}

    def take(self, people: np.ndarray) -> Self:
        """The study of some people, given by position or as a mask."""
        return replace(
            self,
            cohort=self.cohort.take(people=people),
            truth=self.truth and self.truth.take(people=people),
            endpoints=self.endpoints.iloc[people],
            covariates=independent(self.covariates.iloc[people]),
            factors=self.factors.iloc[people],
            families=self.families[people],
            sex=self.sex[people],
        )

    def require_counts(self, qc: QC) -> None:
        """Refuse a study with too few cases or shared controls."""
        require_cases(self.endpoints, qc.min_cases)
        shared = int(self.shared_controls.sum())
        if self.endpoints.shape[1] and shared < qc.min_shared_controls:
            cases = ", ".join(f"{name} {n:.0f}" for name, n in self.endpoints.sum().items())
            raise InputError(
                f"Only {shared} of {len(self.endpoints)} people are free of every endpoint (cases: "
                f"{cases}), and the network needs {qc.min_shared_controls} such shared controls. "
                "Analyse the commonest endpoint on its own."
            )


def load_study(
    genotypes: Any,
    phenotypes: Any = None,
    endpoints: Sequence[str] | str | None = None,
    covariates: Any = None,
    truth: Any = None,
    reading: Reading | None = None,
    qc: QC | None = None,
    group: str | None = None,
) -> Study:
    """Read, join on ID and check a study. Every loss is listed in `Study.exclusions`.

    Args:
        genotypes: Anything that `read_genotypes` takes.
        phenotypes: A path, DataFrame or Series, or an array in the order of the genotypes.
            Without it, endpoints and covariates are columns that came with the genotypes.
        endpoints: Column names or rules such as `fibrosis>=2`. By default, every column of
            `phenotypes` that holds cases and controls.
        covariates: Column names, or a path or DataFrame whose columns are all covariates.
        truth: True calls of the same people, in any genotype format.
        reading: Which part of the files to read.
        qc: What to drop.
        group: The column that names each person's family. By default FID, if it groups people.
    """
    reading, qc = reading or Reading(), qc or QC()
    endpoints = [endpoints] if isinstance(endpoints, str) else [str(e) for e in endpoints or []]
    labels = [
        *endpoints,
        *covariate_names(covariates),
        *(reading.ignore or []),
        *filter(None, [group]),
    ]
    cohort = _read(genotypes, reading, labels + phenotype_columns(phenotypes, genotypes))
    roster = Roster(cohort.samples, list(cohort.notes))
    unnamed = isinstance(genotypes, np.ndarray)
    coded, sheet, table = join_phenotypes(
        cohort, roster, phenotypes, endpoints, covariates, reading.id_column, unnamed
    )
    tables = [cohort.labels.reindex(cohort.samples), table]
    families, sex = families_in(tables), sex_in(tables)
    if group:
        columns = table.combine_first(tables[0]).reindex(cohort.samples)
        families = group_codes(columns[find_column(group, columns)])
    families = np.arange(len(table)) if families is None else families
    variants = np.ones(len(cohort.variants), dtype=bool)
    sex, notes = settle_sex(cohort, sex)
    roster.notes += notes
    if qc.enabled:
        design = code_covariates(sheet[roster.kept], list(sheet.columns))[0]
        people = People(shared_controls(coded), sex, design)
        variants = control_quality(cohort, roster, coded, people, qc)
    cohort = cohort.take(variants, roster.kept)
    design, notes = code_covariates(sheet[roster.kept], list(sheet.columns))
    true_calls = None
    if truth is not None:
        given = _read(truth, replace(reading, variants=None), labels)
        true_calls, cohort = _true_calls(given, cohort, notes)
    exclusions = pd.DataFrame(roster.exclusions, columns=["kind", "id", "reason", "detail"])
    for (kind, reason), count in exclusions.groupby(["kind", "reason"], sort=False).size().items():
        who = kind if count == 1 else {"person": "people", "variant": "variants"}[kind]
        notes.append(f"Dropped {count:,} {who}: {reason}.")
    notes, levels = roster.notes + notes, covariate_levels(sheet[roster.kept], list(sheet.columns))
    study = Study(
        cohort,
        true_calls,
        coded[roster.kept],
        design,
        level_codes(sheet[roster.kept], levels),
        pd.factorize(families[roster.kept])[0],
        sex[roster.kept],
        exclusions,
        notes,
        levels,
    )
    study.require_counts(qc)
    return study


def _read(source: Any, reading: Reading, labels: list[str]) -> Cohort:
    return read_genotypes(
        source,
        reading.variants,
        None if reading.region is None else str(reading.region),
        categories=reading.categories,
        id_column=reading.id_column,
        labels=labels,
    )


def _true_calls(given: Cohort, cohort: Cohort, notes: list[str]) -> tuple[Cohort, Cohort]:
    """Whole calls on the cohort's people and alleles, and the cohort with the same categories."""
    people = given.samples.get_indexer(cohort.samples)
    if (people < 0).all():
        raise InputError(
            f"No ID of the true calls ({examples(given.samples)}) is among those of the genotypes "
            f"({examples(cohort.samples)})."
        )
    alignment = align(given.take(people=people), cohort.variants)
    aligned = alignment.cohort
    codes = np.empty(aligned.codes.shape, np.uint8)
    for rows in aligned.blocks():
        codes[rows] = np.fmin(np.rint(aligned.dosages(rows)), 255)
    codes[:, people < 0] = 255
    notes.append(f"True calls cover {(people >= 0).sum():,} people. {' '.join(alignment.notes)}")
    cohort = replace(cohort, categories=max(cohort.categories, given.categories))
    return replace(cohort, codes=codes, scale=1), cohort
