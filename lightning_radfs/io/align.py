"""Matching a cohort to a stored list of variants, by name, position and allele."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.cohort import Cohort, variant_table
from lightning_radfs.io.files import examples

COMPLEMENT = str.maketrans("ACGT", "TGCA")
# In order of preference.
USABLE = ("matched", "swapped", "strand", "strand_swapped")
DESCRIPTIONS = {
    "swapped": "had their alleles swapped",
    "strand": "were on the other strand",
    "strand_swapped": "were on the other strand with their alleles swapped",
    "ambiguous": "could count either allele, and were left out",
    "mismatch": "had other alleles, and were left out",
    "conflict": "had another rsID or chromosome, and were left out",
    "other_build": "matched only by a position of another genome build, and were left out",
    "failed": "had failed a FILTER, and were left out",
    "absent": "were absent",
}
MIN_PEOPLE_FOR_FREQUENCY = 30
RSID = re.compile(r"(?<![^;])rs\d+", re.IGNORECASE)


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
        raise InputError(
            f"Only {found.sum():,} of the {len(target):,} variants needed can be used, and "
            f"{min_overlap:.0%} must be. {' '.join(_describe(target, status, lost=True))} Are the "
            "names, the counted alleles and the genome build the same?"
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
    Swapping the letters of an insertion gives a deletion, so that needs the same ID or frequency.
    """
    target = variant_table(wanted)
    rows, status, named = _pair(cohort.variants, target)
    source = cohort.variants.iloc[rows].reset_index(drop=True)
    status[np.isin(status, USABLE) & source["variant"].isin(list(cohort.failed))] = "failed"
    placed = named & (source["pos"] > 0).to_numpy() & (target["pos"] > 0).to_numpy()
    moved = placed & ((source["pos"] - target["pos"]).abs() > 1).to_numpy()
    if other_build := moved.sum() > placed.sum() / 2:
        by_place = (source["pos"] == target["pos"]) & (source["variant"] != target["variant"])
        status[np.isin(status, USABLE) & ~named & by_place] = "other_build"
    alleles = zip(target["effect_allele"], target["other_allele"], strict=True)
    palindromic = np.array([bool(a) and _other_strand(a.upper()) == b.upper() for a, b in alleles])
    lettered = (cohort.variants[["effect_allele", "other_allele"]] != "").any(axis=1).to_numpy()
    lettered = lettered[rows] & (target["effect_allele"] != "").to_numpy()
    usable = np.isin(status, USABLE)
    telling = status[usable & lettered & ~palindromic]
    flipped = np.isin(telling, USABLE[2:]).mean() if len(telling) else 0.0
    indel = lettered & ~named & np.array(list(map(_is_indel, target.itertuples())), bool)
    doubtful = np.flatnonzero(usable & (palindromic | indel | ~lettered))
    expected = np.broadcast_to(wanted.get("frequency", np.nan), len(target))[doubtful]
    observed = cohort.take(rows[doubtful]).frequencies() if len(doubtful) else np.empty(0)
    observed = np.where(status[doubtful] == "swapped", 1 - observed, observed)
    # Positive if the frequency favours the letters as written; NaN compares as false.
    leans = abs(1 - observed - expected) - abs(observed - expected)
    bare = ~lettered[doubtful]
    copies = len(cohort.samples) * (cohort.categories - 1)
    all_reversed = _reversed_together(observed[bare], expected[bare], copies)
    if len(cohort.samples) < MIN_PEOPLE_FOR_FREQUENCY:
        leans[:] = np.nan
    for at, lean in zip(doubtful, leans, strict=True):
        if indel[at]:
            doubted = lean < -0.4 if status[at] == "matched" else not lean > 0.2
            status[at] = "ambiguous" if doubted else status[at]
        elif all_reversed and not lettered[at]:
            status[at] = "ambiguous"
        else:
            status[at] = _settle(status[at], flipped if lettered[at] else 0.0, lean)

    found = np.isin(status, USABLE)
    notes = [f"{found.sum():,} of {len(target):,} variants were found.", *_describe(target, status)]
    if other_build:
        notes.append(
            f"{moved.sum():,} have the same ID at another position, as on another genome build."
        )
    if count := (found & palindromic & lettered).sum():
        notes.append(f"{count:,} are A/T or C/G, whose strand was inferred.")
    if count := (found & ~lettered & (target["effect_allele"] != "")).sum():
        notes.append(f"{count:,} name no allele, and were taken to count the stored one.")
    return Match(rows, status, notes)


