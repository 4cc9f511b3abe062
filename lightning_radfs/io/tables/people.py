"""Finding the IDs in a table of people."""

from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, find_column
from lightning_radfs.io.tables import ID_NAME, as_number, is_missing, read_table


def as_ids(values: Any) -> pd.Index:
    """IDs as text. A whole number that pandas holds as a float loses its ".0"."""
    cells = pd.Index(values, dtype=object).tolist()
    ids = [cell.strip() if type(cell) is str else _as_id(cell) for cell in cells]
    # macOS and Windows store an accent in different ways.
    return pd.Index(ids if "".join(ids).isascii() else [normalize("NFC", i) for i in ids], object)


def _as_id(cell: Any) -> str:
    if type(cell) is int or (isinstance(cell, float) and cell.is_integer()):
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell).strip()


def unique_ids(values: Any, where: str) -> pd.Index:
    """IDs as text, none of them empty or repeated."""
    ids = as_ids(values)
    if "" in ids:
        raise InputError(f"Person {list(ids).index('') + 1} in {where} has no ID.")
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        raise InputError(
            f"IDs are repeated in {where}: {examples(repeated)} ({len(repeated)} IDs)."
        )
    return ids


def index_by_id(
    table: pd.DataFrame,
    id_column: str | None = None,
    known: pd.Index | None = None,
    where: str = "the table",
) -> pd.DataFrame:
    """Index a table by its ID column: the one named, or else the one with most `known` IDs.

    Without either, it is IID (FID_IID if that repeats), a column named like an ID, or a first
    column that holds no measurements. A table with none of them is returned as it is.
    """
    choices = _choices(table, id_column, known is not None)
    if not choices:
        return table
    if known is not None:
        # Row numbers, as R and pandas write them, can match numeric IDs by accident.
        named = [c for c in choices if not _numbers_rows(table.columns[c[0][0]], c[1])]
        choices = [c for c in named if known.isin(c[1]).any()] or choices
        choices.sort(key=lambda choice: -known.isin(choice[1]).sum())
    used, ids = choices[0]
    table = table.iloc[:, np.setdiff1d(np.arange(table.shape[1]), used[-1:])]
    if len(ids) > 2 and ids[-1].casefold().rstrip(":") in ("total", "totals", "sum"):
        table, ids = table.iloc[:-1], ids[:-1]
    if "" in ids:  # Rows left empty but for a formula or a stray mark.
        empty = (ids == "") & table.map(is_missing).all(axis=1).to_numpy()
        table, ids = table[~empty], ids[~empty]
    return table.set_axis(unique_ids(ids, where))


def _numbers_rows(name: str, ids: pd.Index) -> bool:
    counts = (as_ids(range(start, start + len(ids))) for start in (0, 1))
    return name.lower() in ("", "unnamed: 0") and any(map(ids.equals, counts))


def _choices(
    table: pd.DataFrame, id_column: str | None, any_text: bool
) -> list[tuple[list[int], pd.Index]]:
    """The columns that could identify people and the IDs that they give, likeliest first."""
    names = [str(name) for name in table.columns]

    def column(at: int) -> tuple[list[int], pd.Index]:
        return [at], as_ids(table.iloc[:, at])

    if id_column:
        return [column(names.index(find_column(id_column, names)))]
    upper = [name.upper().lstrip("#") for name in names]
    choices = []
    for family, person in (("FID", "IID"), ("ID_1", "ID_2")):
        if family in upper and person in upper:
            used = [upper.index(family), upper.index(person)]
            people = column(used[1])[1]
            if people.is_unique and not any_text:
                return [(used, people)]
            both = [(used, people), (used, column(used[0])[1] + "_" + people)]
            choices += both if people.is_unique or not both[1][1].is_unique else both[::-1]
    if choices and not any_text:
        return choices
    likely = [column(at) for at, name in enumerate(names) if ID_NAME.fullmatch(name.lstrip("#"))]
    choices += sorted(
        likely, key=lambda c: (_numbers_rows(names[c[0][0]], c[1]), not c[1].is_unique)
    )
    if names and _identifies(table.iloc[:, 0]):
        choices.append(column(0))
    if any_text:
        others = map(column, np.flatnonzero(table.dtypes.to_numpy() == "object")[:50])
        choices += [choice for choice in others if choice[1].nunique() > 0.9 * len(table)]
    return choices


def _identifies(column: pd.Series) -> bool:
    """Whether a column is mostly distinct words or whole numbers, as calls and dosages are not."""
    cells = column.dropna().unique()
    numbers = np.array([as_number(cell) for cell in cells[:200]])
    return len(cells) > max(3, len(column) / 2) and not (numbers % 1 > 0).any()


def indexed(
    frame: pd.DataFrame, id_column: str | None, known: pd.Index | None, where: str
) -> pd.DataFrame:
    """A user's DataFrame with text IDs: its index, unless that counts rows beside an ID column."""
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if frame.index.nlevels > 1:
        return index_by_id(frame.reset_index(), id_column, known, where)
    counted = frame.index.name is None and frame.index.dtype.kind == "i"
    has_ids = any(ID_NAME.fullmatch(name.lstrip("#")) for name in frame.columns)
    worded = (
        frame.shape[1] > 1 and frame.dtypes.iloc[0] == "object" and _identifies(frame.iloc[:, 0])
    )
    if id_column in frame.columns or (counted and (has_ids or worded)):
        by_column = index_by_id(frame, id_column if id_column in frame else None, known, where)
        if known is None or id_column in frame or known.isin(by_column.index).any():
            return by_column
    return frame.set_axis(unique_ids(frame.index, where))


def read_people(source: Any, samples: pd.Index, id_column: str | None = None) -> pd.DataFrame:
    """A path, DataFrame or Series as a table indexed by ID. Arrays follow `samples`."""
    where = "the phenotypes"
    if isinstance(source, str | Path):
        where = str(source)
        table = read_table(source, [id_column] if id_column else [])
        table = index_by_id(table, id_column, samples, where)
        if isinstance(table.index, pd.RangeIndex):
            raise InputError(
                f"{where} has no ID column, and people are never joined by position. "
                "Add one, or name it with --data.reading.id_column."
            )
    elif isinstance(source, pd.Series):
        name = "phenotype" if source.name is None else source.name
        table = indexed(source.to_frame(name), None, samples, where)
    elif isinstance(source, pd.DataFrame):
        table = indexed(source, id_column, samples, where)
    else:
        table = _by_position(np.asarray(source), samples)
    if not samples.isin(table.index).any():
        raise InputError(
            f"No ID in {where} ({examples(table.index)}) is among those of the samples "
            f"({examples(samples)})."
        )
    rows = as_ids(range(len(samples)))
    if samples.equals(rows) and set(table.index) == set(as_ids(range(1, len(samples) + 1))):
        raise InputError(f"The samples are numbered from 0, but {where} from 1. Give both IDs.")
    return table


def _by_position(values: np.ndarray, samples: pd.Index) -> pd.DataFrame:
    if values.ndim not in (1, 2) or len(values) != len(samples):
        raise InputError(
            f"An array of phenotypes needs a row for each of the {len(samples)} samples, "
            f"but its shape is {values.shape}."
        )
    table = pd.DataFrame(values, index=samples)
    names = [f"phenotype{n + 1}" for n in range(table.shape[1])]
    return table.set_axis(names if len(names) > 1 else ["phenotype"], axis=1)
