"""Quality control of a study, from start to finish."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lightning_radfs.data.qc import QC
from lightning_radfs.data.qc.duplicates import find_duplicates, informative
from lightning_radfs.data.qc.roster import Roster
from lightning_radfs.data.qc.tally import People, person_call_rates, tally
from lightning_radfs.data.qc.variants import LOW_COUNT, LOW_FREQUENCY, check_variants
from lightning_radfs.io.chromosomes import coded_as
from lightning_radfs.io.cohort import Cohort


def control_quality(
    cohort: Cohort, roster: Roster, endpoints: pd.DataFrame, people: People, qc: QC
) -> np.ndarray:
    """Strike people off the roster, and return which variants pass among those who remain."""
    rates = person_call_rates(cohort)
    low = np.flatnonzero(rates < qc.min_person_call_rate)
    roster.drop(
        {at: f"{rates[at]:.3g} < {qc.min_person_call_rate:g}" for at in low}, "low call rate"
    )
    counts = tally(cohort, roster.kept, people)
    variants, exclusions, notes = check_variants(cohort, counts, roster.kept, people, qc)
    rows = np.flatnonzero(variants & ~coded_as(cohort.variants, "Y", "MT"))
    if qc.drop_duplicates and len(rows):
        rows = rows[informative(counts.mean[rows] / (cohort.categories - 1))]
        kept = np.flatnonzero(roster.kept)
        if copies := find_duplicates(cohort.dosages(rows)[:, kept]):
            _drop_copies({kept[a]: kept[b] for a, b in copies.items()}, roster, endpoints)
            counts = tally(cohort, roster.kept, people)
            variants, exclusions, notes = check_variants(cohort, counts, roster.kept, people, qc)
    roster.exclusions += exclusions
    roster.notes += notes
    return variants


def dropped_for_rarity(cohort: Cohort, passed: np.ndarray, roster: Roster) -> Cohort | None:
    """The variants that are too rare to test alone. `order` places each among those that passed."""
    names = [name for _, name, why, _ in roster.exclusions if why in (LOW_COUNT, LOW_FREQUENCY)]
    if not names:
        return None
    rows = cohort.variants["variant"].isin(names).to_numpy()
    rare = cohort.take(rows, roster.kept)
    return replace(rare, variants=rare.variants.assign(order=passed.cumsum()[rows] - 0.5))


def _drop_copies(copies: dict[int, int], roster: Roster, endpoints: pd.DataFrame) -> None:
    """Keep one copy of a person, or none if they differ in an endpoint: one label is then wrong."""
    ids = roster.samples
    for best in dict.fromkeys(copies.values()):
        others = [copy for copy, kept in copies.items() if kept == best]
        details = dict.fromkeys(others, f"same genotypes as {ids[best]}")
        differing = endpoints.columns[endpoints.iloc[[best, *others]].nunique() > 1]
        if len(differing):
            details[best] = f"same genotypes as {ids[others[0]]}"
            details = {at: f"{text}; they differ in {differing[0]}" for at, text in details.items()}
        roster.drop(
            details, "duplicate with a conflicting status" if len(differing) else "duplicate"
        )
