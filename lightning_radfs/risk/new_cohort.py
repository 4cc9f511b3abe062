"""Saved scores applied to people whom they have not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.data.covariates import CODE_NAME, level_words, numbers_of
from lightning_radfs.data.reading import TableReading
from lightning_radfs.data.values import cell_values, cleaned, grades_of
from lightning_radfs.data.visits import cells_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.align import Alignment, align
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables.columns import parse_term
from lightning_radfs.io.tables.options import Source
from lightning_radfs.io.tables.people import read_people
from lightning_radfs.results.risk import Score
from lightning_radfs.results.risk_model import OUTPUTS
from lightning_radfs.risk.haplotypes import dosages_of, needed_variants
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
    variants that the person has. Under one half, the first two are empty. A measurement has
    a `predicted` value in place of a risk.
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
        dosages = dosages_of(cohort, score.variants.variant, score.haplotypes)
        called = 1 - np.isnan(dosages).mean(axis=1)
        genetic = np.where(called >= MIN_CALLED, score.model.genetic(dosages), np.nan)
        if few := int(np.isnan(genetic).sum()):
            notes.append(f"{score.endpoint}: {few:,} people have too few calls to be scored.")
        design = np.full((len(dosages), len(score.covariates)), np.nan)
        if score.covariates and sheet is None:
            notes.append(f"{score.endpoint}: a risk needs the covariates; give --phenotypes.")
        elif score.covariates:
            design = _design(sheet, score, reading, notes)
            if lacking := int(np.isnan(design).any(axis=1).sum()):
                notes.append(
                    f"{score.endpoint}: {lacking:,} people lack a covariate, and so a risk."
                )
        check_units(score, design)
        total = score.model.intercept + design @ score.model.covariate_weights + genetic
        output, link = OUTPUTS[score.kind]
        if score.meaning and output == "risk":
            notes.append(f"{score.endpoint}: the risk is that of {score.meaning}.")
        with np.errstate(invalid="ignore"):
            columns = {"genetic_score": genetic, "risk": np.nan, "called": called}
            columns[output] = link(total)
        parts.append(pd.DataFrame({"sample": cohort.samples, "endpoint": score.endpoint} | columns))
    return pd.concat(parts, ignore_index=True), notes


def _design(
    sheet: pd.DataFrame, score: Score, reading: TableReading, notes: list[str]
) -> np.ndarray:
    """The covariates, coded as in training."""

    def values(name: str) -> pd.Series:
        term = parse_term(name, list(sheet.columns))
        if term.summary:
            return cells_of(term, sheet, reading, [])
        return cleaned(sheet[term.name], reading, [], graded=False)

    columns: dict[str, np.ndarray] = {}
    for name, levels in score.levels.items():
        if any(f"{name}={level}" in score.covariates for level in levels):
            shares, unseen = _level_shares(values(name), levels)
            columns |= {
                f"{name}={level}": share for level, share in zip(levels, shares, strict=True)
            }
            notes += [f"{score.endpoint}: {unseen}"] * bool(unseen)
    return np.column_stack(
        [columns[name] if name in columns else _numbers(values(name)) for name in score.covariates]
    )


def _numbers(column: pd.Series) -> np.ndarray:
    try:
        return grades_of(column, "")
    except InputError:
        return numbers_of(column)


def _level_shares(column: pd.Series, levels: list[str]) -> tuple[np.ndarray, str]:
    """`[levels, people]`, and a note on values that training never saw.

    A new dose lies between the doses beside it, and a new centre is the average of the others.
    """
    known, words = level_words(pd.Series(levels, dtype=object)), level_words(column)
    shares = np.where(words == "", np.nan, words == known[:, None])
    if not (unseen := shares.sum(0) == 0).any():
        return shares, ""
    if set(known) in ({"male", "female"}, {"yes", "no"}) and unseen.sum() > (words != "").sum() / 2:
        raise InputError(
            f"Covariate {column.name!r} holds {words[unseen][0]!r}, but {' or '.join(known)} in "
            "the training cohort. Write it in those words."
        )
    steps, numbers = cell_values(pd.Series(known))[1], cell_values(column)[1][unseen]
    note = f"{unseen.sum():,} people have a {column.name} that training never saw, and get"
    if np.isnan([*steps, *numbers]).any() or CODE_NAME.fullmatch(str(column.name)):
        shares[:, unseen] = 1 / len(levels)
        return shares, f"{note} the average of its levels."
    low, high = steps.min(), steps.max()
    if abs(np.median(numbers) - (low + high) / 2) > 4 * max(high - low, abs(high) / 4):
        raise InputError(
            f"Covariate {column.name!r} has values such as {np.median(numbers):.4g}, but ran from "
            f"{low:g} to {high:g} in the training cohort. Give it in the same units."
        )
    order = steps.argsort()
    shares[:, unseen] = [np.interp(numbers, steps[order], order == at) for at in range(len(steps))]
    return shares, f"{note} the weights of the nearest values."


def _read(scores: Sequence[Score], genotypes: Any, source: Source) -> Alignment:
    """Read only the scores' variants, by any of their names, and count their effect alleles."""
    categories = scores[0].model.frequencies.shape[1]
    wanted = (
        pd.concat(map(needed_variants, scores)).drop_duplicates("variant").reset_index(drop=True)
    )
    cohort = read_genotypes(genotypes, wanted, categories=categories, reading=source)
    if cohort.categories != categories:
        raise InputError(
            f"The score was trained on values from 0 to {categories - 1}, but these genotypes run "
            f"from 0 to {cohort.categories - 1}. Give them in the coding of the training cohort."
        )
    return align(cohort, wanted)
