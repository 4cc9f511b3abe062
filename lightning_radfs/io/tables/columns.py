"""The columns that endpoints and covariates name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import find_column


@dataclass(frozen=True)
class Rule:
    """How a column gives an endpoint. `sign` is a comparison, "plink", or "" for two levels."""

    spec: str
    column: str
    sign: str = ""
    level: str = ""
    name: str = ""


def parse_rule(spec: str, columns: Iterable[str]) -> Rule:
    """Read `column`, `column>=2`, `column==level` or `plink(column)`, after an optional `name:`."""
    spec, columns = str(spec).strip(), list(columns)
    if spec in columns:
        return Rule(spec, find_column(spec, columns))
    column, sign, level, name = spec, "", "", ""
    if found := re.fullmatch(r"(.+?)\s*([<>=!]=|[≥≤=<>])\s*(.+)", spec):
        column, sign, level = found.groups()
    if ":" in column and column not in columns:
        name, column = (part.strip() for part in column.split(":", 1))
    if found := re.fullmatch(r"plink\((.+)\)", column):
        column, sign = found[1], "plink"
    return Rule(spec, find_column(column, columns), sign, level.strip("'\""), name)


def columns_of(specs: Iterable[str], available: Iterable[str]) -> list[str]:
    """The columns among `available` that these endpoints or covariates use."""
    available, used = list(available), []
    folded = "\n".join(available).casefold()
    for spec in specs:
        # A name that is plainly absent is not worth a search for near misses in a wide table.
        if not any(word in folded for word in re.findall(r"\w+", str(spec).casefold()) or [""]):
            continue
        try:
            used.append(parse_rule(spec, available).column)
        except InputError:
            continue  # It may be in another table; whoever codes it reports an absent one.
    return list(dict.fromkeys(used))
