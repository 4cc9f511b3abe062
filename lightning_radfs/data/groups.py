"""Families and sex, from the columns that came with a study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from lightning_radfs.data.values import label_of
from lightning_radfs.io.tables import is_missing
from lightning_radfs.io.tables.ids import as_ids

# With fewer values, or more people to a value, FID holds a population or a study's name.
FEWEST_FAMILIES, LARGEST_FAMILY = 10, 50
LARGEST_SET = 11  # One case with ten controls.
FEWEST_GROUPS = 20
SEXES = {"1": 1, "m": 1, "male": 1, "man": 1, "2": 2, "f": 2, "female": 2, "woman": 2}


def group_codes(column: pd.Series) -> np.ndarray:
    """A number for each row, shared by rows with the same value. An unknown value is alone."""
    names = [at if is_missing(name) else name for at, name in enumerate(as_ids(column))]
    return pd.factorize(np.array(names, object))[0]


def families_in(tables: Sequence[pd.DataFrame]) -> np.ndarray | None:
    """The families of the first table whose FID groups people. PLINK writes 0 for no family."""
    for table in tables:
        for column in _defined(table, "FID", "ID_1"):
            codes = group_codes(column.mask(as_ids(column) == "0"))
            sizes = np.bincount(codes)
            if FEWEST_FAMILIES <= len(sizes) < len(codes) and sizes.max() <= LARGEST_FAMILY:
                return codes
    return None


def with_matched_sets(families: np.ndarray, factors: pd.DataFrame) -> np.ndarray:
    """A number shared by people linked through a family, or a factor of many small levels.

    >>> with_matched_sets(np.r_[0, 1, 1, 3:20], pd.DataFrame({"pair": np.arange(20) // 2}))[:6]
    array([0, 0, 0, 0, 1, 1])
    """
    links = [families]
    for _, levels in factors.items():
        sizes = levels.value_counts()
        if len(sizes) >= FEWEST_FAMILIES and sizes.median() <= LARGEST_SET:
            links.append(levels.to_numpy())
    groups = pd.Series(np.arange(len(families)))
    while True:
        before = groups
        for link in links:
            groups = groups.groupby(link).transform("min")
        if groups.equals(before):
            return pd.factorize(groups)[0]


def with_relatives(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The groups, joined through `[pairs, 2]` people who are related, closest first.

    In a pedigree everyone is linked, so no join makes a group of over a twentieth of the people.

    >>> with_relatives(np.arange(60), np.array([[0, 2], [2, 3], [1, 3]]))[:5]
    array([0, 1, 0, 0, 2])
    """
    joined, sizes = DisjointSet(groups.tolist()), np.bincount(groups)
    for first, second in groups[pairs].tolist():
        size = sizes[joined[first]] + sizes[joined[second]]
        if size <= max(len(groups) // FEWEST_GROUPS, 2) and joined.merge(first, second):
            sizes[joined[first]] = size
    return pd.factorize(np.array([joined[group] for group in groups.tolist()]))[0]


def sex_in(tables: Sequence[pd.DataFrame]) -> np.ndarray:
    """1 male, 2 female and 0 unknown, from the first column SEX that knows each person's."""
    sex = np.zeros(len(tables[0]), int)
    for table in tables:
        for column in _defined(table, "SEX", "GENDER"):
            words = pd.Index([label_of(word.lower()) for word in as_ids(column)])
            # A column of 0 and 1 alone does not say which is which.
            if "2" in words or "0" not in words:
                sex = np.where(sex > 0, sex, [SEXES.get(word, 0) for word in words])
    return sex


def _defined(table: pd.DataFrame, *names: str) -> list[pd.Series]:
    found = [at for at, name in enumerate(table.columns) if str(name).upper() in names]
    return [table.iloc[:, at] for at in found]
