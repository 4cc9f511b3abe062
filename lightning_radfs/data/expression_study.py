"""Joining labels, patients and further cohorts to a table of continuous features."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.covariates import (
    code_covariates,
    covariate_levels,
    lacking_covariates,
    level_codes,
)
from lightning_radfs.data.expression_qc import (
    look_like_counts,
    on_scale,
    require_counts,
    usable,
)
from lightning_radfs.data.join import Roster, covariate_names, phenotype_columns
from lightning_radfs.errors import InputError
from lightning_radfs.io.endpoints import code_endpoints, columns_of, require_cases
from lightning_radfs.io.expression import Expression, check_size, on_features, read_expression
from lightning_radfs.io.files import find_column
from lightning_radfs.io.tables import is_missing, read_table
from lightning_radfs.io.tables.people import as_ids, read_people
from lightning_radfs.stats.depth import at_common_depth, depth_reference

MIN_CASES = 5
PATIENT = re.compile(r"(patient|subject|donor|participant|individual)[ ._-]?(id)?", re.IGNORECASE)


@dataclass(frozen=True)
class ExpressionStudy:
    """Everything that a run knows about its samples, in the order of `endpoints`.

    Attributes:
        values: `[samples, features]`, NaN where missing. Counts are at a common depth.
        features: `name` and, for counts, the `typical_count` and `depth_weight` behind that depth.
        endpoints: 1 case, 0 non-case, NaN unlabelled.
        covariates: Numeric and of full rank among the labelled samples, and 0 for the others.
        factors: As in `Study`, with -1 for unlabelled samples.
        groups: Samples of one patient, and copies of one sample, share a number.
        exclusions: As in `Study`.
        notes: How the input was read, in sentences that hold no ID.
        counts: Whether the values are read counts.
    """

    values: Tensor
    features: pd.DataFrame
    endpoints: pd.DataFrame
    covariates: pd.DataFrame
    factors: pd.DataFrame
    groups: np.ndarray
    exclusions: pd.DataFrame
    notes: list[str]
    counts: bool = False


def load_expression(
    source: Any,
    labels: Any,
    unlabelled: list[Any],
    *,
    endpoints: list[str],
    group: Any,
    covariates: list[Any],
    ignore: list[str],
    features_in: str | None,
    counts: bool | None,
    id_column: str | None,
    keep_outliers: bool,
) -> ExpressionStudy:
    """Read and join a study, as `ExpressionDataModule` describes."""
    tables = [part for part in covariates if not covariate_names(part)]
    covariates = [name for part in covariates for name in covariate_names(part)]
    named = [*endpoints, *covariates, *ignore, *([group] if isinstance(group, str) else [])]
    expected, columns = _preview(labels)
    read = read_expression(
        source, features_in, id_column=id_column, labels=named + columns, samples=expected
    )
    samples = read.values.index
    roster = Roster(samples, list(read.notes))
    sheet = _sheet(read, labels, id_column, roster, named)
    for table in tables:
        given = _beside(table, samples, id_column).reindex(samples).add_prefix("covariate ")
        sheet, covariates = pd.concat([sheet, given], axis=1), [*covariates, *given.columns]
    values = torch.from_numpy(np.ascontiguousarray(read.values.to_numpy()))
    values, features = usable(values, read.values.columns, roster)
    counts = look_like_counts(values) if counts is None else counts
    if not (counts or keep_outliers):  # Counts are brought to one scale below.
        values = on_scale(values, roster)
    patients = _patients(sheet, read.annotations, group, id_column)[roster.kept]
    sheet = sheet[roster.kept]
    coded, design = _code(sheet, endpoints, covariates, labels is not None, roster)
    labelled = sheet.loc[design.index]
    factors = level_codes(
        labelled, covariate_levels(labelled, covariates if coded.shape[1] else [])
    )
    groups = _groups(patients, values, roster.notes)

    if counts:
        require_counts(values)
        typical, say = depth_reference(values)
        values = at_common_depth(values, typical, say)
        features = features.assign(typical_count=typical.tolist(), depth_weight=say.tolist())
        roster.notes.append("The values are counts: they were brought to one depth, and logged.")
    parts, ids = [values], coded.index
    for number, other in enumerate(unlabelled, 1):
        extra = read_expression(other, features_in, features=pd.Index(features["name"])).values
        # Two cohorts may use the same IDs for different samples.
        extra = extra.set_axis([f"{name} (unlabelled {number})" for name in extra.index])
        parts.append(_aligned(extra, features, values, number, roster.notes))
        ids = ids.append(extra.index)
        check_size((len(ids), len(features)), "all cohorts")
    return ExpressionStudy(
        torch.cat(parts) if unlabelled else values,
        features,
        coded.reindex(ids),
        design.reindex(ids, fill_value=0.0),
        factors.reindex(ids, fill_value=-1),
        np.r_[groups, np.arange(len(groups), len(ids))],
        pd.DataFrame(roster.exclusions, columns=["kind", "id", "reason", "detail"]),
        roster.notes,
        bool(counts),
    )


def _preview(labels: Any) -> tuple[pd.Index | None, list[str]]:
    """Whatever in the labels could be a sample's ID, and the names of their columns."""
    if isinstance(labels, str | Path):
        labels = read_table(labels)
    if not isinstance(labels, pd.DataFrame | pd.Series):
        return None, []
    table = pd.DataFrame(labels)
    words = table.select_dtypes(object).iloc[:, :5].to_numpy().ravel()
    index = [] if len(words) and isinstance(table.index, pd.RangeIndex) else table.index
    return as_ids([*index, *words]).unique(), phenotype_columns(labels)


