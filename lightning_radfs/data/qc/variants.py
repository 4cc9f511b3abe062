"""Which variants pass quality control."""

from functools import partial

import numpy as np
import pandas as pd

from lightning_radfs.data.qc import QC, Exclusion, hardy_weinberg
from lightning_radfs.data.qc.sex import FEMALE
from lightning_radfs.data.qc.tally import People, Tally
from lightning_radfs.errors import InputError
from lightning_radfs.io.chromosomes import coded_as, x_linked
from lightning_radfs.io.cohort import Cohort

MAX_MALE_HETEROZYGOTES = 0.1
LOW_FREQUENCY, LOW_COUNT = "low minor allele frequency", "low minor allele count"


def check_variants(
    cohort: Cohort, counts: Tally, kept: np.ndarray, people: People, qc: QC
) -> tuple[np.ndarray, list[Exclusion], list[str]]:
    """Which variants pass, the first reason for which each of the others fails, and notes."""
    top, variants = cohort.categories - 1, cohort.variants
    rate = counts.called / np.maximum(counts.possible, 1)
    copies = np.minimum(counts.copies, counts.chromosomes - counts.copies)
    maf, copies = copies / np.maximum(counts.chromosomes, 1), np.round(copies, 2)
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

    if qc.drop_filtered and cohort.failed:
        keep = ~variants["variant"].isin(list(cohort.failed)).to_numpy()
        exclusions += [("variant", n, "failed FILTER", cohort.failed[n]) for n in names[~keep]]
    drop(rate < qc.min_variant_call_rate, "low call rate", rate, qc.min_variant_call_rate)
    drop(counts.variance < 1e-6, "no variation", maf, 0)
    drop(r2 < qc.min_r2, "low imputation R2", r2, qc.min_r2)
    drop(maf < qc.min_maf, LOW_FREQUENCY, maf, qc.min_maf)
    drop(copies < qc.min_mac, LOW_COUNT, copies, qc.min_mac)
    on_x = x_linked(variants)
    if on_x.any():
        males = counts.males.sum(axis=1)
        homozygous = 1 - counts.males[:, 1] / np.maximum(males, 1)
        faulty = (homozygous < 1 - MAX_MALE_HETEROZYGOTES) & (counts.males[:, 1] >= 5)
        # Where most variants are so, males are coded 0/1 or the chromosome is not a human X.
        if faulty[on_x].mean() < 0.25:
            drop(faulty, "too few homozygous males on chrX", homozygous, 1 - MAX_MALE_HETEROZYGOTES)
    if top == 2 and qc.min_hwe_p > 0:
        p, controls = np.ones(len(keep)), kept & people.controls
        # Rounding uncertain dosages would itself break the equilibrium.
        for name, tested, who in (
            ("", _autosomal(cohort), controls),
            (" on chrX", on_x, controls & (people.sex == FEMALE)),
        ):
            rows = np.flatnonzero(keep & counts.confident & tested)
            failed = hardy_weinberg.failures(
                counts.controls[rows],
                counts.everyone[rows],
                qc.min_hwe_p,
                partial(_adjusted, cohort, rows, who, people.design)
                if people.design.size
                else None,
            )
            if failed is None:
                notes.append(
                    f"Over a quarter of the variants{name} depart from Hardy-Weinberg equilibrium, "
                    "as in inbred or mixed populations, so none was dropped for it."
                )
            for at, value in (failed or {}).items():
                p[rows[at]] = value
        drop(p < qc.min_hwe_p, "Hardy-Weinberg in controls", p, qc.min_hwe_p)
    if not keep.any():
        reasons = pd.Series([exclusion[2] for exclusion in exclusions]).value_counts()
        listed = ", ".join(f"{count:,} for {reason}" for reason, count in reasons.items())
        raise InputError(f"No variant passes quality control ({listed}). See --data.qc.")
    return keep, exclusions, notes


def _autosomal(cohort: Cohort) -> np.ndarray:
    sexed = coded_as(cohort.variants, "X", "Y", "MT", "Z", "W")
    return ~sexed & ~cohort.variants["variant"].isin(cohort.haploid).to_numpy()


def _adjusted(
    cohort: Cohort, rows: np.ndarray, who: np.ndarray, design: pd.DataFrame, chosen: np.ndarray
) -> np.ndarray:
    part = cohort.take(rows[chosen], who)
    return hardy_weinberg.adjusted_departure(part, design.loc[part.samples].to_numpy(float))
