"""Columns of a phenotype table to a numeric design of full rank."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lightning_radfs.data.reading import FLAG, TableReading, names_column
from lightning_radfs.data.values import FEW_LEVELS, cell_values, label_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.io.tables.ids import id_keys

# Centres and batches are often numbered. A slope through their numbers would leave confounding,
# whereas a term for each level costs a true scale only a few degrees of freedom.
PEOPLE_PER_LEVEL, MOST_CODES = 5, 30
CODE_NAME = re.compile(
    r"(?i)((study|treatment|matched|match|ethnic|assessment)[ ._-]?)?(cent(re|er)|site|batch|plate|"
    r"hospital|cohort|clinic|set|pair|strat(um|a)|family|group|ethnicity|race|country|region|"
    r"scanner)[ ._-]?(id|no|number|code)?"
)
MEASURE = re.compile(r"(?i)(?<![a-z])(age|year|month|week|day|dose|score|time|duration)s?(?![a-z])")
SYNONYMS = (
    {"m": "male", "man": "male", "f": "female", "woman": "female"},
    {"y": "yes", "true": "yes", "n": "no", "false": "no"},
)
UNIT = re.compile(r"([-\d.,]+)( ?%| [a-zμ][^\d\s]*2?)")
DATE = re.compile(r"(\d{1,4})(?:[-./ ](\d\d?)[-./ ]|[-./ ]?([a-z]{3})[-./ ]?)(\d{1,4})([ t:]\d.*)?")
DATE_FORMATS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y")


@dataclass(frozen=True)
class CodedCovariates:
    """Coded covariates: `Study` describes `columns` (its covariates), `factors` and `levels`."""

    columns: pd.DataFrame
    factors: pd.DataFrame
    levels: dict[str, list[str]]
    notes: list[str]


def code_covariates(
    table: pd.DataFrame,
    reading: TableReading = TableReading(),  # noqa: B008
    ids: pd.Index | None = None,
    cases: np.ndarray | None = None,
) -> CodedCovariates:
    """Numbers as they are and levels as `name=level`, without redundant columns or an intercept.

    The table is complete. No level keeps a name that is among `ids`. Matched sets are known by
    having one of the `cases` each.
    """
    columns, factors, levels, notes = {}, {}, {}, []
    for name, column in table.items():
        if not _has_levels(column, reading, cases):
            columns[name] = numbers_of(column)
            dated = DATE.fullmatch(str(column.iloc[0]).casefold())
            notes.append(
                f"Covariate {name} is {'a date, counted in days' if dated else 'a number'}."
            )
            continue
        found, codes, counts = np.unique(level_words(column), False, True, True)
        order = np.r_[counts.argmax(), np.delete(np.arange(len(found)), counts.argmax())]
        factors[name], levels[name] = np.argsort(order)[codes], list(found[order])
        if _names_people(found, counts, table.index if ids is None else ids):
            levels[name] = [f"#{at + 1}" for at in range(len(found))]
        terms = range(1, len(found)) or [0]
        columns |= {f"{name}={levels[name][at]}": factors[name] == at for at in terms}
        notes.append(f"Covariate {name} has {len(found)} levels, coded against the commonest.")
    design = pd.DataFrame(columns, index=table.index, dtype=float)
    if redundant := _redundant(design):
        notes.append(
            f"{len(redundant)} term(s) dropped as constant or determined by the other covariates, "
            f"of: {', '.join(covariates_of(redundant, levels))}."
        )
    return CodedCovariates(
        design.drop(columns=redundant), pd.DataFrame(factors, table.index), levels, notes
    )


def covariates_of(terms: list[str], levels: dict[str, list[str]]) -> list[str]:
    """The covariates behind a design's columns."""
    owners = {f"{name}={level}": name for name, of in levels.items() for level in of}
    return list(dict.fromkeys(owners.get(term, term) for term in terms))


def level_words(column: pd.Series) -> np.ndarray:
    """Each cell as the name of a level: in lower case, 2.0 as "2", M as "male", "" if missing."""
    words, numbers = cell_values(column)
    whole = numbers % 1 == 0
    words[whole] = [f"{number:.0f}" for number in numbers[whole]]
    spelled = {word: label_of(word) for word in set(words)}
    if len(set(spelled.values())) < len(spelled):
        return words
    found = sorted(set(spelled.values()) - {""})
    spaced = {label.replace(" ", ""): label for label in found[::-1]}  # 66Gy is 66 Gy.
    same = {label: spaced[label.replace(" ", "")] for label in found}
    for pair in SYNONYMS:
        full, meant = set(pair.values()), {pair.get(label, label) for label in found}
        if meant <= {"other", *full} or (full <= meant and len(meant) <= 4):
            same |= pair | ({"1": "yes", "0": "no"} if "yes" in full else {})
    spelled = {word: same.get(label, label) for word, label in spelled.items()}
    return np.array([spelled[word] for word in words], object)


