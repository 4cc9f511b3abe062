"""Columns of a phenotype table to a numeric design of full rank."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.endpoints import cell_values
from lightning_radfs.io.files import examples, find_column

# Centres and batches are often numbered. A slope through their numbers would leave confounding,
# whereas a term for each level costs a true scale only a few degrees of freedom.
MAX_NUMBERED_LEVELS = 12
GROUP_WORDS = ("centre", "center", "site", "batch", "hospital", "plate", "cohort", "clinic")


def lacking_covariates(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """For each person, a covariate that is missing, or ""."""
    lacking = np.full(len(table), "", dtype=object)
    for name in names:
        lacking[cell_values(table[find_column(name, table.columns)])[0] == ""] = name
    return pd.Series(lacking, index=table.index)


def covariate_levels(table: pd.DataFrame, names: Sequence[str]) -> dict[str, list[str]]:
    """The levels of each covariate that is not a scale, the commonest first."""
    found = {}
    for name in dict.fromkeys(find_column(name, table.columns) for name in names):
        words, numbers = cell_values(table[name])
        if (words == "").any():
            raise InputError(f"Covariate {name!r} is missing for {(words == '').sum()} people.")
        if _is_scale(name, words, numbers):
            continue
        levels, counts = np.unique(level_words(table[name]), return_counts=True)
        if len(levels) > max(2, len(table) * 0.6):
            raise InputError(
                f"Covariate {name!r} is text with {len(levels)} levels ({examples(levels)}) for "
                f"{len(table)} people. Group the levels, or give it as a number."
            )
        found[name] = [levels[counts.argmax()], *np.delete(levels, counts.argmax())]
    return found


def level_codes(table: pd.DataFrame, levels: dict[str, list[str]]) -> pd.DataFrame:
    """Each person's place among the levels of each covariate."""
    codes = {
        name: pd.Index(of).get_indexer(level_words(table[name])) for name, of in levels.items()
    }
    return pd.DataFrame(codes, table.index)


def level_words(column: pd.Series) -> np.ndarray:
    """Each cell as the name of a level: in lower case, 2.0 as "2", and "" if missing."""
    words, numbers = cell_values(column)
    whole = numbers % 1 == 0
    words[whole] = [f"{number:.0f}" for number in numbers[whole]]
    return words


def code_covariates(table: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Numbers as they are and levels as `name=level`, without redundant columns or an intercept."""
    levels, notes = covariate_levels(table, names), []
    columns: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(find_column(name, table.columns) for name in names):
        if name in levels:
            (reference, *others), words = levels[name], level_words(table[name])
            columns |= {f"{name}={level}": words == level for level in others or [reference]}
            notes.append(
                f"Covariate {name} has {len(others) + 1} levels, coded against {reference!r}."
            )
        else:
            columns[name] = cell_values(table[name])[1]
    design = pd.DataFrame(columns, index=table.index, dtype=float)
    if redundant := _redundant(design):
        notes.append(
            f"Covariates dropped as constant or determined by the others: {', '.join(redundant)}."
        )
    return design.drop(columns=redundant), notes


def independent(design: pd.DataFrame) -> pd.DataFrame:
    """A design without the columns that have become redundant, as in a subset of people."""
    return design.drop(columns=_redundant(design))


def _is_scale(name: str, words: np.ndarray, numbers: np.ndarray) -> bool:
    worded = np.isnan(numbers)
    grouping = any(word in name.lower() for word in GROUP_WORDS)
    levels = len(np.unique(numbers[~worded]))
    if worded.any():
        if grouped := [w for w in set(words[worded]) if re.fullmatch(r"\d{1,3}([, ]\d{3})+", w)]:
            raise InputError(
                f"Covariate {name!r} holds {min(grouped)!r}. Write numbers with a decimal point "
                "and without thousands separators."
            )
        if (
            worded.mean() < 0.5
            and levels > min(MAX_NUMBERED_LEVELS, len(words) / 3)
            and not grouping
        ):
            raise InputError(
                f"Covariate {name!r} is mostly numbers, but also holds "
                f"{examples(sorted(set(words[worded])))}. Correct these, or leave them empty."
            )
        return False
    most = len(numbers) / 3 if grouping else min(MAX_NUMBERED_LEVELS, len(numbers) / 20)
    return bool((numbers % 1).any()) or not 2 < levels <= most


def _redundant(design: pd.DataFrame) -> list[str]:
    """The columns that an intercept and the columns before them determine."""
    basis = np.full((len(design), 1), max(len(design), 1) ** -0.5)
    redundant = []
    for name, column in design.items():
        centred = column.to_numpy() - column.mean()
        rest = centred - basis @ (basis.T @ centred)
        if column.nunique() < 2 or np.linalg.norm(rest) <= 1e-5 * np.linalg.norm(centred):
            redundant.append(str(name))
        else:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    return redundant
