"""Saved scores applied to people whom they have not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lightning_radfs.data.covariates import level_words, numbers_of
from lightning_radfs.data.reading import TableReading
from lightning_radfs.data.values import cleaned
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import Alignment, align
from lightning_radfs.io.files import find_column
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.people import read_people
from lightning_radfs.results.risk import Score
from lightning_radfs.risk.units import check_units

MIN_CALLED = 0.5


def apply_scores(
    scores: Sequence[Score],
    genotypes: Any,
    covariates: Any = None,
    reading: TableReading | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """Score a cohort, matching its alleles to the scores'. Returns a table and notes.

    The table has a row for each endpoint and person. `genetic_score` is the genetic part of the
    log odds, `risk` the probability of being a case, and `called` the share of the score's
    variants that the person has. Under one half, the first two are empty.
    """
    reading = reading or TableReading()
    alignment = _read(scores, genotypes, reading.source("matrix", main=covariates is None))
    cohort, notes = alignment.cohort, [*alignment.cohort.notes, *alignment.notes]
    sheet = None
    if covariates is not None:
        source = reading.source(columns=[n for s in scores for n in (*s.levels, *s.covariates)])
        sheet = read_people(covariates, cohort.samples, source, reading.max_lost)
        sheet = sheet.reindex(cohort.samples)
        notes += source.describe("The phenotypes")
    parts = []
    for score in scores:
        rows = pd.Index(cohort.variants.variant).get_indexer(score.variants.variant)
        dosages = cohort.dosages(rows).T.astype(float)
        called = 1 - np.isnan(dosages).mean(axis=1)
        genetic = np.where(called >= MIN_CALLED, score.model.genetic(dosages), np.nan)
        if few := int(np.isnan(genetic).sum()):
            notes.append(f"{score.endpoint}: {few:,} people have too few calls to be scored.")
        design = np.full((len(dosages), len(score.covariates)), np.nan)
        if score.covariates and sheet is None:
            notes.append(f"{score.endpoint}: a risk needs the covariates; give --phenotypes.")
        elif score.covariates:
            design = np.column_stack(
                [_covariate(sheet, name, score, reading) for name in score.covariates]
            )
            if lacking := int(np.isnan(design).any(axis=1).sum()):
                notes.append(
                    f"{score.endpoint}: {lacking:,} people have no risk, because a covariate is "
                    "missing or has a level that the training cohort lacked."
                )
        check_units(score, design)
        log_odds = score.model.intercept + design @ score.model.covariate_weights + genetic
        with np.errstate(invalid="ignore"):
            columns = {"genetic_score": genetic, "risk": expit(log_odds), "called": called}
        parts.append(pd.DataFrame({"sample": cohort.samples, "endpoint": score.endpoint} | columns))
    return pd.concat(parts, ignore_index=True), notes


def _covariate(sheet: pd.DataFrame, column: str, score: Score, reading: TableReading) -> np.ndarray:
    """A column coded as in training. A level unseen there is NaN, never the reference level."""

    def values(name: str) -> pd.Series:
        return cleaned(sheet[find_column(name, sheet.columns)], reading, [], graded=False)

    for name, levels in score.levels.items():
        if column in (f"{name}={level}" for level in levels):
            words, known = level_words(values(name)), level_words(pd.Series(levels, dtype=object))
            level = known[levels.index(column[len(name) + 1 :])]
            return np.where(np.isin(words, known), words == level, np.nan)
    return numbers_of(values(column))


def _read(scores: Sequence[Score], genotypes: Any, source: Source) -> Alignment:
    """Read only the scores' variants, by any of their names, and count their effect alleles."""
    categories = scores[0].model.frequencies.shape[1]
    copies = np.linspace(0, 1, categories)
    tables = [s.variants.assign(frequency=s.model.frequencies @ copies) for s in scores]
    wanted = pd.concat(tables).drop_duplicates("variant").reset_index(drop=True)
    cohort = read_genotypes(genotypes, wanted, categories=categories, reading=source)
    if cohort.categories != categories:
        raise InputError(
            f"The score was trained on values from 0 to {categories - 1}, but these genotypes run "
            f"from 0 to {cohort.categories - 1}. Give them in the coding of the training cohort."
        )
    return align(cohort, wanted)
