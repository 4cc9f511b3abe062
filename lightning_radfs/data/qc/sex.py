"""Each person's sex, where the files do not give it, from the calls on chrX and chrY."""

import numpy as np

from lightning_radfs.io.chromosomes import coded_as, x_linked
from lightning_radfs.io.cohort import Cohort

UNKNOWN, MALE, FEMALE = 0, 1, 2
MAX_VARIANTS = 2000
# Of the heterozygotes that a female would have: PLINK's F above 0.8.
MALE_HETEROZYGOSITY = 0.2


def settle_sex(cohort: Cohort, declared: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The declared sex, or else the one that the calls show; and notes."""
    x, y = np.flatnonzero(x_linked(cohort.variants)), np.flatnonzero(coded_as(cohort.variants, "Y"))
    if cohort.categories != 3 or not len(x) + len(y):
        return declared, []
    on_x = _spread(cohort, x)
    shown = _from_heterozygosity(on_x)
    if cohort.hemizygous:
        haploid, called = cohort.samples.isin(cohort.hemizygous), ~np.isnan(on_x).all(axis=0)
        # Some programs write a male's reference calls as diploid.
        shown = np.where(haploid, MALE, np.where(shown > 0, shown, FEMALE * called))
    shown = np.where(shown > 0, shown, _from_y(_spread(cohort, y)))
    sex, notes = np.where(declared > 0, declared, shown), []
    if inferred := int((sex != declared).sum()):
        notes.append(f"The sex of {inferred:,} people was inferred from chrX or chrY.")
    if differing := int(((shown > 0) & (shown != sex)).sum()):
        notes.append(
            f"The calls on chrX or chrY contradict the recorded sex of {differing:,} people, which "
            "was kept. Check them for swapped samples."
        )
    if len(x) and (unknown := int((sex == UNKNOWN).sum())):
        notes.append(f"The sex of {unknown:,} people is unknown. Give it in a column SEX.")
    return sex, notes


def _spread(cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    most = max(100, min(MAX_VARIANTS, 2**25 // len(cohort.samples)))
    return cohort.dosages(rows[:: len(rows) // most + 1])


def _from_heterozygosity(dosages: np.ndarray) -> np.ndarray:
    """Nobody is assigned unless the panel is large enough that no female looks like a male."""
    sex = np.full(dosages.shape[1], UNKNOWN)
    if not len(dosages):
        return sex
    import allel  # It takes a second to load, and only studies with chrX need it.

    pairs = np.array([[0, 0], [0, 1], [1, 1], [-1, -1]], np.int8)
    calls = allel.GenotypeArray(pairs[np.nan_to_num(np.rint(dosages), nan=3).astype(np.int8)])
    frequencies = calls.count_alleles(max_allele=1).to_frequencies(fill=0)
    expected = allel.heterozygosity_expected(frequencies, 2, fill=0) @ calls.is_called()
    ratio = calls.count_het(axis=0) / np.maximum(expected, 1e-9)
    judged = expected >= 4
    females = ratio[judged & (ratio > MALE_HETEROZYGOSITY)]
    if len(females) > 1 and females.mean() > 3 * females.std():
        sex[judged] = np.where(ratio[judged] > MALE_HETEROZYGOSITY, FEMALE, MALE)
    return sex


def _from_y(dosages: np.ndarray) -> np.ndarray:
    """Calls on chrY tell the sexes apart if people have either most of them or nearly none."""
    sex = np.full(dosages.shape[1], UNKNOWN)
    if len(dosages) >= 2:
        share = 1 - np.isnan(dosages).mean(axis=0)
        if (share < 0.1).mean() >= 0.1 and ((share < 0.1) | (share >= 0.5)).mean() >= 0.95:
            sex[share >= 0.5], sex[share < 0.1] = MALE, FEMALE
    return sex
