"""Genotypes with a row for each person: tables, PLINK .raw, DataFrames and arrays."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.codes import check_size
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.files import examples
from lightning_radfs.io.genotypes.letters import read_column
from lightning_radfs.io.genotypes.records import NO_ALLELE, Collector, count_alleles
from lightning_radfs.io.genotypes.subset import Subset
from lightning_radfs.io.tables.cells import are_numeric
from lightning_radfs.io.tables.ids import as_ids
from lightning_radfs.io.tables.labels import CLINICAL, VARIANT, WORD, find_labels, stray_words
from lightning_radfs.io.tables.options import Source

COUNTED = re.compile(r"(.+)_([ACGT]+)(?:\(/(.+)\))?")
RAW_COUNTED = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")


def from_table(
    table: pd.DataFrame, subset: Subset, categories: int | None, source: Source
) -> Cohort:
    """A table indexed by ID. Its columns that are not variants become the cohort's labels."""
    check_size(table.shape[1], len(table))
    raw = {"PAT", "MAT", "SEX"} <= set(table.columns[:5])
    if raw:  # --recode AD adds a column for the heterozygotes of each variant.
        table = table.loc[:, [not re.search(r"_HET(\(/.+\))?$", name) for name in table.columns]]
    names, numeric = table.columns.to_numpy(object), are_numeric(table)
    named, odd = find_labels(table.columns, source)
    vouched = table.columns.isin([*(subset.names or ()), *source.features])
    other = named | (odd & ~vouched)
    at = np.flatnonzero(numeric & ~other)
    dosages = table.iloc[:, at].to_numpy(np.float32, na_value=np.nan).T
    alleles: list[tuple[str, str]] = [("", "")] * len(at)
    worded = [
        (column, *variant)
        for column in np.flatnonzero(~numeric & ~other)
        for variant in read_column(names[column], table.iloc[:, column])
    ]
    if worded:
        at = np.concatenate([at, [variant[0] for variant in worded]])
        alleles += [variant[1:3] for variant in worded]
        dosages = np.vstack([dosages, [variant[3] for variant in worded]], dtype=np.float32)
    dosages = np.where(dosages == -9, np.float32("nan"), dosages)
    # A measurement such as weight: nearly all of it is out of range, unlike a faulty variant.
    outside = (dosages > (categories or 3) - 0.5).sum(axis=1)
    measured = outside > 0.9 * (~np.isnan(dosages)).sum(axis=1)
    order = np.argsort(at, kind="stable")
    order = order[~measured[order]] if measured.mean() < 0.5 else order
    notes: list[str] = []
    if not raw and subset.names is None:
        order = order[
            ~_unlike_variants(names[at[order]], dosages[order], vouched[at[order]], notes)
        ]
    variants = _variants(names[at[order]], [alleles[row] for row in order], raw)
    unused = np.setdiff1d(np.arange(len(names)), at[order])
    if raw or (variants["effect_allele"] != "").any():
        categories = categories or 3
    keep = subset.mask(variants)
    if subset.names is not None:
        keep |= pd.Index(names[at[order]]).isin(subset.names) & (subset.region is None)
    cohort = Cohort.from_dosages(dosages[order[keep]], table.index, variants[keep], categories)
    if len(skipped := unused[~named[unused]]) and not raw:
        notes.append(f"Columns not taken for variants: {examples(names[skipped], 30)}.")
    if any(other for _, other in alleles):
        notes.append("Genotypes in letters count the rarer allele, named in effect_allele.")
    elif not (variants["effect_allele"] != "").any():
        notes.append("The table names no alleles, so effects are for whatever its numbers count.")
    return replace(cohort, labels=table.iloc[:, unused], notes=tuple(notes))


