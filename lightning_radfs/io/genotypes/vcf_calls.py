"""The DS, GP and GT fields of VCF records to dosages, on one scale for a file."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import spelling
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.genotypes.records import NO_ALLELE, count_alleles, expected_dosages

# bcftools blanks the GT of a rejected call and leaves its other fields.
MASKING = re.compile(
    r"^##bcftools_\w*Command=(filter .*(-S|--set-GTs)[ =]?\.|.*setGT.*(-n|--new-gt)[ =]?\.)", re.M
)


class Calls:
    """Reads the records of one file in turn.

    Programs write the DS of a haploid call from 0 to 1, or from 0 to 2. Such dosages are taken as
    written, and `finish` doubles them unless some record showed the second scale.
    """

    def __init__(self, header: str, people: int, categories: int) -> None:
        self.people, self.top = people, categories - 1
        self.masked = bool(MASKING.search(header))
        self.may_pool = "##FORMAT=<ID=DS,Number=A" not in header
        self.split = "##bcftools_normCommand" in header
        self.fields: Counter[str] = Counter()
        self.without_gt, self.pooled = False, 0
        # Of calls known to be haploid, and of calls whose GT is a lone ".".
        self.up_to_two = [False, False]
        self.single: list[tuple[slice, np.ndarray]] = []

    def read(self, record: Any, rows: slice, shared_site: bool) -> tuple[Any, np.ndarray | None]:
        """`[alternates, people]` for these rows of the cohort, and whose calls are haploid."""
        fields, alternates = record.FORMAT, rows.stop - rows.start
        calls = record.genotype.array() if "GT" in fields else None
        lowest = 0 if calls is None else calls.min()
        haploid = _haploid(record, calls, lowest, alternates)
        best, used = None, ""
        if "DS" in fields and (best := _field(record, "DS")) is not None:
            best = best.T
            # One dosage for several alleles pools them, also after the site has been split.
            if len(best) != alternates or self._pools(best, calls, shared_site):
                best = None
            else:
                used = "DS"
                if haploid is not None or lowest == NO_ALLELE or spelling(record.CHROM) == "X":
                    self._note_scale(record, best, calls, haploid, rows)
        gaps = best is None or np.isnan(best).any()
        if gaps and "GP" in fields and (values := _field(record, "GP")) is not None:
            expected = _from_probabilities(values, calls, alternates)
            best = expected if best is None else np.where(np.isnan(best), expected, best)
            used, gaps = used or "GP", np.isnan(best).any()
        if best is None and calls is None:
            best = np.full((alternates, self.people), np.nan)
        elif best is None:
            best, used = _count(record, calls, alternates, self.top, lowest), "GT"
        elif calls is not None and (gaps or (lowest < 0 and (self.masked or not self.without_gt))):
            best = self._with_calls(record, best, calls, lowest)
        self.fields[used] += 1
        return best, haploid

    def skim(self, record: Any) -> None:
        """Learn the scale from a record that is not wanted, so that a subset reads as the whole."""
        if not self.up_to_two[0] and "DS" in record.FORMAT:
            calls = record.genotype.array() if "GT" in record.FORMAT else None
            values, alternates = _field(record, "DS"), len(record.ALT) or 1
            if values is not None:
                haploid = _haploid(record, calls, NO_ALLELE, alternates)
                self._note_scale(record, values.T, calls, haploid, None)

    def finish(self, cohort: Cohort, name: str) -> Cohort:
        """Put haploid dosages on the scale of homozygotes, and say what was read."""
        doubled = 0 if self.up_to_two[0] else 1 if self.up_to_two[1] else 2
        for rows, packed in self.single if doubled else []:
            who = np.unpackbits(packed, axis=1, count=self.people)[:doubled].any(axis=0)
            codes = cohort.codes[rows]
            who = who & (codes != cohort.missing)
            codes[who] = np.minimum(codes[who], cohort.scale) * self.top
        used = ", ".join(f"{field} for {count:,}" for field, count in self.fields.items() if field)
        notes = [f"read {used} records"] * bool(used)
        if self.single:
            notes.append(f"the DS of haploid calls runs from 0 to {1 if doubled else 2}")
        if self.without_gt:
            done = "are missing, as bcftools masked them" if self.masked else "keep that dosage"
            notes.append(f"calls with a missing GT but a DS or GP {done}")
        if self.pooled:
            notes.append(f"DS disagrees with GT in {self.pooled:,} split records, and was not used")
        return replace(cohort, notes=tuple(f"{name}: {note}." for note in notes))

    def _pools(self, dosages: np.ndarray, calls: Any, shared_site: bool) -> bool:
        """Whether a DS counts a whole copy more than the likeliest genotype has."""
        if not (self.may_pool and (shared_site or self.split)) or calls is None:
            return False
        called = (calls[:, :-1] >= 0).all(axis=1) & (calls.shape[1] == 3)
        excess = dosages[0, called] - (calls[called, :-1] > 0).sum(axis=1)
        pooled = bool((excess > 0.9995).any())
        self.pooled += pooled
        return pooled

    def _note_scale(
        self, record: Any, dosages: np.ndarray, calls: Any, haploid: Any, rows: slice | None
    ) -> None:
        who = np.zeros((2, self.people), bool)
        if haploid is not None:
            who[0] = haploid
        if calls is not None and spelling(record.CHROM) in ("X", "Y", "MT"):
            # PLINK 2 writes an uncertain haploid call as "." and a diploid one as "./.".
            who[1] = (calls[:, 0] == -1) & _one_allele(calls)
        total = dosages.sum(axis=0)
        who &= ~np.isnan(total)
        # On the scale of 0 to 1, a call of the reference allele has a dosage of 0.5 at most.
        limit = 1.01 if calls is None else np.where(calls[:, 0] == 0, 0.67, 1.01)
        for kind, past in enumerate((who & (total > limit)).any(axis=1)):
            self.up_to_two[kind] |= bool(past)
        if rows is not None and who.any():
            self.single.append((rows, np.packbits(who, axis=1)))

    def _with_calls(self, record: Any, best: np.ndarray, calls: Any, lowest: int) -> np.ndarray:
        """Fill the gaps among dosages from GT, and blank the calls that were masked."""
        gaps = np.isnan(best)
        people = gaps.any(axis=0).nonzero()[0]
        if len(people) and calls[people, 0].max() >= 0:
            counted = _count(record, calls[people], len(best), self.top, lowest)
            best[:, people] = np.where(gaps[:, people], counted, best[:, people])
        if self.masked or not self.without_gt:
            blank = (calls[:, 0] == -1) & ~gaps[0]
            self.without_gt |= bool(blank.any())
            best[:, blank & self.masked] = np.nan
        return best


def _one_allele(calls: np.ndarray) -> np.ndarray:
    return (calls[:, 1] == NO_ALLELE) | (calls.shape[1] == 2)


def _haploid(record: Any, calls: Any, lowest: int, alternates: int) -> np.ndarray | None:
    """Whose calls are haploid, by GT or else by the length of GP. None if nobody's is."""
    if calls is not None:
        if calls.shape[1] != 2 and lowest != NO_ALLELE:
            return None
        haploid = (calls[:, 0] >= 0) & _one_allele(calls)
    elif "GP" in record.FORMAT and (values := _field(record, "GP")) is not None:
        haploid = (~np.isnan(values)).sum(axis=1) == alternates + 1
    else:
        return None
    return haploid if haploid.any() else None


