"""How well a run's risk scores do in another cohort."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from lightning_radfs.data.endpoints import Endpoint, Ranked, with_pool
from lightning_radfs.data.reading import Reading
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.risk import score_file
from lightning_radfs.risk.new_cohort import apply_scores
from lightning_radfs.stats import performance
from lightning_radfs.stats.concordance import concordance, r_squared


def score_performance(
    run: Path,
    study: Study,
    names: dict[str, str],
    sources: tuple[Any, Any, Reading],
    notes: list[str],
) -> pd.DataFrame:
    """A row for each score whose endpoint the study has, under its name in `names`.

    `sources` are the study's genotypes, phenotypes and reading options.
    """
    saved = score_file.load_scores(run) if (run / score_file.NAME).exists() else []
    if not (scores := [score for score in saved if score.endpoint in names]):
        return pd.DataFrame()
    genotypes, phenotypes, reading = sources
    for sheet in (phenotypes, None):  # Without the covariates, the genetic part is still measured.
        try:
            table = apply_scores(scores, genotypes, sheet, reading)[0]
            break
        except InputError as error:
            notes.append(f"The risk scores could not be applied in full: {error}")
    else:
        return pd.DataFrame()
    endpoints = with_pool(study.phenotypes)
    rows = [
        {"endpoint": name} | _measures(endpoints[names[name]], scored.reindex(study.cohort.samples))
        for name, scored in table.set_index("sample").groupby("endpoint", sort=False)
    ]
    return pd.DataFrame(rows)


def _measures(endpoint: Endpoint, scored: pd.DataFrame) -> dict[str, Any]:
    """The genetic part alone, then the whole prediction among those who have the covariates."""
    status, known = endpoint.status, ~np.isnan(endpoint.status)
    badness, seen = endpoint.badness if isinstance(endpoint, Ranked) else (status, known)
    name = "concordance" if isinstance(endpoint, Ranked) else "auc"
    genetic = scored.genetic_score.to_numpy()
    whole = scored.risk.fillna(scored.get("predicted", np.nan)).to_numpy()
    cases, controls = (int((status[~np.isnan(genetic)] == level).sum()) for level in (1, 0))
    row: dict[str, Any] = {"n_cases": cases, "n_controls": controls}
    for label, score in ((name, genetic), (f"{name}_with_covariates", whole)):
        if len(set(status[used := known & ~np.isnan(score)])) < 2:
            return row
        share, influence = concordance(badness[used], seen[used], score[used], np.zeros(used.sum()))
        low, high = performance.auc_interval(share, influence, min(cases, controls))
        row |= {label: share, f"{label}_low": low, f"{label}_high": high}
    if name == "auc":
        case, risk = status[used] == 1, whole[used].clip(1e-12, 1 - 1e-12)
        row["calibration_slope"] = performance.calibration_slope(case, logit(risk), case * 0)
        row["observed_over_expected"] = case.sum() / risk.sum()
    elif scored.risk.isna().all():
        row["r2"] = r_squared(badness[used], whole[used])
    return row
