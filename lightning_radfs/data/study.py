"""Genotypes, endpoints and covariates of the same people, after quality control."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lightning_radfs.data.coding import require_cases
from lightning_radfs.data.covariates import independent
from lightning_radfs.data.endpoints import Endpoint
from lightning_radfs.data.groups import families_in, group_codes, sex_in
from lightning_radfs.data.join import Sheets
from lightning_radfs.data.kinds import statuses
from lightning_radfs.data.qc import QC
from lightning_radfs.data.qc.control import control_quality, dropped_for_rarity
from lightning_radfs.data.qc.roster import Roster
from lightning_radfs.data.qc.sex import settle_sex
from lightning_radfs.data.qc.tally import People
from lightning_radfs.data.reading import Reading
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import align
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import examples
from lightning_radfs.io.genes import Genes, read_genes
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.options import Source, TableOptions
from lightning_radfs.stats.endpoints import shared_controls

__all__ = ["QC", "Reading", "Study", "load_study"]


@dataclass(frozen=True)
class Study:
    """Everything that a run knows about its people, in the order of `cohort.samples`.

    Attributes:
        cohort: The dosages that passed quality control.
        truth: True calls of the same people and variants, if the user gave them.
        phenotypes: Each endpoint by name. There are none in pretraining.
        covariates: Numeric, complete and of full rank, without an intercept.
        factors: A column for each covariate that has levels, with each person's place in `levels`.
            Its terms in `covariates` are named `name=level`.
        families: Relatives share a number. Without declared families, everyone has their own.
        sex: 1 male, 2 female, 0 unknown.
        exclusions: Columns `kind` ("person" or "variant"), `id`, `reason` and `detail`.
        notes: How the input was read, in sentences that hold no person's ID.
        levels: The levels of each dummy-coded covariate, its reference first. Levels that could
            name a person are numbered #1, #2 and so on.
        options: The options of `load_study` that reading concluded, for `config.yaml`.
        too_rare: The variants that failed only for being rare, which still count in sets.
        genes: The annotation, if the user gave one.
    """

    cohort: Cohort
    truth: Cohort | None
    phenotypes: dict[str, Endpoint]
    covariates: pd.DataFrame
    factors: pd.DataFrame
    families: np.ndarray
    sex: np.ndarray
    exclusions: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    too_rare: Cohort | None = None
    genes: Genes | None = None

    @property
    def shared_controls(self) -> np.ndarray:
        """People with a known endpoint and none present; everyone if there are no endpoints."""
        return shared_controls(self.endpoints)

    @cached_property
    def endpoints(self) -> pd.DataFrame:
        """A column for each endpoint: 1 a case or affected, 0 not, NaN unknown."""
        return statuses(self.phenotypes, self.cohort.samples)

    def take(self, people: np.ndarray) -> Self:
        """The study of some people, given by position or as a mask."""
        return replace(
            self,
            cohort=self.cohort.take(people=people),
            truth=self.truth and self.truth.take(people=people),
            too_rare=self.too_rare and self.too_rare.take(people=people),
            phenotypes={name: each.take(people) for name, each in self.phenotypes.items()},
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
    genes: Any = None,
) -> Study:
    """Read, join on ID and check a study. Every loss is listed in `Study.exclusions`.

    Args:
        genotypes: Anything that `read_genotypes` takes.
        phenotypes: A path, DataFrame or Series, or an array in the order of the genotypes.
            Without it, endpoints and covariates are columns that came with the genotypes.
        endpoints: Column names, or rules such as `graded(fibrosis)` or `fibrosis>=2`. By default,
            every column of `phenotypes` that holds cases and controls.
        covariates: Column names, or a path or DataFrame whose columns are all covariates.
        truth: True calls of the same people, in any genotype format.
        reading: Which part of the files to read.
        qc: What to drop.
        group: The column that names each person's family. By default FID, if it groups people;
            "none" for no families.
        genes: A GTF, GFF3 or BED file, or a list of variants and their genes.
    """
    reading, qc = reading or Reading(), qc or QC()
    grouped = [] if group in (None, "none") else [str(group)]
    sheets = Sheets(phenotypes, endpoints, covariates, reading, [*(reading.ignore or []), *grouped])
    cohort = _read(genotypes, reading, sheets.matrix)
    annotation = None if genes is None else read_genes(genes, cohort.variants)
    roster = Roster(cohort.samples, list(cohort.notes))
    by_row = isinstance(genotypes, np.ndarray)
    present = sheets.join(roster, cohort.labels, "not in the genotypes", by_row)
    roster.drop_where(~present, "not in the phenotypes")
    coded, lacking = sheets.code()
    if coded.shape[1]:
        roster.drop_where(coded.isna().all(axis=1), "no known endpoint")
    places = cohort.samples.get_indexer(lacking.index)
    roster.drop(dict(zip(places, lacking, strict=True)), "missing covariate")
    families, group = _families(sheets, group)
    sex = sex_in([sheets.own, sheets.table])
    variants = np.ones(len(cohort.variants), dtype=bool)
    sex, notes = settle_sex(cohort, sex)
    roster.notes += notes
    if qc.enabled:
        terms = sheets.design(cohort.samples[roster.kept]).columns
        people = People(shared_controls(coded), sex, terms)
        variants = control_quality(cohort, roster, coded, people, qc)
    too_rare = dropped_for_rarity(cohort, variants, roster)
    cohort = cohort.take(variants, roster.kept)
    design = sheets.design(cohort.samples)
    notes = list(design.notes)
    true_calls = None
    if truth is not None:
        truth_source = Source(TableOptions(id_column=reading.id_column), columns=sheets.named)
        given = _read(truth, replace(reading, variants=None), truth_source)
        true_calls, cohort = _true_calls(given, cohort, notes)
    exclusions = pd.DataFrame(roster.exclusions, columns=["kind", "id", "reason", "detail"])
    for (kind, reason), count in Counter(row[::2] for row in roster.exclusions).items():
        who = kind if count == 1 else {"person": "people", "variant": "variants"}[kind]
        notes.append(f"Dropped {count:,} {who}: {reason}.")
    study = Study(
        cohort,
        true_calls,
        sheets.endpoints_of(cohort.samples),
        design.columns,
        design.factors,
        pd.factorize(families[roster.kept])[0],
        sex[roster.kept],
        exclusions,
        roster.notes + notes,
        design.levels,
        sheets.options() | {"group": group},
        too_rare=too_rare,
        genes=annotation,
    )
    study.require_counts(qc)
    return study


def _families(sheets: Sheets, group: str | None) -> tuple[np.ndarray, str | None]:
    """A number for each person's family, and the `group` option that gives it."""
    families = None
    if group is None:
        families = families_in([sheets.own, sheets.table])
    elif group != "none":
        families = group_codes(sheets.column(group))
    if families is None:
        sheets.roster.notes.append("No families are declared, by FID or by --data.group.")
        return np.arange(len(sheets.table)), group
    count = len(set(families[sheets.roster.kept]))
    sheets.roster.notes.append(f"Groups: {count:,} families, from {group or 'FID'}.")
    return families, group


def _read(source: Any, reading: Reading, table: Source) -> Cohort:
    return read_genotypes(
        source,
        reading.variants,
        None if reading.region is None else str(reading.region),
        categories=reading.categories,
        reading=table,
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