def _unlike_variants(
    names: np.ndarray, dosages: np.ndarray, vouched: np.ndarray, notes: list[str]
) -> np.ndarray:
    """The labels among columns that could be calls. One that may be either is a question."""
    odd = np.array([not VARIANT.search(name) for name in names], dtype=bool)
    if odd.any():  # v7 is as much a variant as v70000.
        stems = pd.Index([name.rstrip("0123456789") for name in names])
        odd &= ~(stems.isin(stems[~odd]) & (stems != names))
    if odd.sum() < 0.4 * len(names):  # Among rs numbers, only TOX24 or APOE4 may be a variant.
        labels = odd & ~vouched
        doubtful = [n for n in names[labels] if re.search(r"\d", n) and not WORD.match(n)]
    else:  # The names say little, so the values decide.
        words = stray_words(names) & ~vouched
        labels, doubtful = np.zeros(len(names), bool), []
        for at in np.flatnonzero(words):
            values, counts = np.unique(dosages[at][~np.isnan(dosages[at])], return_counts=True)
            # So many heterozygotes would come with five of the other homozygote.
            if len(values) == 2 and counts.min() ** 2 > 20 * counts.sum() and (dosages == 2).any():
                labels[at] = True
            elif len(values) == 2 or CLINICAL.search(names[at]):
                doubtful.append(names[at])
        if len(kept := names[words & ~labels]):
            notes.append(f"Taken for variants, although named otherwise: {examples(kept, 30)}.")
    if doubtful:
        raise InputError(
            f"The columns {examples(doubtful, 10)} are not named like the other variants. List "
            "labels in --data.reading.ignore, and variants in --data.reading.features."
        )
    return labels


def _variants(names: np.ndarray, alleles: list[tuple[str, str]], raw: bool) -> pd.DataFrame:
    """Alleles from the letters, or from names such as rs123_G. A .raw file loses that ending."""
    endings = [(RAW_COUNTED if raw else COUNTED).fullmatch(name) for name in names]
    if not raw and sum(map(bool, endings)) < 0.9 * len(names):
        endings = [None] * len(names)
    rows = []
    for name, (effect, other), ending in zip(names, alleles, endings, strict=True):
        if ending and not other:
            name, effect, other = ending[1] if raw else name, ending[2], ending[3] or ""
        place = re.match(r"(?:chr)?(\d\d?|[XY]|MT):(\d+)", name)
        where = (place[1], int(place[2])) if place else ("", 0)
        rows.append((name, *where, "" if effect in ("0", ".") else effect, other))
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
    return variant_table(pd.DataFrame(rows, columns=columns))


def from_array(source: Any, categories: int | None) -> Cohort:
    """`[people, variants]`, or scikit-allel's `[variants, people, ploidy]`. People count from 0."""
    package = type(source).__module__.partition(".")[0]
    values = np.asarray(source)
    if package == "allel" and values.ndim == 2:  # A HaplotypeArray.
        values = values[..., None]
    if values.ndim == 3 and values.dtype.kind in "iu":
        return _from_calls(values.astype(np.int16), categories or values.shape[2] + 1)
    if values.ndim != 2:
        raise InputError(f"Genotypes need a row for each person, not the shape {values.shape}.")
    check_size(values.shape[1], len(values))
    people, names = as_ids(range(len(values))), [f"v{n + 1}" for n in range(values.shape[1])]
    if values.dtype.kind not in "biuf":
        return from_table(pd.DataFrame(values, people, names), Subset(), categories, Source())
    if np.ma.is_masked(source):
        values = np.where(source.mask, np.float32("nan"), values)
    if values.size and np.fmin.reduce(values, axis=None) < 0:
        # -1 is scikit-allel's missing call, but beside only 0 and 1 it may be a homozygote.
        marks = (-9, -1) if values.dtype.kind == "i" and values.max() == 2 else (-9,)
        values = np.where(np.isin(values, marks), np.float32("nan"), values)
    return Cohort.from_dosages(values.T, people, names, categories)


def _from_calls(calls: np.ndarray, categories: int) -> Cohort:
    check_size(*calls.shape[:2])
    collector = Collector(as_ids(range(calls.shape[1])), categories)
    for number, site in enumerate(calls, 1):
        # scikit-allel pads a haploid call with -1. A half-missing call looks the same, but is rare.
        haploid = (site[:, 0] >= 0) & (site[:, 1:] < 0).all(axis=1)
        padded = haploid.sum() >= max(2, 0.1 * len(site)) or calls.shape[2] == 1
        alleles = site.T.clip(-1)
        alleles[1:, haploid & padded] = NO_ALLELE
        for dosages in count_alleles(alleles, max(1, site.max()), categories - 1):
            collector.add(
                (f"v{number}", "", 0, "", "", np.nan), dosages, haploid if padded else None
            )
    return collector.cohort()