def _sheet(
    read: Expression, labels: Any, id_column: str | None, roster: Roster, named: list[str]
) -> pd.DataFrame:
    """The labels in the samples' order, and the named columns that came with the features."""
    samples = read.values.index
    if labels is None:
        return read.annotations
    given = _beside(labels, samples, id_column)
    absent = given.index[~given.index.isin(samples)]
    roster.exclusions += [("person", name, "not in the features", "") for name in absent]
    wanted = [spec for spec in named if not columns_of([spec], given.columns)]
    own = read.annotations[columns_of(wanted, read.annotations.columns)]
    return pd.concat([given.reindex(samples), own], axis=1)


def _beside(source: Any, samples: pd.Index, id_column: str | None) -> pd.DataFrame:
    """A table about the samples. Those of an array have no IDs, and so can only go row by row."""
    numbered = samples.equals(as_ids(range(len(samples))))
    named = isinstance(source, pd.DataFrame | pd.Series) and source.index.dtype.kind != "i"
    if numbered and named and len(source) == len(samples) and not samples.isin(source.index).any():
        source = source.set_axis(samples)
    return read_people(source, samples, id_column)


def _code(
    sheet: pd.DataFrame, endpoints: list[str], covariates: list[str], given: bool, roster: Roster
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Endpoints and covariates. A sample that lacks a covariate counts as unlabelled."""
    coded = pd.DataFrame(index=sheet.index)
    if not (endpoints or given):
        return coded, coded
    adjusting = [find_column(name, sheet.columns) for name in covariates]
    if both := set(adjusting) & set(columns_of(endpoints, sheet.columns)):
        raise InputError(f"{min(both)!r} cannot be both an endpoint and a covariate.")
    coded, notes = code_endpoints(sheet.drop(columns=adjusting), endpoints, MIN_CASES)
    lacking = lacking_covariates(sheet, adjusting)[coded.notna().any(axis=1)]
    lacking = lacking[lacking != ""]
    roster.exclusions += [("person", name, "missing covariate", c) for name, c in lacking.items()]
    coded.loc[lacking.index] = np.nan
    require_cases(coded, MIN_CASES)
    labelled = coded.notna().any(axis=1)
    design, more = code_covariates(sheet[labelled], adjusting)
    roster.notes += notes + more
    if not labelled.all():
        roster.notes.append(f"{(~labelled).sum():,} samples have no label, and only train the VAE.")
    return coded, design


def _patients(
    sheet: pd.DataFrame, annotations: pd.DataFrame, group: Any, id_column: str | None
) -> np.ndarray:
    """Each sample's patient, or "" where that is unknown."""
    if isinstance(group, str):
        column = sheet[find_column(group, sheet.columns)]
    elif group is not None:
        column = _beside(group, sheet.index, id_column).iloc[:, 0].reindex(sheet.index)
    else:
        found = (t[name] for t in (sheet, annotations) for name in t if PATIENT.fullmatch(name))
        # A column of two values, such as patient yes or no, is a label.
        column = next((c for c in found if c.nunique() > 2), pd.Series("", index=sheet.index))
    return np.where([is_missing(cell) for cell in column], "", as_ids(column))


def _groups(patients: np.ndarray, values: Tensor, notes: list[str]) -> np.ndarray:
    groups = pd.factorize(pd.Series([name or at for at, name in enumerate(patients)]))[0]
    # Among a few features, two patients may have the same values by chance.
    if values.shape[1] >= 20:
        copies = pd.factorize(pd.Series([hash(row.tobytes()) for row in values.numpy()]))[0]
        for copy in np.flatnonzero(np.bincount(copies) > 1):
            groups[np.isin(groups, groups[copies == copy])] = groups[copies == copy].min()
    if (count := len(set(groups))) < len(groups):
        notes.append(
            f"The {len(groups):,} samples are from {count:,} patients, going by the group column "
            "and identical samples. Folds and shuffles keep a patient's samples together."
        )
    else:
        notes.append("Each sample is taken to be from a different patient; if not, give group.")
    return groups


def _aligned(
    extra: pd.DataFrame, features: pd.DataFrame, values: Tensor, number: int, notes: list[str]
) -> Tensor:
    """Another cohort on these features, moved to their means, as tissues and batches differ."""
    other = torch.tensor(on_features(extra, pd.Index(features["name"])).to_numpy(np.float32))
    shared = features["name"].isin(extra.columns).sum()
    notes.append(f"Unlabelled table {number} adds {len(extra):,} samples, on {shared:,} features.")
    counts = "typical_count" in features
    if look_like_counts(other) != look_like_counts(values):
        raise InputError(f"Of the features and unlabelled table {number}, only one holds counts.")
    if not counts:
        return other - other.nanmean(0) + values.nanmean(0)
    require_counts(other)
    other = at_common_depth(other, *depth_reference(other))
    return other * values.nanmean(0) / other.nanmean(0)
