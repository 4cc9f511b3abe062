"""Expression and other continuous measurements, from tables, arrays and AnnData."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, existing, kind
from lightning_radfs.io.tables import read_table
from lightning_radfs.io.tables.cells import are_numeric, as_number, is_missing, shape
from lightning_radfs.io.tables.columns import columns_of
from lightning_radfs.io.tables.ids import as_ids, count_known, id_keys, unique_ids
from lightning_radfs.io.tables.labels import CLINICAL, FEW, VARIANT, find_labels, stray_words
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.people import Choice, index_by_id, require_header

MAX_VALUES = 100_000_000

# What GEO, cBioPortal and the counting programs write above the features' names, and beside them.
FEATURE_HEADER = re.compile(
    r"id_ref|((gene|feature|probe(set)?|protein|transcript|hugo|ensembl|entrez|symbol|id|name)s?"
    r"[ ._-]?)+",
    re.IGNORECASE,
)
ANNOTATION = re.compile(
    r"(?i)\D*(length|width|strand|chr(om(osome)?)?|total|mean)|(\D*[ ._-])?(start|end|gc|id|sum)|"
    r"log2?[ ._]?(fc|fold.*)"
)


@dataclass(frozen=True)
class Expression:
    """Measurements with a row for each sample.

    Attributes:
        values: Float32, indexed by ID, with unique feature names and NaN where missing.
        annotations: The same samples' other columns, such as labels.
        notes: How the source was read.
        features_in: `rows` or `columns`.
    """

    values: pd.DataFrame
    annotations: pd.DataFrame
    notes: list[str]
    features_in: str = "columns"


def read_expression(
    source: Any,
    features_in: str | None = None,
    *,
    labels: Sequence[str] = (),
    reading: Source | None = None,
    features: pd.Index | None = None,
) -> Expression:
    """Read a path, DataFrame, AnnData or array.

    Args:
        source: An array has a row for each sample, unless `features_in` says otherwise.
        features_in: `rows` or `columns`. By default it follows from the arguments below.
        labels: Endpoints and other columns that are not features.
        reading: The table's options, and the IDs that are expected among the samples.
        features: Names that are expected among the features.
    """
    if features_in not in (None, "rows", "columns"):
        raise InputError(f"features_in is rows or columns, not {features_in!r}.")
    reading = reading or Source(columns=labels)
    from_file = isinstance(source, str | Path)
    where = str(source) if from_file else "the features"
    if (from_file and kind(Path(source)) == ".h5ad") or hasattr(source, "obs_names"):
        table, annotations = _from_anndata(source, where)
        found = _split(table, reading, where)
        extra = found.annotations.rename(columns={name: f"{name}_" for name in annotations})
        return Expression(found.values, pd.concat([annotations, extra], axis=1), found.notes)
    if from_file:
        table = read_table(source, reading)
        require_header(reading, where)
    else:
        table = source if isinstance(source, pd.DataFrame) else _from_array(source, features_in)
    check_size(table.shape, where)

    is_array = not from_file and table is not source
    side = _side(table, reading)
    if not is_array and (features_in or _orientation(table, side, reading, features)) == "rows":
        found = _split(_transposed(table, side, reading, where), reading, where)
        return replace(found, notes=["Features are in rows.", *found.notes], features_in="rows")
    table = table if is_array else index_by_id(table, reading, where=where)
    table.index = as_ids(table.index)
    return _split(table, reading, where)


def on_features(values: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """A table with these columns in this order, NaN where it lacks one. It must have half."""
    if (shared := int(names.isin(values.columns).sum())) < len(names) / 2:
        raise InputError(
            f"A table ({examples(values.columns)}) has only {shared:,} of the {len(names):,} "
            f"features that it should ({examples(names)}); it needs half."
        )
    return values.reindex(columns=names)


def check_size(shape: tuple[int, ...], where: str) -> None:
    """Refuse a table that is past the size limit."""
    if shape[0] * shape[1] > MAX_VALUES:
        raise InputError(
            f"{shape[0]:,} × {shape[1]:,} values in {where} are past the limit of "
            f"{MAX_VALUES:,}. Keep fewer features, or pool each patient's cells."
        )


def _from_array(source: Any, features_in: str | None) -> pd.DataFrame:
    if len(shape := np.shape(source)) != 2:
        raise InputError(f"Features need a row for each sample, not the shape {shape}.")
    check_size(shape, "the features")
    values = source.toarray() if hasattr(source, "toarray") else source
    values = values.astype(float).filled(np.nan) if np.ma.is_masked(values) else np.asarray(values)
    values = values.T if features_in == "rows" else values
    return pd.DataFrame(values, columns=[f"f{n + 1}" for n in range(values.shape[1])])


def _from_anndata(source: Any, where: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    if isinstance(source, str | Path):
        import anndata

        path = existing(source)
        try:
            source = anndata.read_h5ad(path, backed="r")
        except (OSError, KeyError, TypeError, ValueError):
            raise InputError(f"{where} is not an AnnData file, or is cut off.") from None
    check_size(source.shape, where)
    source = source.to_memory()
    if source.X is None:
        raise InputError(f"{where} has no matrix X. Copy the layer to rank into X.")
    ids = unique_ids(source.obs_names, where)
    table = _from_array(source.X, None).set_axis(ids).set_axis(as_ids(source.var_names), axis=1)
    return table, source.obs.set_axis(ids)


def _orientation(
    table: pd.DataFrame, side: Choice, reading: Source, features: pd.Index | None
) -> str:
    """Where the features are, from the axis on which the expected names lie."""
    header, samples = as_ids(table.columns), reading.expected()[0]
    in_header = count_known(header, samples)
    counts = [(in_header, count_known(side.ids, samples))]
    if features is not None:
        counts.append((features.isin(side.ids).sum(), features.isin(header).sum()))
    for rows, columns in counts:
        # Numbered genes and numbered samples match on both axes, which settles nothing.
        if min(rows, columns) < max(rows, columns) / 2:
            return "rows" if rows > columns else "columns"
    if columns_of(reading.columns, header):
        return "columns"
    unclear = side.name.lower() in ("", "id", "name")
    if columns_of(reading.columns, side.ids) or (
        FEATURE_HEADER.fullmatch(side.name) and not unclear
    ):
        return "rows"
    # With names to match, a wrong guess fails there, in a message that shows examples of both.
    unmatched = reading.columns or features is not None or (len(samples) and not in_header)
    if reading.found and not unmatched and unclear:
        raise InputError("Are the features in rows or in columns? Say so with features_in.")
    return "columns"


def _side(table: pd.DataFrame, reading: Source) -> Choice:
    """The names down the side of a table: its index, its first column or its first of text."""
    index = Choice(str(table.index.names[0] or ""), None, as_ids(table.index.get_level_values(0)))
    if index.name or table.index.dtype.kind != "i" or not table.shape[1]:
        return index
    text = (int(at) for at in np.flatnonzero(~are_numeric(table)))
    at = next((at for at in text if _as_numbers(table.iloc[:200, at])[0] is None), None)
    first = Choice(str(table.columns[0]), 0, as_ids(table.iloc[:, 0]))
    if at == 0:
        return first
    sample = any(shape(first.name) == shape(str(name)) for name in table.columns[1:4])
    sample = sample or count_known(as_ids([first.name]), reading.expected()[0]) > 0
    titled = (reading.found and not sample) or FEATURE_HEADER.fullmatch(first.name)
    if titled and "".join(first.ids[:200]).isdecimal() and not (first.counts_rows and at):
        return first
    return index if at is None else Choice(str(table.columns[at]), at, as_ids(table.iloc[:, at]))


def _transposed(table: pd.DataFrame, side: Choice, reading: Source, where: str) -> pd.DataFrame:
    """Features in rows to features in columns, without the columns that describe the features."""
    header = as_ids(table.columns)
    if side.place is None and reading.found:
        raise InputError(f"{where} has no column of the features' names.")
    keep = ~header.isin(["", *reading.columns]) & (np.arange(len(header)) != side.place)
    for at in np.flatnonzero(keep & ~are_numeric(table)):
        keep[at] = _as_numbers(table.iloc[:200, at])[0] is not None
    sure = id_keys(header).isin(id_keys([*reading.expected()[0], *reading.features]))
    described = [bool(ANNOTATION.fullmatch(n) or FEATURE_HEADER.fullmatch(n)) for n in header]
    if (described := keep & ~sure & np.array(described)).any():
        reading.notes.append(f"Columns not taken for samples: {examples(header[described], 10)}.")
    keep &= ~described
    worded = keep & ~sure & ~header.str.contains(r"\d")
    if 0 < worded.sum() < keep.sum() / 5:
        raise InputError(
            f"The columns {examples(header[worded], 10)} of {where} are not named like the other "
            "samples. List annotations in --data.ignore, and samples in --data.reading.features."
        )
    turned = pd.DataFrame(table.loc[:, keep].to_numpy().T, columns=side.ids)
    return turned.set_axis(unique_ids(header[keep], where))


def _as_numbers(column: pd.Series) -> tuple[np.ndarray | None, list[str]]:
    """A column's numbers, or None if it is mostly words, and the words in it."""
    cells = column.to_numpy(object)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    odd = [at for at in np.flatnonzero(np.isnan(numbers)) if not is_missing(cells[at])]
    numbers[odd] = [as_number(cells[at]) for at in odd]
    words = [str(cells[at]) for at in odd if np.isnan(numbers[at])]
    return (numbers if len(words) <= (~np.isnan(numbers)).sum() else None), words


