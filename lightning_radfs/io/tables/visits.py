"""Repeated visits, as a column for each (a wide table) or a row for each (a long one)."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, find_column
from lightning_radfs.io.tables.cells import is_missing

BASELINE = re.compile(r"baseline|base|bl|pre|pre[ _-]?(rt|treatment)")
UNIT = r"d|days?|w|wks?|weeks?|m|mo|mos|months?|y|yrs?|years?"
VISIT = re.compile(rf"(?:({UNIT})|v|visit|t|fu)?[ _.]?(-?\d+(?:\.\d+)?)[ _]?({UNIT})?")
MONTHS = {"d": 12 / 365.25, "w": 84 / 365.25, "m": 1, "y": 12}


class Visits(dict[float, object]):
    """One person's cells of a long table's column, by the time of the visit."""


def visit_times(labels: Sequence[object], where: str) -> np.ndarray:
    """The time of each visit. The baseline is 0, and times with a unit are counted in months.

    >>> visit_times(["baseline", "6m", "Year 2"], "").tolist()
    [0.0, 6.0, 24.0]
    """
    words = [BASELINE.sub("0", str(label).strip().casefold(), 1) for label in labels]
    found = [VISIT.fullmatch(word) for word in words]
    if odd := [label for label, match in zip(labels, found, strict=True) if not match]:
        raise InputError(
            f"The visits of {where} include {examples(odd)}. Give the time since the start of "
            "treatment, as in baseline, 6, 6m or 2y."
        )
    times = [(float(match[2]), (match[1] or match[3] or "")[:1]) for match in found if match]
    if len({bool(unit) for number, unit in times if number}) > 1:
        raise InputError(f"Only some visits of {where} have a unit: {examples(labels, 8)}.")
    return np.array([number * MONTHS.get(unit, 1) for number, unit in times])


def visit_columns(stem: str, columns: Sequence[str]) -> dict[str, str]:
    """The columns such as `stem_baseline` and `stem_6m`, each with its visit."""
    pattern = re.compile(rf"{re.escape(stem.casefold())}[ _.-]*\(?(.+?)\)?")
    found = {name: pattern.fullmatch(name.casefold()) for name in columns}
    labels = {name: match[1] for name, match in found.items() if match}
    return {n: at for n, at in labels.items() if BASELINE.fullmatch(at) or VISIT.fullmatch(at)}


def by_person(
    table: pd.DataFrame, ids: pd.Index, visit: str, repeated: set[str], plain: set[str]
) -> pd.DataFrame:
    """A long table with one row for each ID. The cells of `repeated` columns become `Visits`.

    Any other column must not vary within a person: an error if it is `plain`, else dropped.
    """
    visit, table = find_column(visit, table.columns), table.set_axis(ids)
    codes, labels = pd.factorize(table[visit], use_na_sentinel=False)
    times = visit_times(list(labels), f"column {visit!r}")[codes]
    if (twice := pd.MultiIndex.from_arrays([ids, times]).duplicated()).any():
        raise InputError(f"{examples(ids[twice])} has two rows with the same {visit!r}.")
    rows, columns = table.groupby(level=0, sort=False).indices, {}
    for name, column in table.loc[:, ~table.columns.duplicated()].items():
        if name in repeated:
            cells = column.to_numpy()
            visits = {
                who: Visits(zip(times[at], cells[at], strict=True)) for who, at in rows.items()
            }
            columns[name] = pd.Series(list(visits.values()), list(visits), object)
            if name not in plain:
                continue
        each = column.mask(column.map(is_missing)).groupby(level=0, sort=False)
        if name not in repeated and each.nunique().max() <= 1:
            columns[name] = each.first()
        elif name in plain:
            raise InputError(
                f"{name!r} changes between a person's visits. Write worst({name}), "
                f"baseline({name}), change({name}) or onset({name}>=2)."
            )
    return pd.DataFrame(columns, ids.unique())