def numbers_of(column: pd.Series) -> np.ndarray:
    """A covariate's numbers, NaN where missing. Dates are days since 1970."""
    words, numbers = cell_values(column)
    odd = sorted(set(words[np.isnan(numbers)]) - {""})
    if odd and np.isnan(numbers).all() and all(map(DATE.fullmatch, odd)):
        dates = pd.Series([DATE.sub(r"\1-\2\3-\4", word) for word in words])
        readings = [pd.to_datetime(dates, format=form, errors="coerce") for form in DATE_FORMATS]
        whole = [days for days in readings if days.notna().sum() == (words != "").sum()]
        if not whole or not whole[0].equals(whole[-1]):
            raise InputError(
                f"The dates in {column.name!r} ({examples(odd)}) do not show which part is the "
                f"day. Write them as 2024-01-31, or list the column in {FLAG}levels."
            )
        return (whole[0] - pd.Timestamp(0)).dt.days.to_numpy(float)
    units = {found and found[2].strip() for found in map(UNIT.fullmatch, odd)}
    if len(units) == 1 and None not in units and np.isnan(numbers).all():
        return numbers_of(pd.Series([UNIT.sub(r"\1", word) for word in words], name=column.name))
    if odd:
        thousands = any(re.fullmatch(r"\d{1,3},\d{3}", word) for word in odd)
        fix = (
            f"Say with {FLAG}decimal if the mark is a comma or a point"
            if thousands
            else (f"Correct these, list them in {FLAG}missing, or list the column in {FLAG}levels")
        )
        raise InputError(
            f"Covariate {column.name!r} is mostly numbers, but also holds {examples(odd)}. {fix}."
        )
    return numbers


def _has_levels(column: pd.Series, reading: TableReading, cases: np.ndarray | None) -> bool:
    name, (words, numbers) = str(column.name), cell_values(column)
    as_levels, as_numbers = names_column(reading.levels, name), names_column(reading.numbers, name)
    if as_levels and as_numbers:
        raise InputError(f"{name!r} is in both {FLAG}levels and {FLAG}numbers.")
    if as_levels or as_numbers:
        return as_levels
    worded = np.isnan(numbers)
    if worded.mean() > 0.5:
        found = set(words[worded])
        # Dates, numbers with one unit and numbers such as 1,234 are measurements.
        units = {re.sub(r"^[<>~]?[\d.,]+ ?", "#", word) for word in found}
        measured = all(map(DATE.fullmatch, found)) or (len(units) == 1 and min(units)[0] == "#")
        if measured and len(found) > FEW_LEVELS:
            return False
        if len(found) > max(2, 0.6 * len(words)):
            raise InputError(
                f"Covariate {name!r} is text with {len(found)} levels ({examples(sorted(found))}) "
                f"for {len(words)} people. Group the levels, or give it as a number."
            )
        return True
    values, codes, counts = np.unique(numbers, False, True, True)
    if worded.any() or (values % 1).any() or len(values) <= 2:
        return False
    if len(values) <= min(FEW_LEVELS, len(numbers) / PEOPLE_PER_LEVEL):
        return True
    # Matched sets are of one size, or hold one case each. No measurement is so regular.
    size = np.bincount(counts).argmax()
    regular = (counts == size) * (size > 1)
    if cases is not None and len(values) <= 0.6 * len(numbers):
        regular = max(regular, np.bincount(codes, cases) == 1, key=np.mean)
    numbered = values[0] in (0, 1) and len(values) >= 0.9 * (values[-1] - values[0] + 1)
    small = len(values) > FEW_LEVELS and np.median(counts) <= 11
    if small and regular.mean() >= 0.8 and (numbered or cases is not None):
        return True
    tapers = counts[-(len(counts) // 4 + 1) :].mean() < counts.mean() / 3
    flat = numbered and FEW_LEVELS < len(values) <= MOST_CODES and not tapers
    if CODE_NAME.fullmatch(name) or (flat and not MEASURE.search(name)):
        raise InputError(
            f"Covariate {name!r} holds {len(values)} whole numbers from {values[0]:g} to "
            f"{values[-1]:g}. If they are codes, give {FLAG}levels '[{name}]'; if a scale, give "
            f"{FLAG}numbers '[{name}]'."
        )
    return False


def _names_people(levels: np.ndarray, counts: np.ndarray, ids: pd.Index) -> bool:
    """Whether levels are many and small, or hold an ID that is more than a small number."""
    if len(levels) > FEW_LEVELS and np.median(counts) < PEOPLE_PER_LEVEL:
        return True
    parts = id_keys({part for level in levels for part in (level, *re.split(r"[\W_]+", level))})
    parts = parts[[len(part) > 2 or not (part.isdecimal() or part.isalpha()) for part in parts]]
    return len(parts) > 0 and bool(parts.isin(id_keys(ids)).any())


def independent(design: pd.DataFrame) -> pd.DataFrame:
    """A design without the columns that have become redundant, as in a subset of people."""
    return design.drop(columns=_redundant(design))


def _redundant(design: pd.DataFrame) -> list[str]:
    """The columns that an intercept and the columns before them determine."""
    values = design.to_numpy(float)
    basis = np.full((values.shape[1] + 1, len(values)), max(len(values), 1) ** -0.5)
    redundant, rank = [], 1
    for name, column in zip(design.columns, values.T, strict=True):
        centred = column - column.mean()
        rest = centred - (basis[:rank] @ centred) @ basis[:rank]
        if np.ptp(column) == 0 or np.linalg.norm(rest) <= 1e-5 * np.linalg.norm(centred):
            redundant.append(str(name))
        else:
            basis[rank], rank = rest / np.linalg.norm(rest), rank + 1
    return redundant
