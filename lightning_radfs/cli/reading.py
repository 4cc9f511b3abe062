"""The reading options of `radfs fit`, for the commands that apply a model to new samples."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import Any

import yaml

from lightning_radfs.data.reading import FLAG, TableReading
from lightning_radfs.io.tables.options import TableOptions

LAYOUT = [field.name for field in fields(TableOptions)]
CLINICAL = ("missing", "real", "values", "visit", "max_lost")


def add_reading(parser: ArgumentParser, clinical: bool) -> None:
    """Add the options of a table's layout; with `clinical`, those of a second, of covariates."""
    group = parser.add_argument_group("reading tables", "As for radfs fit; see docs/inputs.md.")
    nested = [f"matrix.{name}" for name in LAYOUT]
    for name in (*LAYOUT, "features", *((*CLINICAL, *nested) if clinical else ())):
        kind: Any = yaml.safe_load if name in (*CLINICAL, "features") else str
        kind = {"header": int, "max_lost": float, "visit": str}.get(
            name.removeprefix("matrix."), kind
        )
        # In radfs predict, --features is the expression table.
        flags = [FLAG + name] if name == "features" else [f"--{name}", FLAG + name]
        group.add_argument(*flags, dest=FLAG + name, type=_checked(kind), metavar="X")


def _checked(kind: Any) -> Any:
    def option(text: str) -> Any:
        try:
            return kind(text)
        except yaml.YAMLError as error:
            raise ValueError(text) from error

    return option


def reading_of(options: Namespace) -> TableReading:
    """What `add_reading` parsed."""
    given = {
        name.removeprefix(FLAG): value
        for name, value in vars(options).items()
        if name.startswith(FLAG) and value is not None
    }
    matrix = {name: given[f"matrix.{name}"] for name in LAYOUT if f"matrix.{name}" in given}
    plain = {name: given[name] for name in (*LAYOUT, *CLINICAL, "features") if name in given}
    return TableReading(**plain, matrix=TableOptions(**matrix))
