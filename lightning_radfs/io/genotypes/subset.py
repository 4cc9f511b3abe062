"""The part of a genotype file that a user asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome, spelling
from lightning_radfs.io.cohort import variant_table
from lightning_radfs.io.files import existing
from lightning_radfs.io.tables import read_lines, read_table

Listed: TypeAlias = str | Path | Sequence[str] | pd.DataFrame
NAME_COLUMNS = ("variant", "rsid", "snp", "snp_id", "id", "variant_id", "marker", "name")


@dataclass(frozen=True)
class Subset:
    """Variants by name or `chrom:pos`, within a region. The default keeps everything."""

    names: frozenset[str] | None = None
    places: frozenset[tuple[str, int]] = frozenset()
    region: tuple[str, int, int] | None = None

    @classmethod
    def of(cls, variants: Listed | None, region: str | None) -> Self:
        """From names, a file of them or a table of variants, and `chrom` or `chrom:start-end`."""
        span = None if region is None else _parse_region(str(region))
        if variants is None:
            return cls(region=span)
        if isinstance(variants, pd.DataFrame):
            variants = _any_names(variant_table(variants))
        names = _read_names(variants) if isinstance(variants, str | Path) else map(str, variants)
        listed = frozenset(names)
        places = (re.match(r"([^:]+):(\d+)(:|$)", name) for name in listed)
        return cls(listed, frozenset((chromosome(p[1]), int(p[2])) for p in places if p), span)

    @property
    def everything(self) -> bool:
        """Whether no variant is left out."""
        return self.names is None and self.region is None

    @cached_property
    def chromosomes(self) -> set[str]:
        """Those of the region, or else of the listed positions."""
        return {self.region[0]} if self.region else {chrom for chrom, _ in self.places}

    def keeps(self, name: str, chrom: str, pos: int, alternates: Sequence[str] = ()) -> bool:
        """Whether a record is wanted."""
        if self.region is not None:
            wanted, start, end = self.region
            if not start <= pos <= end or wanted not in (chromosome(chrom), spelling(chrom)):
                return False
        return (
            self.names is None
            or name in self.names
            or (chromosome(chrom), pos) in self.places
            or (";" in name and not self.names.isdisjoint(name.split(";")))
            or any(
                f"{name}:{allele}" in self.names or name.removesuffix(f"_{allele}") in self.names
                for allele in alternates
            )
        )

    def mask(self, variants: pd.DataFrame) -> np.ndarray:
        """`keeps` for each row of a table of variants."""
        if self.everything:
            return np.ones(len(variants), dtype=bool)
        columns = (variants[name].tolist() for name in ("variant", "chrom", "pos"))
        alternates = (alleles.split(",") for alleles in variants["effect_allele"])
        return np.fromiter(map(self.keeps, *columns, alternates), bool, len(variants))


def _any_names(variants: pd.DataFrame) -> list[str]:
    """Whatever another file might call these variants."""
    names = variants["variant"].tolist()
    places = [f"{v.chrom}:{v.pos}" for v in variants.itertuples() if v.pos]
    return [*names, *places, *(re.sub(r"[_:][ACGT]+$", "", name) for name in names)]


def _parse_region(region: str) -> tuple[str, int, int]:
    found = re.fullmatch(r"([^:\s]+)(?::(\d+)[-–](\d+))?", re.sub(r"[, ]", "", region))
    if not found or (found[2] and int(found[2]) > int(found[3])):
        raise InputError(f"The region {region!r} is not like '20' or '20:1000000-2000000'.")
    return spelling(found[1]), int(found[2] or 0), int(found[3] or 2**31 - 1)


def _read_names(path: str | Path) -> list[str]:
    """A name a line, or the column of names in a table."""
    rows = [re.split(r"[\s,;]+", line.strip()) for line in read_lines(existing(path))]
    rows = [[cell.strip('"') for cell in row] for row in rows if row[0]]
    header = [cell.lower().lstrip("#") for cell in rows[0]] if rows else []
    if named := [name for name in NAME_COLUMNS if name in header]:
        table = read_table(path).rename(columns=lambda name: name.lower().lstrip("#"))
        return list(table[named[0]].astype(str))
    return rows[0] if len(rows) == 1 else [row[0] for row in rows if row[0][:1] != "#"]
