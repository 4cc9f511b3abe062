"""Joining endpoints and covariates to the genotyped people, on ID."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.data.covariates import lacking_covariates
from lightning_radfs.data.qc import Exclusion
from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.endpoints import code_endpoints, columns_of, parse_rule
from lightning_radfs.io.files import find_column
from lightning_radfs.io.tables.people import read_people


class Roster:
    """Who is still in the study, and why the others are not."""

    def __init__(self, samples: pd.Index, notes: list[str]) -> None:
        self.samples, self.notes = samples, notes
        self.kept = np.ones(len(samples), dtype=bool)
        self.exclusions: list[Exclusion] = []

    def drop(self, details: Mapping[Any, str], reason: str) -> None:
        """Drop people by position. Each is listed once, for the first reason."""
        for at, detail in details.items():
            if self.kept[at]:
                self.kept[at] = False
                self.exclusions.append(("person", self.samples[at], reason, detail))
        if not self.kept.any():
            detail = f" ({self.exclusions[-1][3]})" if self.exclusions[-1][3] else ""
            raise InputError(f"Nobody is left after dropping people for: {reason}{detail}.")

    def drop_where(self, mask: Any, reason: str) -> None:
        """Drop the people of a boolean mask."""
        self.drop(dict.fromkeys(np.flatnonzero(mask), ""), reason)


def covariate_names(covariates: Any) -> list[str]:
    """The columns named, or none if `covariates` is a table of its own."""
    if isinstance(covariates, str):
        return [] if Path(covariates).is_file() else [covariates]
    return [str(name) for name in covariates] if isinstance(covariates, list | tuple) else []


def phenotype_columns(phenotypes: Any, genotypes: Any = None) -> list[str]:
    """Names that cannot be variants, should the genotype table hold them too."""
    if isinstance(phenotypes, pd.Series):
        phenotypes = phenotypes.to_frame()
    if not isinstance(phenotypes, pd.DataFrame) or phenotypes.shape[1] > 50:
        return []
    if isinstance(genotypes, pd.DataFrame) and genotypes.columns.isin(phenotypes.columns).all():
        return []  # One table was given as both.
    return [name for name in phenotypes.columns if isinstance(name, str)]


def join_phenotypes(
    cohort: Cohort,
    roster: Roster,
    phenotypes: Any,
    endpoints: list[str],
    covariates: Any,
    id_column: str | None,
    unnamed: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Coded endpoints, raw covariates and all columns for everyone in the cohort.

    People who lack either leave the roster. `unnamed` genotypes are an array, without IDs.
    """
    samples, names = cohort.samples, covariate_names(covariates)

    def read(source: Any) -> pd.DataFrame:
        return read_people(_by_row(source, samples) if unnamed else source, samples, id_column)

    table = cohort.labels.reindex(samples)
    if phenotypes is not None:
        given = read(phenotypes)
        roster.drop_where(~samples.isin(given.index), "not in the phenotypes")
        extra = given.index[~given.index.isin(samples)]
        roster.exclusions += [("person", person, "not in the genotypes", "") for person in extra]
        # Columns that came with the genotypes, such as SEX, serve where the sheet has none.
        wanted = [spec for spec in endpoints + names if not columns_of([spec], given.columns)]
        table = pd.concat([given.reindex(samples), table[columns_of(wanted, table)]], axis=1)
    elif endpoints and table.shape[1] == 0:
        raise InputError(f"The endpoint {endpoints[0]!r} needs a table: give --data.phenotypes.")
    if names or covariates is None or isinstance(covariates, list | tuple):
        sheet = table[list(dict.fromkeys(find_column(name, table.columns) for name in names))]
        used = {parse_rule(spec, table.columns).column for spec in endpoints}
        if both := used & set(sheet.columns):
            raise InputError(f"{min(both)!r} cannot be both an endpoint and a covariate.")
    else:
        sheet = read(covariates).reindex(samples).drop(columns=["FID", "ID_1"], errors="ignore")
        sheet.columns = [re.sub("^phenotype", "covariate", name) for name in sheet.columns]
    coded = pd.DataFrame(index=samples)
    if endpoints or phenotypes is not None:
        candidates = table if endpoints else table.drop(columns=sheet.columns, errors="ignore")
        coded, notes = code_endpoints(candidates, endpoints, 0 if endpoints else 5)
        roster.notes += notes
        roster.drop_where(coded.isna().all(axis=1), "no known endpoint")
    lacking = lacking_covariates(sheet, list(sheet.columns)).to_numpy()
    roster.drop({at: lacking[at] for at in np.flatnonzero(lacking != "")}, "missing covariate")
    return coded, sheet, table


def _by_row(source: Any, samples: pd.Index) -> Any:
    """A table to go with an array of genotypes, which can only be matched row by row."""
    if isinstance(source, str | Path):
        raise InputError("An array of genotypes has no IDs to join a file on. Use a DataFrame.")
    if not isinstance(source, pd.DataFrame | pd.Series):
        return source
    shuffled = source.index.dtype.kind == "i" and set(source.index) == set(range(len(samples)))
    if len(source) != len(samples) or (shuffled and not source.index.is_monotonic_increasing):
        raise InputError(
            f"An array of genotypes has no IDs, so the phenotypes must be its {len(samples)} rows "
            "in order. Give both as DataFrames, or both as arrays."
        )
    return source.set_axis(samples)
