"""A term's cells for each person: a column's own, or a summary of that person's visits."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lightning_radfs.data.reading import FLAG, TableReading
from lightning_radfs.data.values import cleaned, grades_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.tables.columns import Term
from lightning_radfs.io.tables.visits import Visits, visit_times


def cells_of(term: Term, table: pd.DataFrame, reading: TableReading, notes: list[str]) -> pd.Series:
    """Without codes for unknown. A visit at time 0 or before is the baseline."""
    if not term.summary:
        return cleaned(table[term.name], reading, notes, graded=True)
    visits = _stacked(term, table, reading, notes)
    visits["value"] = grades_of(visits["cell"].rename(term.name), str(term))
    visits = visits.dropna(subset="value")
    before, after = (visits[side].groupby("person")["value"] for side in _sides(visits))
    if term.summary != "worst" and not len(before):
        raise InputError(f"{term} needs a visit at time 0, or one that is named baseline.")
    summaries = {
        "worst": after.max,
        "baseline": before.last,
        "change": lambda: after.last() - before.last(),
    }
    return summaries[term.summary]().reindex(table.index).rename(term.name)


def onset(
    term: Term,
    table: pd.DataFrame,
    reading: TableReading,
    notes: list[str],
    reaches: Callable[[pd.Series], np.ndarray],
) -> np.ndarray:
    """Rows of the time of the first visit that `reaches` a grade and 1, or of the last and 0.

    Whoever was there at the baseline already, or has no later visit, is unknown.
    """
    visits = _stacked(term, table, reading, notes)
    visits["reached"] = reaches(visits["cell"].rename(term.name))
    visits = visits.dropna(subset="reached")
    before, after = (visits[side] for side in _sides(visits))
    first = after[after["reached"] == 1].groupby("person")["time"].min().reindex(table.index)
    time = first.fillna(after.groupby("person")["time"].max())
    already = (before.groupby("person")["reached"].last() == 1).reindex(table.index).eq(True)
    if already.any():
        notes.append(f"{already.sum():,} people had {term.name} at the baseline, and so no onset.")
    return np.where((time.isna() | already).to_numpy()[:, None], np.nan, np.c_[time, first.notna()])


def _sides(visits: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return visits["time"] <= 0, visits["time"] > 0


def _stacked(
    term: Term, table: pd.DataFrame, reading: TableReading, notes: list[str]
) -> pd.DataFrame:
    """A row for each `person` and `time`, in the order of time, with its `cell`."""
    if term.visits:
        times = visit_times(term.visits, repr(term.name))
        if len(set(times)) < len(times):
            raise InputError(f"Two of the columns {', '.join(term.columns)} are the same visit.")
        notes.append(f"The visits of {term.name} are {', '.join(term.columns)}.")
        cells = [cleaned(table[name], reading, notes, graded=True) for name in term.columns]
        rows = [
            (who, time, cell)
            for time, column in zip(times, cells, strict=True)
            for who, cell in column.items()
        ]
    else:
        people = {who: each for who, each in table[term.name].items() if isinstance(each, Visits)}
        if not people:
            raise InputError(
                f"{term} needs visits: columns such as {term.name}_6m and {term.name}_12m, or a "
                f"row for each visit and its column in {FLAG}visit."
            )
        rows = [(who, *visit) for who, each in people.items() for visit in each.items()]
    visits = pd.DataFrame(rows, columns=["person", "time", "cell"])
    if not term.visits:
        visits["cell"] = cleaned(visits["cell"].rename(term.name), reading, notes, graded=True)
    return visits.sort_values("time", kind="stable")
