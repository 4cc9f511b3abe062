"""Joining endpoints, covariates and groups to a study's samples, on ID."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.data.coding import find_endpoints
from lightning_radfs.data.covariates import CodedCovariates, code_covariates
from lightning_radfs.data.endpoints import Endpoint, Ranked
from lightning_radfs.data.kinds import Coder, evident_scale, statuses
from lightning_radfs.data.qc.roster import Roster
from lightning_radfs.data.reading import FLAG, TableReading, as_list
from lightning_radfs.data.values import cell_values, cleaned
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import find_column
from lightning_radfs.io.tables.columns import columns_of, parse_rule, rejoined
from lightning_radfs.io.tables.ids import as_ids
from lightning_radfs.io.tables.lists import listed
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.people import preview, read_people
from lightning_radfs.options import IN_MEMORY, plain

FORMAT_COLUMNS = ["FID", "SID", "PAT", "MAT", "ID_1"]


class Sheets:
    """A study's clinical tables, for genotypes and expression alike.

    Read the matrix through `matrix`, and then call `join`, `code` and `design` in that order.
    """

    def __init__(
        self,
        phenotypes: Any,
        endpoints: Any,
        covariates: Any,
        reading: TableReading,
        others: list[str],
    ) -> None:
        """`others` are further columns that are not features."""
        self.phenotypes, self.reading = phenotypes, reading
        many = isinstance(endpoints, Iterable) and not isinstance(endpoints, str)
        endpoints = list(endpoints) if many else endpoints
        self.endpoints = rejoined(as_list(endpoints))
        parts = as_list(covariates)
        self.names = [str(part) for part in parts if _is_name(part)]
        self.covariate_tables = [part for part in parts if not _is_name(part)]
        self.named = [*self.endpoints, *self.names, *others, *as_list(reading.visit)]
        expected = cache(lambda: preview(phenotypes, reading.source(columns=self.named)))
        main = phenotypes is None
        self.matrix = reading.source("matrix", main, columns=self.named, expected=expected)
        self.main = self.matrix if main else reading.source(columns=self.named)
        self.beside = reading.source("covariate_table")
        self.levels: list[str] = []

    def join(self, roster: Roster, own: pd.DataFrame, absent: str, by_row: bool) -> np.ndarray:
        """Put the tables in the samples' order, and return who is in the phenotypes.

        `own` columns came with the matrix. An array has no IDs, and is joined `by_row`.
        """
        self.roster, self.by_row, samples, reading = roster, by_row, roster.samples, self.reading
        if reading.keep is not None:
            roster.drop_where(~listed(reading.keep, samples), "not in the keep list")
        if reading.remove is not None:
            roster.drop_where(listed(reading.remove, samples), "in the remove list")
        self.own = self.table = own = own.reindex(samples)
        present = np.ones(len(samples), bool)
        # Labels that came with no table came with a .fam, .psam or .sample file.
        self.plink = list(own) if not self.matrix.is_table or _is_plink(self.matrix) else []
        if self.phenotypes is not None:
            given = self.read(self.phenotypes, self.main)
            present, extra = samples.isin(given.index), given.index[~given.index.isin(samples)]
            roster.exclusions += [("person", person, absent, "") for person in extra]
            self.plink = [name for name in self.plink if name not in given]
            self.plink += list(given) if _is_plink(self.main) else []
            # Columns that came with the matrix, such as SEX, serve where the sheet has none.
            wanted = [spec for spec in self.named if not columns_of([spec], given.columns)]
            self.table = pd.concat([given.reindex(samples), own[columns_of(wanted, own)]], axis=1)
        elif self.endpoints and own.shape[1] == 0:
            raise InputError(
                f"The endpoint {self.endpoints[0]!r} needs a table: give --data.phenotypes."
            )
        names = dict.fromkeys(find_column(name, self.table.columns) for name in self.names)
        rules = [parse_rule(spec, self.table.columns) for spec in self.endpoints]
        used = {term.name for rule in rules for term in (rule.term, rule.time) if term}
        if both := used & set(names):
            raise InputError(f"{min(both)!r} cannot be both an endpoint and a covariate.")
        self.covariates = self.table[list(names)]
        for source in self.covariate_tables:
            given = self.read(source, self.beside).drop(columns=FORMAT_COLUMNS, errors="ignore")
            for name, column in given.reindex(samples).items():
                name = re.sub(r"^phenotype(?=\d*$)|^PHENO(?=\d+$)", "covariate", str(name))
                name += "'" * (name in self.covariates)
                self.covariates = pd.concat([self.covariates, column.rename(name)], axis=1)
        self._check_names()
        roster.notes += self.matrix.describe("The table of features")
        roster.notes += self.main.describe("The phenotypes") * (self.main is not self.matrix)
        roster.notes += self.beside.describe("The table of covariates")
        return present

    def read(self, given: Any, source: Source | None = None) -> pd.DataFrame:
        """Any table about the samples, indexed by their IDs."""
        samples = self.roster.samples
        given = _by_row(given, samples) if self.by_row else given
        return read_people(given, samples, source, self.reading.max_lost)

    def column(self, name: str) -> pd.Series:
        """A column of the phenotypes or of the matrix, without its declared missing codes."""
        column = self.table[find_column(name, self.table.columns)]
        return cleaned(column, replace(self.reading, real=[str(column.name)]), [], graded=False)

    def code(self) -> tuple[pd.DataFrame, pd.Series]:
        """The endpoints of all, and which covariate each person with one lacks, if any."""
        roster, reading = self.roster, self.reading
        table, notes = self.table[roster.kept], roster.notes
        if not self.endpoints and self.phenotypes is not None:
            others = table.drop(columns=columns_of(self.named, table.columns))
            if others.shape[1] == 1 and evident_scale(others.iloc[:, 0]):
                self.endpoints = list(others)
            else:
                self.endpoints, found = find_endpoints(others, reading, self.plink)
                notes += found
        coder = Coder(table, reading, self.plink)
        self.outcomes = coder.code(self.endpoints)
        self.coded = statuses(self.outcomes, table.index)
        notes += [_without_people(note, roster.samples) for note in dict.fromkeys(coder.notes)]
        known = self.coded.notna().to_numpy().any(axis=1) | (not self.endpoints)
        sheet = self.covariates[roster.kept][known]
        columns = {name: cleaned(sheet[name], reading, notes, graded=False) for name in sheet}
        self.covariates = pd.DataFrame(columns, sheet.index)
        lacking = np.full(len(sheet), "", object)
        for name, column in self.covariates.items():
            lacking[absent := cell_values(column)[0] == ""] = name
            if absent.sum() > max(2, reading.max_lost * len(sheet)):
                raise InputError(
                    f"Covariate {name!r} is missing for {absent.sum():,} of {len(sheet):,} people, "
                    f"who would all be dropped. Leave it out, or allow more than "
                    f"{reading.max_lost:.0%} with {FLAG}max_lost."
                )
        return self.coded.reindex(roster.samples), pd.Series(lacking, sheet.index, object)[
            lacking != ""
        ]

    def endpoints_of(self, people: pd.Index) -> dict[str, Endpoint]:
        """The coded endpoints of some people."""
        places = self.coded.index.get_indexer(people)
        return {name: endpoint.take(places) for name, endpoint in self.outcomes.items()}

    def design(self, people: pd.Index) -> CodedCovariates:
        """The coded covariates of some people, who lack none."""
        cases = (self.coded.loc[people].to_numpy() == 1).any(axis=1) if self.endpoints else None
        strangers = [who for kind, who, *_ in self.roster.exclusions if kind == "person"]
        ids = self.roster.samples.append(as_ids(strangers))
        design = code_covariates(self.covariates.loc[people], self.reading, ids, cases)
        self.levels = list(design.levels)
        return design

    def options(self) -> dict[str, Any]:
        """The options under which nothing is left to conclude. They name no person."""
        reading = plain(self.reading) | _given(self.main.found)
        reading["covariate_table"] |= _given(self.beside.found)
        reading["matrix"] |= _given(self.matrix.found) if self.main is not self.matrix else {}
        reading["levels"] = self.levels or None
        reading["numbers"] = [name for name in self.covariates if name not in self.levels] or None
        lists = [key for key in ("keep", "remove") if isinstance(reading[key], list)]
        reading |= {key: IN_MEMORY if reading[key] else None for key in lists}
        return {"endpoints": self._explicit() or None, "rules": self.endpoints, "reading": reading}

    def _explicit(self) -> list[str]:
        """The endpoints, with the kind or the case's code where a bare column left it open."""
        rules = [parse_rule(spec, self.table.columns) for spec in dict.fromkeys(self.endpoints)]
        columns, specs = [rule.column for rule in rules], []
        for rule, endpoint in zip(rules, self.outcomes.values(), strict=True):
            spec = rule.spec
            if spec == rule.column and columns.count(spec) == 1 and re.fullmatch(r"[\w .-]+", spec):
                if isinstance(endpoint, Ranked):
                    spec = f"{endpoint.kind}({spec})"
                elif spec not in (self.reading.values or {}):
                    cases = self.table[spec].loc[self.coded.index[endpoint.status == 1]]
                    spec += "==2" * (set(cell_values(cases)[1]) == {2})
            specs.append(spec)
        return specs

    def _check_names(self) -> None:
        """Refuse an option for a column that no table has, which would do nothing."""
        columns = dict.fromkeys([*self.table, *self.own, *self.covariates])
        for option in ("missing", "values", "real", "numbers", "levels"):
            given = getattr(self.reading, option)
            if isinstance(given, dict) or option != "missing":
                for name in given if isinstance(given, dict) else as_list(given):
                    # A saved config gives the types of covariates that this run may not have.
                    if option not in ("numbers", "levels") or get_close_matches(
                        str(name), list(self.covariates), cutoff=0.8
                    ):
                        find_column(str(name), columns)


