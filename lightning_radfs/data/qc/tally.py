"""Counts of calls and genotypes, in passes over the compact codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lightning_radfs.data.qc.sex import FEMALE, MALE, UNKNOWN
from lightning_radfs.io.chromosomes import coded_as, x_linked
from lightning_radfs.io.cohort import Cohort


@dataclass(frozen=True)
class People:
    """What quality control knows of everyone in a cohort.

    Attributes:
        controls: Who is free of every endpoint.
        sex: 1 male, 2 female, 0 unknown.
        design: The coded covariates, indexed by ID. People who lack one need no row.
    """

    controls: np.ndarray
    sex: np.ndarray
    design: pd.DataFrame


@dataclass(frozen=True)
class Tally:
    """A summary of each variant.

    Attributes:
        possible: The people who could have a call: on chrY, the males.
        called: Those who have one. `mean` and `variance` are of their dosages.
        chromosomes: The copies of the chromosome among them.
        copies: Those that carry the effect allele.
        everyone: Counts `[variants, 3]` of confident genotypes. `controls` has those of controls.
            On chrX, both are of females.
        males: The same counts for males on chrX, and zeros elsewhere.
        confident: Whether nearly all the calls are close to a whole genotype.
    """

    possible: np.ndarray
    called: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    chromosomes: np.ndarray
    copies: np.ndarray
    everyone: np.ndarray
    controls: np.ndarray
    males: np.ndarray
    confident: np.ndarray


def person_call_rates(cohort: Cohort) -> np.ndarray:
    """Each person's share of calls, among the variants that were called in most people.

    Females have no chrY, so it does not count.
    """
    on_y = coded_as(cohort.variants, "Y")
    missing, counted = np.zeros(len(cohort.samples)), 0
    for rows in cohort.blocks():
        codes = cohort.codes[rows][~on_y[rows]] if on_y[rows].any() else cohort.codes[rows]
        if codes.max(initial=0) == cohort.missing:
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


def tally(cohort: Cohort, kept: np.ndarray, people: People) -> Tally:
    """Summarise each variant over the `kept` people, allowing for the sex chromosomes."""
    counts = _tally(cohort, kept, people.controls)
    if cohort.categories != 3:
        return counts
    if len(rows := np.flatnonzero(coded_as(cohort.variants, "Y"))):
        part = cohort.take(rows)
        # Someone of unknown sex counts if they have any call there.
        unknown = (people.sex == UNKNOWN) & (part.codes != part.missing).any(axis=0)
        carriers = _tally(part, kept & ((people.sex == MALE) | unknown), people.controls)
        for name, values in vars(carriers).items():
            getattr(counts, name)[rows] = (
                values / 2 if name in ("chromosomes", "copies") else values
            )
    if len(rows := np.flatnonzero(x_linked(cohort.variants))):
        part = cohort.take(rows)
        females, males = (
            _tally(part, kept & (people.sex == sex), people.controls) for sex in (FEMALE, MALE)
        )
        counts.everyone[rows], counts.controls[rows] = females.everyone, females.controls
        counts.males[rows] = males.everyone
        counts.chromosomes[rows] -= males.chromosomes / 2
        counts.copies[rows] -= males.copies / 2
    return counts


def _tally(cohort: Cohort, people: np.ndarray, controls: np.ndarray) -> Tally:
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
    return Tally(
        possible=np.full(len(mean), people.sum()),
        called=sums[0],
        mean=mean,
        variance=square - mean**2,
        chromosomes=sums[0] * (cohort.categories - 1),
        copies=sums[1],
        everyone=counts[0],
        controls=counts[1],
        males=np.zeros_like(counts[0]),
        confident=counts[0].sum(axis=1) >= 0.95 * sums[0],
    )
