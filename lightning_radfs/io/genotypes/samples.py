"""The files that name the people of a genotype file: .fam, .psam and .sample."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.tables import FAM_COLUMNS, read_lines
from lightning_radfs.io.tables.ids import as_ids, unique_ids

# Unlike lists, many tuples of text cost the garbage collector nothing.
Row = tuple[str, ...]

OXFORD_IDS = {"ID_1": "FID", "ID_2": "IID", "ID": "IID"}
PLACEHOLDER = re.compile(r"\(?(anonymous_)?sample_?\d+\)?")


def read_fam(path: Path) -> pd.DataFrame:
    """The columns of a .fam or .psam, indexed by ID."""
    rows = _rows(path)
    if rows[0][0].upper() in ("#FID", "#IID", "FID", "IID"):
        return _people(path, rows[0], rows[1:])
    if len(rows[0]) < 5:
        raise InputError(f"{path} needs PLINK's five or six columns, separated by spaces or tabs.")
    return _people(path, _fam_columns(len(rows[0])), rows)


def sample_path(path: Path) -> Path:
    """Where the .sample file of a .gen or .bgen belongs."""
    return path.with_name(re.sub(r"(?i)\.b?gen(\.b?gz)?$", "", path.name) + ".sample")


def read_sample(genotypes: Path, people: int) -> pd.DataFrame:
    """The .sample file beside a genotype file, indexed by ID. It may be a bare list of IDs."""
    path = sample_path(genotypes)
    if not path.is_file():
        raise InputError(f"{genotypes} holds no IDs, so it needs {path.name} beside it.")
    first, *rows = _rows(path)
    typed = bool(rows) and rows[0][0] == "0" and set(rows[0]) <= set("0DCBP")
    if first[0].upper().lstrip("#") in (*OXFORD_IDS, "FID", "IID"):
        names, rows = list(first), rows[typed:]
    elif typed and len(rows) == people + 1:
        ids = ["FID", "IID"] if rows[0][:3] == ("0",) * 3 else ["IID"]
        names, rows = [*ids, *first[len(ids) :]], rows[1:]
    else:
        names, rows = _fam_columns(len(first)) if first[1:] else ["IID"], [first, *rows]
    if len(rows) != people:
        raise InputError(
            f"{genotypes} has {people:,} people, but {path.name} lists {len(rows):,}. Is one of "
            "them cut off?"
        )
    return _people(path, names, rows)


def require_same_people(genotypes: Path, inside: Sequence[str], sheet: pd.DataFrame) -> None:
    """Refuse a .sample file that contradicts the IDs inside its genotype file."""
    ids, listed = as_ids(inside), sheet.index
    families = as_ids(sheet["FID"]) if "FID" in sheet else as_ids(["0"] * len(ids))
    forms = [listed, families, listed + "_" + listed, *(families + s + listed for s in "_ ")]
    agree = max((ids == form for form in forms), key=np.sum)
    if agree.all() or (all(map(PLACEHOLDER.fullmatch, ids)) and not ids.isin(listed).any()):
        return
    at, name = int(agree.argmin()), sample_path(genotypes).name
    raise InputError(
        f"{genotypes} and {name} disagree on the IDs of {(~agree).sum():,} people: person {at + 1} "
        f"is {ids[at]!r} in the first and {listed[at]!r} in the second. Give the .sample file "
        "that was written with it, or move this one away to use the IDs inside."
    )


def _fam_columns(count: int) -> list[str]:
    return [*FAM_COLUMNS, *(f"PHENOTYPE{n}" for n in range(2, count - 4))][:count]


def _rows(path: Path) -> list[Row]:
    """Split on any white space, as PLINK does. Tabs alone serve where IDs hold spaces."""
    lines = [line for line in map(str.strip, read_lines(path)) if line and line[:2] != "##"]
    if not lines:
        raise InputError(f"{path} lists nobody.")
    tabs = {line.count("\t") for line in lines} if "\t" in lines[0] else set()
    if len(tabs) == 1 and (min(tabs) >= 5 or min(tabs) == len(lines[0].split()) - 1 > 0):
        return [tuple(line.split("\t")) for line in lines]
    return [tuple(line.split()) for line in lines]


def _people(path: Path, names: Sequence[str], rows: list[Row]) -> pd.DataFrame:
    """IID is the ID, or FID_IID if it repeats. The other columns are numbers where they can be."""
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise InputError(
                f"{path} is cut off or malformed: person {number} has {len(row)} columns, not "
                f"{len(names)}."
            )
    plain = [OXFORD_IDS.get(name.upper(), name.upper().lstrip("#")) for name in names]
    if "IID" not in plain:
        plain[0] = "IID"
    names = [p if p in FAM_COLUMNS[:4] else name for p, name in zip(plain, names, strict=True)]
    table = pd.DataFrame(rows, columns=names, dtype=object)
    if not table.columns.is_unique:
        raise InputError(f"{path} has two columns of the same name.")
    ids = pd.Index(table.pop("IID").to_numpy(), object)
    if not ids.is_unique and "FID" in table:
        ids = as_ids(table["FID"]) + "_" + ids
    for name in table.columns.difference(FAM_COLUMNS[:4]):
        unknown = ["", "NA", "na", "nan", "NaN", "."]
        unknown += ["0", "-9", "U", "u"] * (name.upper() == "SEX")
        at, words = pd.factorize(table[name])
        cells = pd.Series(words.where(~words.isin(unknown)))
        numbers = pd.to_numeric(cells, errors="coerce")
        table[name] = (numbers if numbers.count() == cells.count() else cells).to_numpy()[at]
    return table.set_axis(unique_ids(ids, str(path)))