def _without_people(note: str, samples: pd.Index) -> str:
    """An endpoint's coding, without its levels if one names a person, as "see P007" does."""
    coding, _, sides = note.partition(" (cases: ")
    words = {*re.findall(r"[\w-]+", sides), *re.split(r"[,;:)] ?", sides)}
    # A grade such as 2 is no ID.
    words = {word for word in words if re.search(r"\d.*\D|\D.*\d|.{5}", word)}
    return f"{coding}." if words and not words.isdisjoint(map(str.casefold, samples)) else note


def _given(found: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in found.items() if value is not None}


def _is_name(part: Any) -> bool:
    return isinstance(part, int) or (isinstance(part, str) and not Path(part).is_file())


def _is_plink(source: Source) -> bool:
    return str(source.found.get("id_column")).upper() in ("IID", "#IID", "ID_2")


def _by_row(source: Any, samples: pd.Index) -> Any:
    """A table to go with an array, which can only be matched row by row."""
    if isinstance(source, str | Path):
        raise InputError("An array has no IDs to join a file on. Use a DataFrame.")
    if not isinstance(source, pd.DataFrame | pd.Series):
        return source
    shuffled = source.index.dtype.kind == "i" and set(source.index) == set(range(len(samples)))
    if len(source) != len(samples) or (shuffled and not source.index.is_monotonic_increasing):
        raise InputError(
            f"An array has no IDs, so the phenotypes must be its {len(samples)} rows in order. "
            "Give both as DataFrames, or both as arrays."
        )
    return source.set_axis(samples)
