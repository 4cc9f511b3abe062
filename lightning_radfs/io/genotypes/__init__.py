"""Any source of genotypes to a cohort."""

import glob
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.codes import MAX_CATEGORIES, check_size, drained, stack
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.files import examples, existing, kind
from lightning_radfs.io.genotypes.matrix import from_array, from_table
from lightning_radfs.io.genotypes.subset import Listed, Subset
from lightning_radfs.io.tables import read_lines, read_table
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.people import index_by_id, require_header

# Module and function. Each imports its library, so it is loaded only when needed.
READERS = {
    ".vcf": ("vcf", "read_vcf"),
    ".bcf": ("vcf", "read_vcf"),
    ".bed": ("plink", "read_plink"),
    ".pgen": ("plink", "read_plink"),
    ".bgen": ("bgen", "read_bgen"),
    ".gen": ("oxford", "read_gen"),
}
COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen"}
PLINK_TEXT = {".ped": "--file", ".map": "--file", ".tped": "--tfile", ".tfam": "--tfile"}
NOT_GENOTYPES = {*COMPANIONS, ".tbi", ".csi", ".bgi", ".sample", ".log", ".nosex"}


def read_genotypes(
    source: Any,
    variants: Listed | None = None,
    region: str | None = None,
    *,
    categories: int | None = None,
    labels: Sequence[str] = (),
    reading: Source | None = None,
) -> Cohort:
    """Read genotypes from files or from memory.

    Args:
        source: A path; a list or pattern of paths with the same people; a DataFrame indexed by
            ID; an array `[people, variants]`; a scikit-allel array; or a `Cohort`.
        variants: Keep only these names or `chrom:pos`, given as a list or a file; or whatever
            `align` could match to a table of variants.
        region: Keep only `chrom` or `chrom:start-end`.
        categories: The number of genotype classes. By default 2 for numbers within 0-1, else 3.
        labels: Columns of a table that are not variants, or endpoints that use them.
        reading: A table's options, which takes the place of `labels`.
    """
    if categories is not None and not 2 <= categories <= MAX_CATEGORIES:
        raise InputError(f"categories must be from 2 to {MAX_CATEGORIES}, not {categories}.")
    subset, reading = Subset.of(variants, region), reading or Source(columns=labels)
    if isinstance(source, pd.DataFrame):
        table = index_by_id(source, reading, where="the genotypes", dosages=True)
        cohort = from_table(table, subset, categories, reading)
    elif is_paths(source):
        parts = [_read(path, subset, categories, reading) for path in genotype_paths(source)]
        cohort = _concatenate(parts)
    else:
        cohort = source if isinstance(source, Cohort) else from_array(source, categories)
        cohort = cohort.take(subset.mask(cohort.variants))
    if not len(cohort.variants) or not len(cohort.samples):
        where = source if isinstance(source, str | Path) else "The genotype input"
        asked = "" if subset.everything else " among those asked for"
        if isinstance(variants, pd.DataFrame) and len(cohort.samples):
            raise InputError(
                f"{where} has none of the {len(variants):,} variants needed, by name or by "
                "position. Is it on another genome build, such as GRCh37 for GRCh38?"
            )
        raise InputError(
            f"{where} has no {'variants' + asked if len(cohort.samples) else 'people'}."
        )
    return _finish(cohort, None if isinstance(variants, pd.DataFrame) else subset.names)


def is_paths(source: Any) -> bool:
    """Whether a source is a path or a list of paths."""
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | Path) for item in items)


def genotype_paths(source: str | Path | Sequence[str | Path]) -> list[Path]:
    """The files behind paths, patterns and PLINK prefixes."""
    paths = []
    for item in [source] if isinstance(source, str | Path) else source:
        path = Path(item).expanduser()
        if not path.exists() and re.search(r"[*?\[]", str(path)):
            matches = map(Path, glob.glob(str(path)))  # noqa: PTH207 - the pattern may be absolute
            found = [match for match in matches if match.suffix not in NOT_GENOTYPES]
            if not found:
                raise InputError(f"No genotype file matches {path}.")
            paths += sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(12), str(p)))
        elif path.suffix in COMPANIONS:
            paths.append(path.with_suffix(COMPANIONS[path.suffix]))
        else:  # PLINK users give a prefix.
            choices = [path, Path(f"{path}.pgen"), Path(f"{path}.bed")]
            paths.append(next((choice for choice in choices if choice.is_file()), path))
    return [existing(path) for path in dict.fromkeys(paths)]