def _describe(target: pd.DataFrame, status: np.ndarray, lost: bool = False) -> list[str]:
    return [
        f"{len(names):,} {description} ({examples(names)})."
        for what, description in DESCRIPTIONS.items()
        if len(names := target["variant"][status == what]) and not (lost and what in USABLE)
    ]


def _keys(variant: Any) -> list[object]:
    """What a variant is known by: its names, its name without an allele, and its place."""
    name, allele = variant.variant, variant.effect_allele
    keys: list[object] = [name, *name.split(";")]
    if allele and name.endswith(allele) and re.search(r"[_:]$", stem := name[: -len(allele)]):
        keys.append(stem[:-1])
    if variant.pos:
        keys.append((chromosome(str(variant.chrom)), variant.pos))
    return keys


def _pair(source: pd.DataFrame, target: pd.DataFrame) -> tuple[np.ndarray, ...]:
    """Each target variant's row in the source (or -1), its status, and whether the IDs agree."""
    columns = ["variant", "chrom", "pos", "effect_allele", "other_allele"]
    if source[columns].equals(target[columns]):
        return (
            np.arange(len(target)),
            np.full(len(target), "matched", object),
            np.ones(len(target), bool),
        )
    candidates, index = list(source.itertuples()), defaultdict(list)
    for row, candidate in enumerate(candidates):
        for key in _keys(candidate):
            index[key].append(row)
    rows, status = np.full(len(target), -1), np.full(len(target), "absent", dtype=object)
    ranks, named = [*USABLE, "conflict", "mismatch"], np.zeros(len(target), bool)
    for at, variant in enumerate(target.itertuples()):
        near = dict.fromkeys(row for key in _keys(variant) for row in index.get(key, ()))
        options = []
        for row in near:
            same = _same_id(variant, candidates[row])
            # Where a site has several alleles, the complement of one may be another.
            allowed = USABLE if len(near) == 1 and (same or not _is_indel(variant)) else USABLE[:2]
            verdict = _agreement(variant, candidates[row], allowed)
            verdict = "conflict" if same is False and verdict in USABLE else verdict
            options.append((verdict not in USABLE, not same, ranks.index(verdict), row))
        if options:
            _, unnamed, rank, rows[at] = min(options)
            status[at], named[at] = ranks[rank], not unnamed
    return rows, status, named


def _same_id(wanted: Any, given: Any) -> bool | None:
    """Whether the IDs say that two records are one variant, or None if they say nothing."""
    ids = [set(RSID.findall(variant.variant.lower())) for variant in (wanted, given)]
    if all(ids):
        chromosomes = {chromosome(str(variant.chrom)) for variant in (wanted, given)} - {""}
        return bool(ids[0] & ids[1]) and len(chromosomes) < 2
    only_a_place = re.fullmatch(r"\w+[:_]\d+", wanted.variant)
    return True if wanted.variant == given.variant and not only_a_place else None


def _is_indel(variant: Any) -> bool:
    """Whether one allele is the other with letters added, as a VCF writes an insertion."""
    short, long = sorted((variant.effect_allele, variant.other_allele), key=len)
    return 0 < len(short) < len(long) and long.startswith(short)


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


def _reversed_together(observed: np.ndarray, expected: np.ndarray, copies: int) -> bool:
    """Whether the frequencies, taken together, show that a table counts the other alleles."""
    known = ~np.isnan(observed + expected)
    observed, expected = observed[known], expected[known].clip(0.01, 0.99)
    log_ratios = copies * (1 - 2 * observed) * np.log(expected / (1 - expected))
    leans = abs(1 - observed - expected) - abs(observed - expected)
    return bool(log_ratios.sum() > 10 and leans.mean() < -0.2 and (leans < 0).mean() > 0.75)


def _settle(status: str, flipped: float, lean: float) -> str:
    """The status of a variant whose letters cannot show which allele is counted."""
    if status not in USABLE[:2]:
        return status
    turned = "strand_swapped" if status == "matched" else "strand"
    if flipped <= 0.02:
        return "ambiguous" if lean < -0.4 else status
    if flipped >= 0.98:
        return "ambiguous" if lean > 0.4 else turned
    return status if lean > 0.2 else turned if lean < -0.2 else "ambiguous"
