"""Expression and other continuous measurements, from tables, arrays and AnnData."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.endpoints import columns_of
from lightning_radfs.io.files import examples, existing, kind
from lightning_radfs.io.genotypes.matrix import LABEL_NAME
from lightning_radfs.io.tables import ID_NAME, as_number, is_missing, read_table
from lightning_radfs.io.tables.people import as_ids, index_by_id, indexed, unique_ids

MAX_VALUES = 100_000_000

FEATURE_HEADER = re.compile(
    r"(gene|feature|probe|protein|transcript|hugo|ensembl|entrez|symbol|id_ref).*", re.IGNORECASE
)
# What featureCounts, HTSeq and STAR write beside the samples and under the genes.
GENE_ANNOTATION = re.compile(r"chr(om(osome)?)?|start|end|strand|length", re.IGNORECASE)
READ_TALLY = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")


@dataclass(frozen=True)
class Expression:
    """Measurements with a row for each sample.

    Attributes:
        values: Float32, indexed by ID, with unique feature names and NaN where missing.
        annotations: The same samples' other columns, such as labels.
        notes: How the source was read.
    """

    values: pd.DataFrame
    annotations: pd.DataFrame
    notes: list[str]


def read_expression(
    source: Any,
    features_in: str | None = None,
    *,
    id_column: str | None = None,
    labels: Sequence[str] = (),
    samples: pd.Index | None = None,
    features: pd.Index | None = None,
) -> Expression:
    """Read a path, DataFrame, AnnData or array.

    Args:
        source: An array has a row for each sample, unless `features_in` says otherwise.
        features_in: `rows` or `columns`. By default it follows from the arguments below.
        id_column: The column of sample IDs.
        labels: Endpoints and other columns that are not features.
        samples: IDs that are expected among the samples.
        features: Names that are expected among the features.
    """
    if features_in not in (None, "rows", "columns"):
        raise InputError(f"features_in is rows or columns, not {features_in!r}.")
    from_file = isinstance(source, str | Path)
    where = str(source) if from_file else "the features"
    if (from_file and kind(Path(source)) == ".h5ad") or hasattr(source, "obs_names"):
        table, annotations = _from_anndata(source, where)
        found = _split(table, labels, where, [])
        return Expression(
            found.values, annotations.join(found.annotations, rsuffix="_"), found.notes
        )
    if from_file:
        table = read_table(source, [id_column] if id_column else [])
    else:
        table = source if isinstance(source, pd.DataFrame) else _from_array(source, features_in)
    check_size(table.shape, where)

    is_array = not from_file and table is not source
    if not is_array:
        features_in = features_in or _orientation(table, labels, samples, features, from_file)
    if features_in == "rows" and not is_array:
        return _split(_transposed(table, where), labels, where, ["Features are in rows."])
    if from_file:
        table = index_by_id(table, id_column, samples, where)
    table = indexed(table, None if from_file else id_column, samples, where)
    return _split(table, labels, where, [])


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
    table: pd.DataFrame,
    labels: Sequence[str],
    samples: pd.Index | None,
    features: pd.Index | None,
    from_file: bool,
) -> str:
    """Where the features are, from the axis on which the expected names lie."""
    header = as_ids(table.columns)
    names, title = _row_names(table)
    for expected, on_header, on_side in (
        (samples, "rows", "columns"),
        (features, "columns", "rows"),
    ):
        if expected is not None:
            across, down = expected.isin(header).sum(), expected.isin(names).sum()
            # Numbered genes and numbered samples match on both axes, which settles nothing.
            if min(across, down) < max(across, down) / 2:
                return on_header if across > down else on_side
    if columns_of(labels, header):
        return "columns"
    if columns_of(labels, names) or FEATURE_HEADER.fullmatch(title):
        return "rows"
    # With names to match, a wrong guess fails there, in a message that shows examples of both.
    unmatched = labels or features is not None or (samples is not None and not across)
    if from_file and not unmatched and title.lower() in ("", "id", "name"):
        raise InputError("Are the features in rows or in columns? Say so with features_in.")
    return "columns"


def _row_names(table: pd.DataFrame) -> tuple[pd.Index, str]:
    """The names down the side of a table, and the word above them."""
    if _names_in_first_column(table):
        return as_ids(table.iloc[:, 0]), str(table.columns[0])
    return as_ids(table.index.get_level_values(0)), str(table.index.names[0] or "")


def _names_in_first_column(table: pd.DataFrame) -> bool:
    counted = table.index.name is None and table.index.dtype.kind == "i" and table.shape[1] > 0
    return counted and (
        table.dtypes.iloc[0].kind == "O" or bool(FEATURE_HEADER.fullmatch(str(table.columns[0])))
    )


def _transposed(table: pd.DataFrame, where: str) -> pd.DataFrame:
    """Features in rows to features in columns, without the columns that describe the features."""
    names, _ = _row_names(table)
    table = table.iloc[:, int(_names_in_first_column(table)) :]
    header = as_ids(table.columns)
    describes = np.array(
        [bool(GENE_ANNOTATION.fullmatch(n) or FEATURE_HEADER.match(n)) for n in header]
    )
    keep = ~describes if describes.mean() < 0.5 else np.ones(len(header), dtype=bool)
    for at in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
        keep[at] &= _as_numbers(table.iloc[:200, at])[0] is not None
    turned = pd.DataFrame(table.loc[:, keep].to_numpy().T, columns=names)
    return turned.set_axis(unique_ids(header[keep], where))


def _as_numbers(column: pd.Series) -> tuple[np.ndarray | None, list[str]]:
    """A column's numbers, or None if it is mostly words, and the words in it."""
    cells = column.to_numpy(object)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    odd = [at for at in np.flatnonzero(np.isnan(numbers)) if not is_missing(cells[at])]
    numbers[odd] = [as_number(cells[at]) for at in odd]
    words = [str(cells[at]) for at in odd if np.isnan(numbers[at])]
    return (numbers if len(words) <= (~np.isnan(numbers)).sum() else None), words


def _split(table: pd.DataFrame, labels: Sequence[str], where: str, notes: list[str]) -> Expression:
    """Tell the features from the columns that describe the samples."""
    names = list(table.columns)
    named = set(columns_of(labels, names))
    other = np.array([name in named or _is_no_feature(name) for name in names], dtype=bool)
    numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=bool)
    values = np.empty(table.shape, np.float32)
    values[:, numeric] = table.loc[:, numeric].to_numpy(np.float32, na_value=np.nan)
    for at in np.flatnonzero(~numeric & ~other):
        column = table.iloc[:, at]
        numbers, words = _as_numbers(column) if column.dtype == object else (None, [])
        if numbers is None:
            other[at] = True
        elif words:
            raise InputError(f"{names[at]!r} in {where} holds {examples(words)} among its numbers.")
        else:
            values[:, at] = numbers
    if other.all():
        raise InputError(f"There is no column of numbers in {where}.")
    if skipped := [name for name in np.array(names, object)[other] if name not in named]:
        notes.append(f"Columns not taken for features: {examples(skipped, 10)}.")
    values = values[:, ~other] if other.any() else values
    if infinite := int(np.isinf(values).sum()):
        raise InputError(
            f"{infinite:,} values in {where} are infinite, as the logarithm of 0 is. "
            "Add a small count before taking logarithms."
        )
    features = _unique([name for name, skip in zip(names, other, strict=True) if not skip], notes)
    return Expression(pd.DataFrame(values, table.index, features), table.loc[:, other], notes)


def _is_no_feature(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (ID_NAME, LABEL_NAME, READ_TALLY))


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
