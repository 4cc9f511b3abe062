"""The values of a clinical column: its words and numbers, without its codes for unknown."""

import re

import numpy as np
import pandas as pd

from lightning_radfs.data.reading import FLAG, TableReading, as_list, for_column, names_column
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.io.tables.cells import DASHES, as_number, as_word, is_missing

LABELLED = re.compile(
    r"(?:grade ?|g)?(-?\d+) ?(?:[-–—=:] ?|[.,)] |\()((?:(?<= = ).|[^\W\d]).*?)\)?"
)
GRADE = re.compile(r"(?:grade|gr?\.?)? ?(\d|i{1,3}|iv|v)")
GRADES = {"none": 0, "mild": 1, "moderate": 2, "severe": 3, "life-threatening": 4}
GRADES |= {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
# Not evaluable, not done and not known. Among a covariate's levels they may be places.
ABBREVIATIONS = ("ne", "nd", "nk")
FEW_LEVELS = 12
NINES = re.compile(r"-?9+(\.9+)?")
OTHER_CODES = re.compile(r"-?(7+|8+|9+[678])")


def cell_values(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell as a word in lower case ("" if missing), and as a number (NaN if it is none)."""
    codes, cells = pd.factorize(column.to_numpy(), use_na_sentinel=False)
    if column.dtype.kind == "f" and cells.dtype.kind == "f" and not np.isinf(cells).any():
        words = np.array([repr(cell) if cell == cell else "" for cell in cells.tolist()], object)
        return words[codes], cells.astype(float)[codes]
    words = np.array(["" if is_missing(c) else as_word(c) for c in cells], object)
    return words[codes], np.array([as_number(word) for word in words], float)[codes]


def label_of(word: str) -> str:
    """The words after a code, as in `2 - moderate`; otherwise the cell itself."""
    return found[2] if (found := LABELLED.fullmatch(word)) else word


def grade_of(word: str) -> float:
    """The grade that a cell spells, or NaN.

    >>> [grade_of(word) for word in ("g2", "grade iii", "2 - moderate", "none", "2-3")]
    [2.0, 3.0, 2.0, 0.0, nan]
    """
    found = LABELLED.fullmatch(word) or GRADE.fullmatch(word)
    code = found[1] if found else word
    return float(GRADES.get(code, as_number(code)))


def grades_of(column: pd.Series, spec: str) -> np.ndarray:
    """Each cell's number or the grade that it spells, NaN if missing. `spec` is what needs them."""
    words, numbers = cell_values(column)
    worded = np.isnan(numbers) & (words != "")
    grades = {word: grade_of(word) for word in set(words[worded])}
    if odd := sorted(word for word, grade in grades.items() if np.isnan(grade)):
        raise InputError(
            f"{spec!r} needs numbers, but the column holds {examples(odd)}. List words for "
            f"unknown in {FLAG}missing, or give their numbers in {FLAG}values."
        )
    numbers[worded] = [grades[word] for word in words[worded]]
    return numbers


def cleaned(column: pd.Series, reading: TableReading, notes: list[str], graded: bool) -> pd.Series:
    """A column with the user's `values` filled in, and NaN for every code that means unknown.

    A value that may or may not be such a code is an error. `graded` columns are endpoints.
    """
    name, (words, numbers) = str(column.name), cell_values(column)
    declared, given = as_list(for_column(reading.missing, name)), for_column(reading.values, name)
    if given is not None and not isinstance(given, dict):
        raise InputError(f"{FLAG}values takes words and numbers, as in {{{name}: {{slight: 1}}}}.")
    worded = np.isnan(numbers) & (words != "")
    if graded:
        numbers[worded] = [grade_of(word) for word in words[worded]]
    unknown = [w for w in set(words[worded]) if is_missing(label_of(w))]
    if graded or worded.mean() < 0.5:
        unknown += ABBREVIATIONS
    codes = [as_number(code) for code in declared]
    lost = np.isin(numbers, codes) | pd.Index(words, object).isin(
        [*unknown, *map(as_word, declared)]
    )
    if name.upper() == "SEX" and 2 in numbers:
        lost |= numbers == 0  # As PLINK defines it.
    dashes = np.zeros(len(column), bool)
    if column.dtype.kind == "O":
        dashes = column.astype(str).str.strip().isin(DASHES).to_numpy()
    if dashes.any() and "+" in words:
        given = {"+": 1, "-": 0} | (given or {})
    typed = numbers.copy()
    for cell, number in (given or {}).items():
        here = dashes if cell in DASHES else (words == as_word(cell)) | (typed == as_number(cell))
        if isinstance(cell, bool):  # YAML reads yes and no so.
            here |= words == ("no", "yes")[cell]
        column = column.astype(object).mask(here, number)
        numbers[here] = as_number(number)
    if dashes.any() and DASHES.isdisjoint([*map(str, declared), *(given or {})]):
        known = numbers[~np.isnan(numbers) & ~lost]
        if graded or (len(known) and np.isin(known, range(6)).all()):
            raise InputError(
                f"{name!r} holds a dash for {dashes.sum():,} people. If it means unknown, give "
                f"{FLAG}missing \"['-']\"; if 0, give {FLAG}values \"{{{name}: {{'-': 0}}}}\"."
            )
    if not names_column(reading.real, name):
        known, slope = numbers[~lost & ~np.isnan(numbers)], names_column(reading.numbers, name)
        lost |= np.isin(numbers, _unknown_codes(known, name, graded, slope and len(set(known)) > 2))
    if (coded := lost & ~np.isnan(numbers)).any():
        listed = ", ".join(f"{code:.12g}" for code in np.unique(numbers[coded]))
        notes.append(f"In {name}, {listed} means unknown ({coded.sum():,} people).")
    return column.astype(object).mask(lost) if lost.any() else column


def _unknown_codes(numbers: np.ndarray, name: str, graded: bool, slope: bool) -> list[float]:
    """PLINK's -9, -99 and so on where nothing else is negative. Any other code is a question."""
    values, counts = np.unique(numbers, return_counts=True)
    negative = values[values < 0]
    nines = [value for value in negative[:20] if _spells(NINES, value)]
    proven = nines if len(nines) == len(negative) else []
    values, counts = values[len(proven) :], counts[len(proven) :]
    suspects = _far_codes(values, counts) or _lone_pile(values, counts, graded)
    few = 0 < len(negative) - len(proven) <= 3 + len(nines) and not (negative % 1).any()
    few = few and (negative[0] > -1000 or len(nines) > 0)
    mirrored = np.array_equal(values, -values[::-1])
    if few and not (mirrored and len(values) != 3):  # As are -1/1 and a change from -2 to 2.
        suspects = sorted({*negative, *suspects})
    # A common value such as 8 fractions is a level of its own, whatever it means.
    levels = not (graded or slope) and len(values) <= min(FEW_LEVELS, len(numbers) / 5)
    if levels and not (values % 1).any() and (mirrored or not len(negative)):
        common = values[counts > 0.15 * len(numbers)]
        suspects = [value for value in suspects if value not in common or _spells(NINES, value)]
    if suspects:
        rest, listed = np.setdiff1d(values, suspects), ",".join(f"{v:.12g}" for v in suspects)
        span = f", and otherwise {rest[0]:g} to {rest[-1]:g}" if len(rest) else ""
        raise InputError(
            f"{name!r} holds {listed} for {np.isin(numbers, suspects).sum():,} people{span}. If "
            f"that means unknown, give {FLAG}missing '{{{name}: [{listed}]}}'; if it is a real "
            f"value, give {FLAG}real '[{name}]'."
        )
    return proven


def _spells(code: re.Pattern[str], value: float) -> bool:
    return bool(code.fullmatch(f"{value:.12g}"))


def _far_codes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Values such as 9, 99 and 888 that lie beyond a gap at either end of the sorted `values`."""

    def is_code(at: int) -> bool:
        return _spells(NINES, values[at]) or _spells(OTHER_CODES, values[at])

    low, high = 0, len(values) - 1
    while high > low and is_code(high):
        high -= 1
    while low < high and values[low] < 0 and is_code(low):
        low += 1
    far = []
    for step, edge, stop in ((1, high, len(values)), (-1, low, -1)):
        for at in range(edge + step, stop, step):
            gap, span = abs(values[at] - values[edge]), values[high] - values[low]
            piled = counts[at] >= 3 and counts[at] > counts[edge]
            alone = counts[at] == 1 and len(values) > FEW_LEVELS  # Somebody may well be 99.
            share = 1 if alone or not _spells(NINES, values[at]) else 0.1 if piled else 0.5
            if gap >= 3 and gap > span * share:
                far.append(float(values[at]))
            else:
                edge = at
    return sorted(far)


def _lone_pile(values: np.ndarray, counts: np.ndarray, graded: bool) -> list[float]:
    """Any value far above grades, or shared far above measurements; or a pile of 999 among them."""
    if len(values) < 3:
        return []
    measured = len(values) > FEW_LEVELS
    if values[-1] - values[-2] > max(5, 2 * (values[-2] - values[0])):
        grades = graded and np.isin(values[:-1], range(6)).all()
        if grades or (measured and counts[-1] >= 3):
            return [float(values[-1])]
    top = counts.argmax()
    piled = measured and counts[top] >= max(5, 3 * np.delete(counts, top).max())
    return [float(values[top])] if piled and values[top] > 9 and _spells(NINES, values[top]) else []