def _read(path: Path, subset: Subset, categories: int | None, reading: Source) -> Cohort:
    if kind(path) in PLINK_TEXT:
        raise InputError(
            f"{path} is in an old text format. Convert it with: plink {PLINK_TEXT[kind(path)]} "
            f"{path.with_suffix('')} --make-bed"
        )
    if kind(path) in READERS:
        module, function = READERS[kind(path)]
        reader = getattr(import_module(f"{__name__}.{module}"), function)
        return reader(path, subset, max(categories or 3, 3))
    table = read_table(path, reading)
    header = [name.upper() for name in table.columns[:6]]
    if {"CHROM", "CHR"} & set(header) and {"POS", "BP"} & set(header):
        is_vcf = read_lines(path)[0].startswith("##fileformat=VCF")
        fix = "it is a VCF; end its name in .vcf" if is_vcf else "it needs a row for each person"
        raise InputError(f"{path} has a row for each variant: {fix}.")
    require_header(reading, str(path))
    table = index_by_id(table, reading, where=str(path), dosages=True)
    if isinstance(table.index, pd.RangeIndex):
        table.index = pd.Index([f"row{number + 1}" for number in table.index])
    reading.expected()  # A fault in the phenotypes must not be laid at this file's door.
    try:
        return from_table(table, subset, categories, reading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _concatenate(parts: list[Cohort]) -> Cohort:
    """Files with the same people, in any order, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for number, part in enumerate(parts, 1):
        if len(odd := first.samples.symmetric_difference(part.samples)):
            raise InputError(
                f"Genotype files must hold the same people, but {len(odd)} are in only one of "
                f"files 1 and {number}: {examples(odd)}."
            )
    variants = pd.concat([p.variants for p in parts if len(p.variants)] or [first.variants])
    check_size(len(variants), len(first.samples))
    categories = max(part.categories for part in parts)
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    males = frozenset().union(*(part.hemizygous for part in parts))
    blocks = [part.take(people=part.samples.get_indexer(first.samples)).codes for part in parts]
    parts.clear()
    codes, scale = stack(drained(blocks), (len(variants), len(first.samples)), categories)
    return replace(
        first,
        variants=variants,
        codes=codes,
        scale=scale,
        categories=categories,
        notes=notes,
        hemizygous=males,
    )


def _finish(cohort: Cohort, listed: frozenset[str] | None) -> Cohort:
    variants, notes = variant_table(cohort.variants), list(cohort.notes)
    names = variants["variant"]
    if len({"", ".", *names.tolist()}) < len(names) + 2:
        names = _unique_names(variants)
        renamed = (names != variants["variant"]).sum()
        notes.append(
            f"{renamed:,} variants had no ID or shared one, and were named by position or allele."
        )
    haploid = cohort.haploid
    if "haploid" in cohort.variants and (flags := cohort.variants["haploid"].eq(True)).any():
        haploid = frozenset(names[flags.to_numpy()])
        notes.append(f"{len(haploid):,} variants have haploid calls, which count as homozygous.")
    failed = cohort.failed
    if "failed" in cohort.variants:
        filters = zip(names, cohort.variants["failed"], strict=True)
        failed = {name: why for name, why in filters if isinstance(why, str) and why}
    if listed is not None:
        present = {*names, *(part for name in variants["variant"] for part in name.split(";"))}
        places = set(zip(variants["chrom"].map(chromosome), variants["pos"], strict=True))
        absent = [n for n in listed - present if not Subset.of([n], None).places & places]
        if absent:
            notes.append(
                f"{len(absent):,} listed variants were not found: {examples(sorted(absent))}"
            )
    variants["variant"] = names
    for column, dtype in (("pos", np.int64), ("r2", float)):
        variants[column] = variants[column].astype(dtype)
    return replace(cohort, variants=variants, haploid=haploid, failed=failed, notes=tuple(notes))


def _unique_names(variants: pd.DataFrame) -> pd.Series:
    """The ID; without one `chrom:pos:other:effect`; if shared `ID:effect`; and last of all `#2`."""
    names = variants["variant"].to_numpy(object, copy=True)
    if (unnamed := (names == "") | (names == ".")).any():
        parts = variants.loc[unnamed, ["chrom", "pos", "other_allele", "effect_allele"]].astype(str)
        names[unnamed] = [":".join(row) for row in parts.to_numpy()]
    alleles = variants["effect_allele"].to_numpy(object)
    shared = pd.Index(names, object).duplicated(keep=False) & ~unnamed & (alleles != "")
    names[shared] += ":" + alleles[shared]
    while len(again := np.flatnonzero(pd.Index(names, object).duplicated())):
        seen: Counter[str] = Counter()
        for row in again:
            seen[names[row]] += 1
            names[row] += f"#{seen[names[row]] + 1}"
    return pd.Series(names, dtype=object)