def _field(record: Any, name: str) -> Any:
    """`[people, values]` as floats, NaN where missing."""
    values = record.format(name)
    if values is None or values.dtype.kind == "f":
        return values
    if values.dtype.kind != "i":
        raise InputError(f"The VCF header must declare {name} with Type=Float.")
    return np.where(values < -(2**30), np.nan, values)


def _from_probabilities(values: np.ndarray, calls: Any, alternates: int) -> np.ndarray:
    phred = (values > 1.01).any()  # VCF 4.2 and before define GP on the phred scale.
    dosages = expected_dosages(10 ** (-values / 10) if phred else values, alternates + 1)
    if phred or (calls is not None and calls[:, 0].min() < 0):
        # A no-call has all zeros, or with a missing GT the same value for every genotype.
        high, low = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
        uncalled = high == 0 if calls is None else (high == 0) | (calls[:, 0] < 0)
        dosages[:, uncalled & (high - low < 0.011)] = np.nan
    return dosages


def _count(record: Any, calls: Any, alternates: int, top: int, lowest: int) -> np.ndarray:
    # The last column is the phase, 0 or 1.
    if calls.max() > alternates:
        raise InputError(f"A call at {record.CHROM}:{record.POS} names an allele that ALT lacks.")
    if lowest == NO_ALLELE or (alternates, top, calls.shape[1]) != (1, 2, 3):
        return count_alleles(calls.T[:-1].copy(), alternates, top)
    first, second = calls[:, 0], calls[:, 1]
    dosages = (first + second).astype(np.float32)
    if lowest < 0:
        dosages[(first | second) < 0] = np.nan
    return dosages[None]
