"""Matching a cohort to a stored list of variants, by name, position and allele."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.files import examples
from lightning_radfs.io.genotypes.subset import chromosome

COMPLEMENT = str.maketrans("ACGT", "TGCA")
# In order of preference.
USABLE = ("matched", "swapped", "strand", "strand_swapped")
DESCRIPTIONS = {
    "swapped": "had their alleles swapped",
    "strand": "were on the other strand",
    "strand_swapped": "were on the other strand with their alleles swapped",
    "ambiguous": "could count either allele, and were left out",
    "mismatch": "had other alleles, and were left out",
    "absent": "were absent",
}
MIN_PEOPLE_FOR_FREQUENCY = 30


@dataclass(frozen=True)
class Alignment:
    """A cohort on someone else's variants.

    Attributes:
        cohort: The wanted variants in their order, counting their effect alleles. Every call of
            a variant that was not found is missing.
        table: Columns `variant`, `status` and `source`, its name in the new cohort.
        notes: What was done, in sentences.
    """

    cohort: Cohort
    table: pd.DataFrame
    notes: list[str]

    @property
    def found(self) -> np.ndarray:
        """Which of the wanted variants have calls."""
        return self.table["status"].isin(USABLE).to_numpy()


@dataclass(frozen=True)
class Match:
    """For each wanted variant, its row in a cohort (-1 if it has none) and its status."""

    rows: np.ndarray
    status: np.ndarray
    notes: list[str]

    @property
    def usable(self) -> np.ndarray:
        return np.isin(self.status, USABLE)

    @property
    def swapped(self) -> np.ndarray:
        """Where the cohort counts the other allele."""
        return np.isin(self.status, USABLE[1::2])


def align(cohort: Cohort, wanted: pd.DataFrame, min_overlap: float = 0.5) -> Alignment:
    """Put a cohort on the `wanted` variants, and refuse if under `min_overlap` are found."""
    matched, target = match(cohort, wanted), variant_table(wanted)
    rows, status, found = matched.rows, matched.status, matched.usable
    if found.mean() < min_overlap or not found.any():
        counts = ", ".join(
            f"{n} {what}" for what, n in pd.Series(status[~found]).value_counts().items()
        )
        raise InputError(
            f"Only {found.sum():,} of the {len(target):,} variants needed are in the genotypes "
            f"({counts}: {examples(target['variant'][~found])}); at least {min_overlap:.0%} must "
            "be. Are the names and the genome build the same?"
        )
    codes = cohort.codes[rows]
    for row in np.flatnonzero(matched.swapped):
        called = codes[row] != cohort.missing
        codes[row, called] = (cohort.categories - 1) * cohort.scale - codes[row, called]
    codes[~found] = cohort.missing
    sources = np.where(rows >= 0, cohort.variants["variant"].to_numpy()[rows], "")
    table = pd.DataFrame({"variant": target["variant"], "status": status, "source": sources})
    return Alignment(replace(cohort, variants=target, codes=codes), table, matched.notes)


def match(cohort: Cohort, wanted: pd.DataFrame) -> Match:
    """Find the `wanted` variants by name or position, and then by allele.

    The letters of an A/T or C/G variant do not show its strand. It is taken to be on the strand
    that the other variants share. If they share none, a `frequency` column in `wanted` decides
    where it can. A variant whose frequency says that the other allele was counted is left out.
    """
    target = variant_table(wanted)
    rows, status = _pair(cohort.variants, target)
    alleles = zip(target["effect_allele"], target["other_allele"], strict=True)
    palindromic = np.array([bool(a) and _other_strand(a.upper()) == b.upper() for a, b in alleles])
    lettered = (cohort.variants[["effect_allele", "other_allele"]] != "").any(axis=1).to_numpy()
    lettered = lettered[rows] & (target["effect_allele"] != "").to_numpy()
    usable = np.isin(status, USABLE)
    telling = status[usable & lettered & ~palindromic]
    flipped = np.isin(telling, USABLE[2:]).mean() if len(telling) else 0.0
    doubtful = np.flatnonzero(usable & (palindromic | ~lettered))
    expected = wanted["frequency"].to_numpy(float)[doubtful] if "frequency" in wanted else np.nan
    observed = np.full(len(doubtful), np.nan)
    if len(doubtful) and len(cohort.samples) >= MIN_PEOPLE_FOR_FREQUENCY:
        observed = cohort.take(rows[doubtful]).frequencies()
    for at, seen, stored in zip(doubtful, *np.broadcast_arrays(observed, expected), strict=True):
        status[at] = _settle(status[at], flipped if lettered[at] else 0.0, seen, stored)

    found = np.isin(status, USABLE)
    notes = [f"{found.sum():,} of {len(target):,} variants were found."]
    for what, description in DESCRIPTIONS.items():
        if len(names := target["variant"][status == what]):
            notes.append(f"{len(names):,} {description} ({examples(names)}).")
    if count := (found & palindromic & lettered).sum():
        notes.append(f"{count:,} are A/T or C/G, whose strand was inferred.")
    if count := (found & ~lettered & (target["effect_allele"] != "")).sum():
        notes.append(f"{count:,} name no allele, and were taken to count the stored one.")
    return Match(rows, status, notes)


def _keys(variant: Any) -> list[object]:
    """What a variant is known by: its names, its name without an allele, and its place."""
    name, allele = variant.variant, variant.effect_allele
    keys: list[object] = [name, *name.split(";")]
    if allele and name.endswith(allele) and re.search(r"[_:]$", stem := name[: -len(allele)]):
        keys.append(stem[:-1])
    if variant.pos:
        keys.append((chromosome(str(variant.chrom)), variant.pos))
    return keys


def _pair(source: pd.DataFrame, target: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The source row of each target variant (-1 if there is none), and how their alleles agree."""
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
    if source[columns].equals(target[columns]):
        return np.arange(len(target)), np.full(len(target), "matched", dtype=object)
    candidates, index = list(source.itertuples()), defaultdict(list)
    for row, candidate in enumerate(candidates):
        for key in _keys(candidate):
            index[key].append(row)
    rows, status = np.full(len(target), -1), np.full(len(target), "absent", dtype=object)
    ranks = [*USABLE, "mismatch"]
    for at, variant in enumerate(target.itertuples()):
        near = dict.fromkeys(row for key in _keys(variant) for row in index.get(key, ()))
        # Where a site has several alleles, the complement of one may be another.
        allowed = USABLE if len(near) == 1 else USABLE[:2]
        options = [(_agreement(variant, candidates[row], allowed), row) for row in near]
        if options:
            status[at], rows[at] = min(options, key=lambda option: ranks.index(option[0]))
    return rows, status


