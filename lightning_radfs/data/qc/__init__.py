"""Quality control of people and variants, in passes over the compact codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lightning_radfs.data.qc import hardy_weinberg
from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import chromosome
from lightning_radfs.io.cohort import Cohort

# The kind ("person" or "variant"), ID, reason and detail.
Exclusion = tuple[str, str, str, str]


@dataclass(frozen=True)
class QC:
    """What to drop before the analysis.

    Args:
        enabled: False keeps every variant, and every person with the phenotypes needed.
        min_person_call_rate: Drop people with a smaller share of calls.
        min_variant_call_rate: Drop variants with a smaller share of calls.
        min_maf: Drop variants with a lower minor allele frequency.
        min_mac: Drop variants with fewer copies of the minor allele.
        min_hwe_p: Drop diploid variants below this exact Hardy-Weinberg p-value in controls.
        min_r2: Drop variants with a lower imputation R².
        drop_duplicates: Keep one copy of a person who was genotyped twice.
        min_cases: Refuse an endpoint with fewer cases or non-cases.
        min_shared_controls: Refuse a study with fewer people free of every endpoint.
    """

    enabled: bool = True
    min_person_call_rate: float = 0.7
    min_variant_call_rate: float = 0.8
    min_maf: float = 0.0
    min_mac: float = 3.0
    min_hwe_p: float = 1e-10
    min_r2: float = 0.3
    drop_duplicates: bool = True
    min_cases: int = 5
    min_shared_controls: int = 10

    def __post_init__(self) -> None:
        shares = ("min_person_call_rate", "min_variant_call_rate", "min_maf", "min_hwe_p", "min_r2")
        for name in shares:
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {getattr(self, name)}.")


@dataclass(frozen=True)
class Tally:
    """For each variant: people called, the mean and variance of their dosages, and the counts
    `[variants, 3]` of confident diploid genotypes in everyone and in controls."""

    called: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    everyone: np.ndarray
    controls: np.ndarray


def person_call_rates(cohort: Cohort) -> np.ndarray:
    """Each person's share of calls, among the variants that were called in most people."""
    missing, counted = np.zeros(len(cohort.samples)), 0
    for rows in cohort.blocks():
        codes = cohort.codes[rows]
        if codes.max() == cohort.missing:
            absent = codes == cohort.missing
            codes = absent[_count(_bits(absent)) <= len(missing) / 2]
            missing += codes.view(np.uint8).sum(
                axis=0, dtype=np.uint16 if len(codes) < 2**16 else int
            )
        counted += len(codes)
    return 1 - missing / max(counted, 1)


def _bits(flags: np.ndarray) -> np.ndarray:
    """Flags as 64 to a word, where counting is many times faster than summing."""
    packed = np.packbits(flags, axis=-1)
    words = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8) * 8), np.uint8)
    words[..., : packed.shape[-1]] = packed
    return words.view(np.uint64)


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int32)


def tally(cohort: Cohort, people: np.ndarray, controls: np.ndarray) -> Tally:
    """Summarise each variant over some people. Both masks cover the whole cohort."""
    masks = _bits(np.array([people, people & controls]))[:, None]
    counts = np.zeros((2, len(cohort.codes), 3), np.int32)
    sums = np.zeros((3, len(cohort.codes)))
    whole, slack = cohort.scale == 1 and cohort.categories <= 3, cohort.scale // 10
    weights = people.astype(np.float32)
    for rows in cohort.blocks():
        codes = cohort.codes[rows]
        for level in range(min(cohort.categories, 3)):
            low, high = max(level * cohort.scale - slack, 0), level * cohort.scale + slack
            near = (codes >= low) & (codes <= high) if slack else codes == level
            counts[:, rows, level] = _count(_bits(near) & masks)
        if not whole:
            called = codes != cohort.missing
            values = (codes * called).astype(np.float32) / cohort.scale
            sums[:, rows] = _count(_bits(called) & masks[0]), values @ weights, values**2 @ weights
    if whole:
        sums = np.array([[1, 1, 1], [0, 1, 2], [0, 1, 4.0]]) @ counts[0].T
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    return Tally(sums[0], mean, square - mean**2, counts[0], counts[1])


def check_variants(
    cohort: Cohort, counts: Tally, people: int, qc: QC
) -> tuple[np.ndarray, list[Exclusion], list[str]]:
    """Which variants pass, the first reason for which each of the others fails, and notes."""
    top, variants = cohort.categories - 1, cohort.variants
    rate = counts.called / people
    maf = np.minimum(counts.mean, top - counts.mean) / top
    copies = np.round(maf * top * counts.called, 2)
    r2 = variants["r2"].to_numpy(float)
    if cohort.scale > 1 and top == 2:
        # Formats that store no R² get MaCH's estimate, so that all formats lose the same variants.
        estimate = counts.variance / np.maximum(2 * maf * (1 - maf), 1e-9)
        r2 = np.where(np.isnan(r2) & (variants["pos"] > 0), estimate, r2)
    keep, exclusions, notes = np.ones(len(variants), dtype=bool), [], []
    names = variants["variant"].to_numpy()

    def drop(failing: np.ndarray, reason: str, values: np.ndarray, limit: float) -> None:
        for row in np.flatnonzero(failing & keep):
            detail = f"{values[row]:.3g} < {limit:g}" if limit else "the same call in everyone"
            exclusions.append(("variant", names[row], reason, detail))
        keep[failing] = False

    drop(rate < qc.min_variant_call_rate, "low call rate", rate, qc.min_variant_call_rate)
    drop(counts.variance < 1e-6, "no variation", maf, 0)
    drop(r2 < qc.min_r2, "low imputation R2", r2, qc.min_r2)
    drop(maf < qc.min_maf, "low minor allele frequency", maf, qc.min_maf)
    drop(copies < qc.min_mac, "low minor allele count", copies, qc.min_mac)
    if top == 2 and qc.min_hwe_p > 0:
        # Rounding uncertain dosages would itself break the equilibrium.
        confident = counts.everyone.sum(axis=1) >= 0.95 * counts.called
        rows = np.flatnonzero(keep & confident & _diploid(cohort))
        failed = hardy_weinberg.failures(counts.controls[rows], counts.everyone[rows], qc.min_hwe_p)
        if failed is None:
            notes.append(
                "Over a quarter of the variants depart from Hardy-Weinberg equilibrium, as in "
                "inbred or mixed populations, so none was dropped for it."
            )
        p = np.ones(len(keep))
        for at, value in (failed or {}).items():
            p[rows[at]] = value
        drop(p < qc.min_hwe_p, "Hardy-Weinberg in controls", p, qc.min_hwe_p)
    if not keep.any():
        reasons = pd.Series([exclusion[2] for exclusion in exclusions]).value_counts()
        listed = ", ".join(f"{count:,} for {reason}" for reason, count in reasons.items())
        raise InputError(f"No variant passes quality control ({listed}). See --data.qc.")
    return keep, exclusions, notes


def _diploid(cohort: Cohort) -> np.ndarray:
    codes, names = pd.factorize(cohort.variants["chrom"])
    sexed = np.array([chromosome(str(name)) in ("X", "Y", "MT", "Z", "W") for name in names])
    return ~sexed[codes] & ~cohort.variants["variant"].isin(cohort.haploid).to_numpy()
