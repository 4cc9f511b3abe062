"""Dosages to the compact codes of a cohort, and the limits on its size."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError

MAX_PEOPLE = 500_000
MAX_VARIANTS = 5_000_000
MAX_CALLS = 4_000_000_000
MAX_CATEGORIES = 100

# Probabilities printed to two decimals can add up to a dosage slightly past the end of the range.
ROUNDING = 0.021


def check_size(variants: int, people: int) -> None:
    """Refuse a cohort that is past the limits."""
    if people > MAX_PEOPLE or variants > MAX_VARIANTS or variants * people > MAX_CALLS:
        raise InputError(
            f"{people:,} people by {variants:,} variants is past the limit ({MAX_PEOPLE:,} people, "
            f"{MAX_VARIANTS:,} variants, {MAX_CALLS:,} calls). Choose variants with "
            "--data.reading.variants or --data.reading.region."
        )


def block_rows(people: int) -> int:
    """How many variants to handle at a time."""
    return max(1, 2**18 // max(people, 1))


def dosage_scale(categories: int) -> int:
    """The uint16 code of a dosage of 1. Four decimals of a diploid dosage are kept exactly."""
    return min(20_000, 60_000 // (categories - 1))


def encode(
    dosages: np.ndarray, categories: int, names: Sequence[str] | np.ndarray, samples: pd.Index
) -> np.ndarray:
    """Codes for `[variants, people]`: uint8 if every call is whole, else uint16 fixed point."""
    top = categories - 1
    low, high = (extreme.reduce(dosages, axis=None, initial=0) for extreme in (np.fmin, np.fmax))
    if low < -ROUNDING or high > top + ROUNDING:
        row, person = np.argwhere((dosages < -ROUNDING) | (dosages > top + ROUNDING))[0]
        raise InputError(
            f"The dosage of {names[row]} for {samples[person]} is {dosages[row, person]:g}, "
            f"outside 0-{top}. Leave a missing call empty; for more genotype classes, set "
            "--data.reading.categories."
        )
    if dosages.dtype.kind != "f":
        return dosages.astype(np.uint8, order="C")
    if low < 0 or high > top:
        dosages = dosages.clip(0, top)
    return fixed_point(dosages, categories)


def fixed_point(dosages: np.ndarray, categories: int) -> np.ndarray:
    """The codes of dosages that are known to be in range. Negative ones and NaN are missing."""
    # fmax turns NaN into -1, which wraps round to the missing code. It is slow with a scalar.
    missing = np.full(dosages.shape[1], -1, np.float32)
    # The first row usually shows that the calls are not whole.
    if not (dosages[:1] > np.floor(dosages[:1])).any():
        filled = np.fmax(dosages, missing)
        whole = filled.astype(np.int8, order="C")
        if (whole == filled).all():
            return whole.view(np.uint8)
    scaled = np.multiply(dosages, dosage_scale(categories), dtype=np.float32)
    np.fmax(scaled, missing, out=scaled)
    scaled += 1.5 * 2**23  # A float32 this large holds the rounded number in its low bits.
    return scaled.view(np.int32).astype(np.uint16, order="C")


def stack(
    blocks: Iterable[np.ndarray], shape: tuple[int, int], categories: int
) -> tuple[np.ndarray, int]:
    """One array of codes `[variants, people]`, and its scale, from consecutive blocks."""
    codes, scale, end = np.empty(shape, np.uint8), dosage_scale(categories), 0
    step = block_rows(shape[1])

    def put(source: np.ndarray, target: np.ndarray) -> None:
        for at in range(0, len(source), step):
            block = source[at : at + step]
            if block.dtype != target.dtype:
                block = np.where(block == 255, np.uint16(65535), block * np.uint16(scale))
            target[at : at + len(block)] = block

    for block in blocks:
        if block.itemsize > codes.itemsize:
            whole, codes = codes, np.empty(shape, np.uint16)
            put(whole[:end], codes)
            del whole
        put(block, codes[end:])
        end += len(block)
    return codes, 1 if codes.dtype == np.uint8 else scale


def drained(blocks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Empty a list from its start, so that `stack` does not hold the codes twice."""
    blocks.reverse()
    while blocks:
        yield blocks.pop()