def _other_strand(allele: str) -> str:
    return allele.translate(COMPLEMENT)[::-1]


def _agreement(wanted: Any, given: Any, allowed: tuple[str, ...]) -> str:
    """The first reading under which no known allele differs."""
    stored = wanted.effect_allele.upper(), wanted.other_allele.upper()
    pair = given.effect_allele.upper(), given.other_allele.upper()
    if not any(stored) or not any(pair):
        return "matched"
    turned = _other_strand(pair[0]), _other_strand(pair[1])
    if not (all(stored) or all(pair)):
        # With one allele known on each side, a different letter is the variant's other allele.
        same = max(stored) == max(pair)
        return "matched" if same == (bool(stored[0]) == bool(pair[0])) else "swapped"
    for name, reading in zip(allowed, (pair, pair[::-1], turned, turned[::-1]), strict=False):
        if all(a == b or not a or not b for a, b in zip(stored, reading, strict=True)):
            return name
    return "mismatch"


def _settle(status: str, flipped: float, observed: float, expected: float) -> str:
    """The status of a variant whose letters cannot show which allele is counted."""
    if status not in USABLE[:2]:
        return status
    as_written = observed if status == "matched" else 1 - observed
    turned = "strand_swapped" if status == "matched" else "strand"
    # Positive if the frequency favours the letters as written; NaN compares as false.
    lean = abs(1 - as_written - expected) - abs(as_written - expected)
    if flipped <= 0.02:
        return "ambiguous" if lean < -0.4 else status
    if flipped >= 0.98:
        return "ambiguous" if lean > 0.4 else turned
    return status if lean > 0.2 else turned if lean < -0.2 else "ambiguous"