def _split(table: pd.DataFrame, reading: Source, where: str) -> Expression:
    """Tell the features from the columns that describe the samples."""
    names, numeric, notes = as_ids(table.columns), are_numeric(table), list[str]()
    named, other = find_labels(names, reading)
    other |= named
    if (words := stray_words(names) & ~other & ~names.isin(reading.features)).any():
        # A word stands out among genes, but not among features that are merely numbered.
        rest = names[~words & ~other]
        if len(set(map(shape, rest))) == 1 and not VARIANT.search(rest[-1]):
            words &= np.array([bool(CLINICAL.search(name)) for name in names])
        other |= words
    values = np.empty(table.shape, np.float32)
    values[:, numeric] = table.loc[:, numeric].to_numpy(np.float32, na_value=np.nan)
    for at in np.flatnonzero(~numeric & ~other):
        column = table.iloc[:, at]
        numbers, strays = _as_numbers(column) if is_string_dtype(column.dtype) else (None, [])
        if numbers is None:
            other[at] = True
        elif strays:
            raise InputError(
                f"{names[at]!r} in {where} holds {examples(strays)} among its numbers."
            )
        else:
            values[:, at] = numbers
    if other.all():
        raise InputError(f"There is no column of numbers in {where}.")
    if reading.found or not re.fullmatch(r"f\d+", names[0]):  # An array holds only features.
        other[_derived(values, np.flatnonzero(~other & ~names.isin(reading.features)))] = True
    if len(skipped := names[other & ~named]):
        notes.append(f"Columns not taken for features: {examples(skipped, 30)}.")
    values = values[:, ~other] if other.any() else values
    if infinite := int(np.isinf(values).sum()):
        raise InputError(
            f"{infinite:,} values in {where} are infinite, as the logarithm of 0 is. "
            "Add a small count before taking logarithms."
        )
    features = _unique(list(names[~other]), notes)
    return Expression(pd.DataFrame(values, table.index, features), table.loc[:, other], notes)


def _derived(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The total of the other features, and a few yes/no columns among measurements."""
    if len(places) < 8 or len(values) < 4:
        return places[:0]
    top = np.nan_to_num(values[:30, places], posinf=0, neginf=0).astype(float)
    total = np.isclose(top, top.sum(1, keepdims=True) / 2, rtol=1e-3, atol=0).all(0) & top.any(0)
    coded = np.flatnonzero(np.isin(top, (0, 1, 2)).all(0))
    if len(coded) <= min(FEW, len(places) / 4) and (top % 1 > 0).mean() > 0.5:
        for at in coded:
            counts = pd.Series(values[:, places[at]]).value_counts()
            total[at] = len(counts) == 2 and counts.min() >= 0.1 * len(values)
    return places[total]


def _unique(names: list[str], notes: list[str]) -> pd.Index:
    """Names with a number after each repeat, as gene symbols often repeat."""
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    if repeated := [name for name, count in seen.items() if count > 1]:
        notes.append(f"Repeated feature names are numbered #2, #3 and so on: {examples(repeated)}.")
    return pd.Index(unique, dtype=object)
