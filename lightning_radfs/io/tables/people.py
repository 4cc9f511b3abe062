"""Finding the IDs in a table of people, and joining on them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, find_column
from lightning_radfs.io.tables import read_table
from lightning_radfs.io.tables.cells import are_numeric, as_number, is_missing
from lightning_radfs.io.tables.columns import columns_of, terms_of
from lightning_radfs.io.tables.ids import as_ids, count_known, respelled, unique_ids
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.visits import by_person

MAX_LOST = 0.2
# A column that runs 1, 2, 3 under any other name may well hold the IDs.
COUNTER = re.compile(r"(s\.? ?)?n[or°]?\.?|num(ber)?|#|x|row.*|line|index|obs|serial|\.\.\.1", re.I)
ID_NAME = re.compile(r"id|sample|patient|subject|person|code", re.I)
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.I)
CALL = re.compile(r"[ACGTBDIN]{1,2}|.[/| ].")


@dataclass(frozen=True)
class Choice:
    """IDs that a table offers, from the column at `place` or, if that is None, from its index."""

    name: str
    place: int | None
    ids: pd.Index

    @property
    def counts_rows(self) -> bool:
        """Whether these are row numbers, as R, pandas and people write them."""
        ids = self.ids[self.ids != ""]
        unnamed = self.name.lower() in ("", "unnamed: 0")
        if not (unnamed or COUNTER.fullmatch(self.name)) or not "".join(ids).isdecimal():
            return False
        numbers = np.unique(ids.to_numpy().astype(float))
        return bool(len(numbers) == len(ids) and numbers[-1] <= 1.25 * len(ids))


def index_by_id(
    table: pd.DataFrame,
    source: Source | None = None,
    known: pd.Index | None = None,
    where: str = "the table",
    *,
    dosages: bool = False,
) -> pd.DataFrame:
    """Index a table by its IDs: the column named, else IID, else the one with the `known` IDs.

    Without `known` it is the first column of distinct words or whole numbers. Among `dosages`,
    such numbers may stand anywhere. A table that offers no IDs keeps its index.
    """
    source = source or Source()
    source.is_table = True
    table = _flat(table)
    choices = _declared(table, source, known) or _offered(table, source, known is not None, dosages)
    if not choices:
        return table
    chosen = _first(choices, source) if known is None else _matching(choices, known, source, where)
    if chosen.place is not None:
        source.conclude(id_column=chosen.name)
    spent = [c.place for c in choices if c.place is not None and (c is chosen or c.counts_rows)]
    table, ids = table.iloc[:, np.setdiff1d(np.arange(table.shape[1]), spent)], chosen.ids
    while len(ids) > 2 and (SUMMARY.fullmatch(ids[-1]) if ids[-1] else _ends_in_sums(table)):
        table, ids = table.iloc[:-1], ids[:-1]
        source.notes.append("A row of totals under the table was left out.")
    if "" in ids:  # Rows left empty but for a formula or a stray mark.
        empty = ids == ""
        empty[empty] = table[empty].map(is_missing).all(axis=1).to_numpy()
        table, ids = table[~empty], ids[~empty]
    if source.visit:
        terms = [term for term in terms_of(source.columns, table) if term.name != source.visit]
        repeated, plain = (
            {t.name for t in terms if bool(t.summary) is side} for side in (True, False)
        )
        table = by_person(table, ids, source.visit, repeated, plain)
        ids = table.index
    _refuse_visits(table, ids, where)
    table.index = unique_ids(ids, where)
    return table


def _ends_in_sums(table: pd.DataFrame) -> bool:
    numbers = table.loc[:, are_numeric(table)].to_numpy(float, na_value=np.nan)
    return bool((np.isclose(numbers[-1], np.nansum(numbers[:-1], 0)) & (numbers[-1] > 2)).any())


def require_header(source: Source, where: str) -> None:
    """Refuse a matrix whose first line is data, as its columns would have no names."""
    if source.found.get("header") == 0:
        raise InputError(
            f"{where} has no header: its first line is like the others. Add the columns' names, "
            f"or give {source.flag}header 1 if they are there."
        )


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """A table with one index, and text for names."""
    table = table.reset_index() if table.index.nlevels > 1 else table
    names = table.columns.tolist()
    if all(type(name) is str for name in names):
        return table
    return table.set_axis(pd.Index(list(map(str, names)), object), axis=1)


def _column(table: pd.DataFrame, at: int) -> Choice:
    return Choice(table.columns[at], at, as_ids(table.iloc[:, at]))


def _declared(table: pd.DataFrame, source: Source, known: pd.Index | None) -> list[Choice]:
    """The IDs that the user, a DataFrame's own index or the file's format names."""
    names, wanted = list(table.columns), source.options.id_column
    upper = [name.upper().lstrip("#") for name in names]
    own_index = table.index.name is not None or table.index.dtype.kind not in "iu"
    present = wanted is not None and wanted.casefold() in map(str.casefold, names)
    if wanted and not present and not own_index and known is not None:
        find_column(wanted, names)
    if wanted is not None and present and wanted.upper() not in ("IID", "ID_2"):
        return [_column(table, names.index(find_column(wanted, names)))]
    if own_index and not present:
        return [Choice(str(table.index.name), None, as_ids(table.index))]
    for family, person in (("FID", "IID"), ("ID_1", "ID_2")):
        if person in upper:
            forms = [people := _column(table, upper.index(person))]
            if family in upper:
                families = as_ids(table.iloc[:, upper.index(family)])
                forms.append(replace(people, ids=families + "_" + people.ids))
            found = [0 if known is None else known.isin(form.ids).sum() for form in forms]
            best = max(range(len(forms)), key=lambda at: (found[at], forms[at].ids.is_unique))
            if known is None or present or found[best] or count_known(people.ids, known):
                return [forms[best]]
    return []


def _offered(table: pd.DataFrame, source: Source, joining: bool, dosages: bool) -> list[Choice]:
    """The columns that could identify people, and an index of numbers."""
    width, numeric = table.shape[1], are_numeric(table)
    start = 200 if joining else 10 if dosages else 1
    places = {*np.flatnonzero(~numeric)[:50], *range(min(start, width))}
    places |= {width - 1} if width and (joining or dosages) else set()
    places |= {at for at, name in enumerate(table.columns.tolist()) if name.upper() == "ID"}
    labels, choices = set(columns_of(source.columns, table.columns)), []
    for at in sorted(places):
        column = table.iloc[:, at]
        if table.columns[at] not in labels and _identifies(column, table.columns[at], joining):
            choices.append(_column(table, int(at)))
    if not (joining or dosages) and width > 1 and choices and choices[0].counts_rows:
        second = numeric[1] and _identifies(table.iloc[:, 1], "", False)
        choices += [_column(table, 1)] if second and "id" in table.columns[1].lower() else []
    if "header" not in source.found:  # A DataFrame, whose numbers are features unless named ID.
        if not (joining or dosages):
            choices = [c for c in choices if not numeric[c.place] or c.name.upper().endswith("ID")]
        choices.append(Choice("", None, as_ids(table.index)))
    return choices


def _identifies(column: pd.Series, name: str, repeats: bool) -> bool:
    """Whether a column is mostly distinct words or whole numbers, as calls and dosages are not."""
    cells = pd.unique(column.to_numpy())
    cells = cells[pd.notna(cells)]
    if name.upper() == "ID" or len(cells) <= len(column) / (20 if repeats else 2):
        return name.upper() == "ID"
    numbers = np.array([as_number(cell) for cell in cells[:50]])
    if np.isnan(numbers).mean() > 0.5:
        return not all(is_missing(cell) or CALL.fullmatch(str(cell)) for cell in cells[:50])
    return bool((numbers > 2).any()) and not (numbers % 1 > 0).any()


def _first(choices: list[Choice], source: Source) -> Choice:
    """A matrix's own IDs: those that the study's other tables hold, else the first distinct."""
    if len(choices) == 1:
        return choices[0]
    expected = source.expected()[0]
    found = [count_known(choice.ids, expected) for choice in choices]

    def doubts(at: int) -> tuple[bool, ...]:
        choice, rare = choices[at], found[at] < max(found) / 2
        unnamed = choice.name.upper() != "ID"
        return rare, not choice.ids.is_unique and unnamed, choice.counts_rows, unnamed

    return choices[min(range(len(choices)), key=doubts)]


def _matching(choices: list[Choice], known: pd.Index, source: Source, where: str) -> Choice:
    """The one reading under which a table joins the known IDs."""
    if len(choices) == 1:
        return choices[0]
    exact = max(known.isin(choice.ids).sum() for choice in choices)
    scored = [(count_known(c.ids, known), c) for c in choices if c.ids.nunique() >= exact / 2]
    most = max(count for count, _ in scored)
    if not most:
        return _first(choices, Source())
    viable = [c for count, c in sorted(scored, key=lambda pair: -pair[0]) if count >= most / 2]
    viable = [c for c in viable if c.ids[c.ids != ""].is_unique] or viable[:1]
    proper = [choice for choice in viable if not _passed_over(choice, viable, known)]
    best, *others = proper or viable
    if not proper and best.place is not None:
        others += [c for c in choices if c.ids.is_unique and not c.counts_rows]
    joined = respelled(best.ids, known, where) if others else best.ids
    for other in others:
        theirs = respelled(other.ids, known, where)
        if ((joined != theirs) & (joined.isin(known) | theirs.isin(known))).any():
            either = (f"{c.name or 'the index'!r} ({examples(c.ids)})" for c in (best, other))
            raise InputError(
                f"The IDs in {where} could be {' or '.join(either)}, and the joins differ; the "
                f"samples are {examples(known)}. Choose with {source.flag}id_column."
            )
    return best


def _passed_over(choice: Choice, rivals: list[Choice], known: pd.Index) -> bool:
    """Whether row numbers are plainly not the IDs."""
    if choice.counts_rows and choice.place is None and choice.ids.isin(known).all():
        return any(ID_NAME.search(rival.name) for rival in rivals)
    if choice.counts_rows and choice.name:  # A shuffled column No may number the patients.
        return choice.ids[choice.ids != ""].astype(float).is_monotonic_increasing
    return choice.counts_rows


def _refuse_visits(table: pd.DataFrame, ids: pd.Index, where: str) -> None:
    """Name a table in which many people have several rows that a column tells apart."""
    if ids.is_unique or ids[ids.duplicated()].nunique() < max(2, ids.nunique() / 10):
        return
    columns = [table.iloc[:, at] for at in range(min(table.shape[1], 50))]
    if apart := [c for c in columns if pd.MultiIndex.from_arrays([ids, c]).is_unique]:
        raise InputError(
            f"{where} has a row for each visit: {len(ids):,} rows for {ids.nunique():,} people, "
            f"whose IDs are repeated and told apart by {min(apart, key=pd.Series.nunique).name!r}. "
            "Name the column of visits with --data.reading.visit, and write worst(COLUMN)."
        )


def read_people(
    given: Any, samples: pd.Index, source: Source | None = None, max_lost: float = MAX_LOST
) -> pd.DataFrame:
    """A path, DataFrame or Series, indexed by ID as `samples` spell it. Arrays follow `samples`."""
    source, where = source or Source(), "the phenotypes"
    source.expected = lambda: (samples, [])
    if isinstance(given, str | Path):
        where, given = str(given), read_table(given, source)
    elif isinstance(given, pd.Series):
        given = given.to_frame("phenotype" if given.name is None else given.name)
    elif not isinstance(given, pd.DataFrame):
        return _by_position(np.asarray(given), samples)
    table = index_by_id(given, source, samples, where)
    if isinstance(table.index, pd.RangeIndex):
        raise InputError(
            f"{where} has no ID column, and people are never joined by position. "
            f"Add one, or name it with {source.flag}id_column."
        )
    ids = respelled(table.index, samples, where)
    if near := int((ids != table.index).sum()):
        source.notes.append(
            f"{near:,} IDs were joined one to one although they differ in letter case, leading "
            "zeros, number format or a family ID."
        )
    rows = as_ids(range(len(samples)))
    if samples.equals(rows) and set(ids) == set(as_ids(range(1, len(samples) + 1))):
        raise InputError(f"The samples are numbered from 0, but {where} from 1. Give both IDs.")
    strangers, unjoined = ids[~ids.isin(samples)], samples[~samples.isin(ids)]
    fewer = min(len(ids), len(samples))
    if (lost := min(len(strangers), len(unjoined))) == fewer:
        raise InputError(
            f"No ID in {where} ({examples(ids)}) is among those of the samples "
            f"({examples(samples)})."
        )
    if lost > max(2, max_lost * fewer):
        raise InputError(
            f"{lost:,} of {fewer:,} people are lost in the join: {where} has IDs such as "
            f"{examples(strangers)}, and the samples {examples(unjoined)}. Correct the IDs, or "
            f"allow more than {max_lost:.0%} with --data.reading.max_lost."
        )
    return table.set_axis(ids)


def preview(given: Any, source: Source) -> tuple[pd.Index, list[str]]:
    """Whatever in a table could be an ID, and the names of its columns."""
    if isinstance(given, str | Path):
        given = read_table(given, source := replace(source, any_sheet=True))
    if not isinstance(given, pd.DataFrame | pd.Series):
        return source.expected()
    table = _flat(pd.DataFrame(given))
    choices = _declared(table, source, None) or _offered(table, source, False, True)
    choices = [choice for choice in choices if not choice.counts_rows] or choices
    return as_ids([name for c in choices for name in c.ids if name]).unique(), list(table.columns)


def _by_position(values: np.ndarray, samples: pd.Index) -> pd.DataFrame:
    if values.ndim not in (1, 2) or len(values) != len(samples):
        raise InputError(
            f"An array of phenotypes needs a row for each of the {len(samples)} samples, "
            f"but its shape is {values.shape}."
        )
    table = pd.DataFrame(values, index=samples)
    names = [f"phenotype{n + 1}" for n in range(table.shape[1])]
    return table.set_axis(names if len(names) > 1 else ["phenotype"], axis=1)
