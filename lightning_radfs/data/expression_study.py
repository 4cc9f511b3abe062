"""Joining labels, patients and further cohorts to a table of continuous features."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lightning_radfs.data.coding import require_cases
from lightning_radfs.data.endpoints import Binary
from lightning_radfs.data.expression_qc import (
    look_like_counts,
    on_scale,
    require_counts,
    usable,
)
from lightning_radfs.data.groups import group_codes
from lightning_radfs.data.join import Sheets
from lightning_radfs.data.qc.roster import Roster
from lightning_radfs.data.reading import TableReading
from lightning_radfs.errors import InputError
from lightning_radfs.io.expression import check_size, on_features, read_expression
from lightning_radfs.io.tables.ids import as_ids
from lightning_radfs.stats.depth import at_common_depth, depth_of, depth_reference

MIN_CASES = 5
PATIENT = re.compile(r"(?i)(patient|subject|donor|participant|individual)[ ._-]?(id|no\.?|number)?")


@dataclass(frozen=True)
class ExpressionStudy:
    """Everything that a run knows about its samples, in the order of `endpoints`.

    Attributes:
        values: `[samples, features]`, NaN where missing. Counts are at a common depth.
        features: `name` and, for counts, the `typical_count` and `depth_weight` behind that depth.
        endpoints: 1 case, 0 non-case, NaN unlabelled.
        covariates: Numeric and of full rank among the labelled samples, and 0 for the others.
        factors: As in `Study`, with -1 for unlabelled samples.
        depth: What each sample's counts were divided by; None unless the values are counts.
        groups: Samples of one patient, and copies of one sample, share a number.
        exclusions: As in `Study`.
        notes: How the input was read, in sentences that hold no ID.
        counts: Whether the values are read counts.
        levels: As in `Study`.
        options: As in `Study`.
    """

    values: Tensor
    features: pd.DataFrame
    endpoints: pd.DataFrame
    covariates: pd.DataFrame
    factors: pd.DataFrame
    depth: np.ndarray | None
    groups: np.ndarray
    exclusions: pd.DataFrame
    notes: list[str]
    counts: bool = False
    levels: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)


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
    reading: TableReading,
    keep_outliers: bool,
) -> ExpressionStudy:
    """Read and join a study, as `ExpressionDataModule` describes."""
    named = [*ignore, *([group] if isinstance(group, str) and group != "none" else [])]
    sheets = Sheets(labels, endpoints, covariates, reading, named)
    read = read_expression(source, features_in, reading=sheets.matrix)
    samples = read.values.index
    roster = Roster(samples, list(read.notes))
    # The samples of an array have no IDs, and so named labels can only go row by row.
    numbered = samples.equals(as_ids(range(len(samples))))
    by_row = numbered and not samples.isin(sheets.matrix.expected()[0]).any()
    sheets.join(roster, read.annotations, "not in the features", by_row)
    values = torch.from_numpy(np.ascontiguousarray(read.values.to_numpy()))
    values, features = usable(values, read.values.columns, roster)
    counts = look_like_counts(values) if counts is None else counts
    if not (counts or keep_outliers):  # Counts are brought to one scale below.
        values = on_scale(values, roster)
    coded, lacking = sheets.code()
    for name, endpoint in sheets.outcomes.items():
        if not isinstance(endpoint, Binary) or endpoint.own is not None:
            raise InputError(
                f"The ranking needs a plain yes/no endpoint: give a threshold, as in '{name}>=2'."
            )
    roster.exclusions += [("person", name, "missing covariate", c) for name, c in lacking.items()]
    coded.loc[lacking.index] = np.nan  # Without its covariates, a sample counts as unlabelled.
    coded = coded[roster.kept]
    require_cases(coded, MIN_CASES)
    labelled = coded.notna().any(axis=1)
    if not coded.shape[1]:
        sheets.covariates = sheets.covariates.iloc[:, :0]
    elif not labelled.all():
        roster.notes.append(f"{(~labelled).sum():,} samples have no label, and only train the VAE.")
    design = sheets.design(coded.index[labelled])
    roster.notes += design.notes
    patients, group = _patients(sheets, group)
    groups = _groups(patients[roster.kept], values, roster.notes)
    options = sheets.options() | {"counts": bool(counts)}
    options |= {"group": group} if isinstance(group, str) else {}
    options |= {} if unlabelled else {"features_in": read.features_in}

    depth = None
    if counts:
        require_counts(values)
        typical, say = depth_reference(values)
        depth = depth_of(values, typical, say)
        values = values / depth[:, None]
        features = features.assign(typical_count=typical.tolist(), depth_weight=say.tolist())
        roster.notes.append("The values are counts: they were brought to one depth, and logged.")
    parts, ids = [values], coded.index
    for number, other in enumerate(unlabelled, 1):
        extra = read_expression(other, features_in, features=pd.Index(features["name"])).values
        # Two cohorts may use the same IDs for different samples.
        extra = extra.set_axis([f"{name} (unlabelled {number})" for name in extra.index])
        parts.append(_aligned(extra, features, values, counts, number, roster.notes))
        ids = ids.append(extra.index)
        check_size((len(ids), len(features)), "all cohorts")
    return ExpressionStudy(
        torch.cat(parts) if unlabelled else values,
        features,
        coded.reindex(ids),
        design.columns.reindex(ids, fill_value=0.0),
        design.factors.reindex(ids, fill_value=-1),
        None if depth is None else np.r_[depth.numpy(), np.ones(len(ids) - len(depth))],
        np.r_[groups, np.arange(len(groups), len(ids))],
        pd.DataFrame(roster.exclusions, columns=["kind", "id", "reason", "detail"]),
        roster.notes,
        bool(counts),
        design.levels,
        options,
    )


def _patients(sheets: Sheets, group: Any) -> tuple[np.ndarray, Any]:
    """A number for each sample's patient, and the `group` option that gives it."""
    samples = sheets.roster.samples
    if group is None:
        found = (
            t[name] for t in (sheets.table, sheets.own) for name in t if PATIENT.fullmatch(name)
        )
        # A column of two values, such as patient yes or no, is a label.
        column = next((c for c in found if c.nunique() > 2), pd.Series("", samples, name="none"))
        return group_codes(column), column.name
    if not isinstance(group, str):
        return group_codes(sheets.read(group).iloc[:, 0].reindex(samples)), group
    return np.arange(len(samples)) if group == "none" else group_codes(sheets.column(group)), group


def _groups(patients: np.ndarray, values: Tensor, notes: list[str]) -> np.ndarray:
    groups = pd.factorize(patients)[0]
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
        notes.append("No column names a patient with several samples; if one does, give group.")
    return groups


def _aligned(
    extra: pd.DataFrame,
    features: pd.DataFrame,
    values: Tensor,
    counts: bool,
    number: int,
    notes: list[str],
) -> Tensor:
    """Another cohort on these features, moved to their means, as tissues and batches differ."""
    other = torch.tensor(on_features(extra, pd.Index(features["name"])).to_numpy(np.float32))
    shared = features["name"].isin(extra.columns).sum()
    notes.append(f"Unlabelled table {number} adds {len(extra):,} samples, on {shared:,} features.")
    if look_like_counts(other) != look_like_counts(values):
        raise InputError(f"Of the features and unlabelled table {number}, only one holds counts.")
    if not counts:
        return other - other.nanmean(0) + values.nanmean(0)
    require_counts(other)
    other = at_common_depth(other, *depth_reference(other))
    return other * values.nanmean(0) / other.nanmean(0)
