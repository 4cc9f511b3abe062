"""The description of how a study is read. What the user leaves out, the data must prove."""

from dataclasses import dataclass, fields, replace
from typing import Any

from lightning_radfs.errors import InputError
from lightning_radfs.io.tables.options import Source, TableOptions
from lightning_radfs.io.tables.people import MAX_LOST

FLAG = "--data.reading."
NESTED = ("matrix", "covariate_table")


@dataclass(frozen=True, kw_only=True)
class TableReading(TableOptions):
    """How a study's tables are read. The options of one table describe that of the phenotypes.

    Args:
        missing: Codes for unknown, in every column as [99,-1] or by column as {age: [999]}.
        real: Columns whose far values, such as 99 or -1, are measurements and not codes.
        values: The numbers that words stand for, by column, as in {fibrosis: {slight: 1}}.
        numbers: Covariates that enter as a slope.
        levels: Covariates that enter with a term for each value.
        visit: The column that gives the time of the visit, if the table has a row for each.
        keep: A file of the people to analyse, with an ID or FID and IID on each line.
        remove: A file of people to leave out.
        max_lost: The share of people who may be lost in a join, or to one covariate.
        features: Columns that are variants, genes or samples although their names look otherwise.
        matrix: The layout of a table of genotypes or expression.
        covariate_table: The layout of a table of covariates.
    """

    missing: Any = None
    real: list[str] | str | None = None
    values: dict[str, Any] | None = None
    numbers: list[str] | str | None = None
    levels: list[str] | str | None = None
    keep: list[str] | str | None = None
    remove: list[str] | str | None = None
    visit: str | None = None
    max_lost: float = MAX_LOST
    features: list[str] | str | None = None
    matrix: TableOptions = TableOptions()
    covariate_table: TableOptions = TableOptions()

    def __post_init__(self) -> None:
        for name in NESTED:
            if isinstance(given := getattr(self, name), dict):
                object.__setattr__(self, name, TableOptions(**given))
        if not 0 <= self.max_lost <= 1:
            raise InputError(f"{FLAG}max_lost is a share from 0 to 1, not {self.max_lost}.")

    def source(self, part: str = "", main: bool = False, **more: Any) -> Source:
        """The phenotypes, or a nested `part`. The `main` table also takes the plain options."""
        plain = {field.name: getattr(self, field.name) for field in fields(TableOptions)}
        options = TableOptions(**plain if main or not part else {"id_column": self.id_column})
        own = vars(getattr(self, part)) if part else {}
        options = replace(
            options, **{key: value for key, value in own.items() if value is not None}
        )
        flag = FLAG if main or not part else f"{FLAG}{part}."
        visit = self.visit if main or not part else None
        return Source(options, flag, features=as_list(self.features), visit=visit, **more)


@dataclass(frozen=True)
class Reading(TableReading):
    """Which part of the files to read, and how.

    Args:
        variants: Keep only these names or chrom:pos, given as a list or a file.
        region: Keep only chrom or chrom:start-end.
        categories: The number of genotype classes. By default 2 for numbers within 0-1, else 3.
        ignore: Columns of a genotype table that are not variants.
    """

    variants: list[str] | str | None = None
    region: str | int | None = None
    categories: int | None = None
    ignore: list[str] | None = None


def as_list(given: Any) -> list[Any]:
    """Nothing, one thing or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def names_column(listed: Any, column: str) -> bool:
    """Whether an option's list has this column, in any letter case."""
    return column.casefold() in (str(name).casefold() for name in as_list(listed))


def for_column(option: Any, column: str) -> Any:
    """A column's part of an option that is given by column, or else all of it."""
    if not isinstance(option, dict):
        return option
    return next((part for name, part in option.items() if names_column(name, column)), None)
