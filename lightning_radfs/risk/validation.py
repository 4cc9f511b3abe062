"""Cross-validation in which a held-out person touches neither the selection nor the fit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

from lightning_radfs.data.endpoints import Ranked, with_pool
from lightning_radfs.data.study import Study
from lightning_radfs.errors import InputError
from lightning_radfs.results.risk_model import OUTPUTS
from lightning_radfs.results.selection import Selection
from lightning_radfs.risk.haplotypes import selected_haplotypes
from lightning_radfs.risk.recipe import Recipe
from lightning_radfs.risk.scores import fit_score, predict, selected_variants
from lightning_radfs.stats import concordance, performance
from lightning_radfs.stats.endpoints import with_any


def check_folds(endpoints: pd.DataFrame, count: int) -> None:
    """Refuse more folds than an endpoint has cases or non-cases."""
    for name, status in with_any(endpoints).items():
        cases, controls = (status == 1).sum(), (status == 0).sum()
        if min(cases, controls) < count:
            raise InputError(
                f"{name} has {cases} cases and {controls} non-cases, too few for {count} folds. "
                "Lower risk.cv_folds, or leave that endpoint out."
            )


def assign_folds(
    endpoints: pd.DataFrame, count: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Deal people into folds so that each gets its share of cases, the rarest endpoint's first.

    People of one group, such as a family or a matched set, stay together.
    """
    commonest_first = endpoints.sum().sort_values(ascending=False).index
    if groups is not None and len(np.unique(groups)) < len(groups):
        ranks = np.arange(1, endpoints.shape[1] + 1)
        rarest = ((endpoints[commonest_first].to_numpy() == 1) * ranks).max(axis=1)
        return _grouped_folds(rarest, groups, count, seed)
    shuffle = np.random.default_rng(seed).random(len(endpoints))
    order = np.lexsort([shuffle, *endpoints[commonest_first].fillna(-1).to_numpy().T])
    return order.argsort() % count


def _grouped_folds(strata: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.model_selection import StratifiedGroupKFold  # Slow to load.

    names, groups = np.unique(groups, return_inverse=True)
    if len(names) < count:
        raise InputError(f"{len(names)} families or matched sets are too few for {count} folds.")
    # The splitter takes groups of the same make-up in the order of their numbers.
    groups = np.random.default_rng(seed).permutation(len(names))[groups]
    strata = np.where(np.bincount(strata)[strata] < count, strata.max(), strata)
    fold = np.zeros(len(groups), int)
    for index, (_, held_out) in enumerate(StratifiedGroupKFold(count).split(fold, strata, groups)):
        fold[held_out] = index
    return fold


def predict_fold(
    study: Study, held_out: np.ndarray, select: Callable[[Study], Selection], recipe: Recipe
) -> pd.DataFrame:
    """Select and fit without the `held_out` people, then score those with a known outcome."""
    training = study.take(np.flatnonzero(~held_out))
    selection = select(training)
    parts = []
    for name, endpoint in with_pool(study.phenotypes).items():
        variants = selected_variants(selection.table, name)
        haplotypes = selected_haplotypes(selection, name, recipe)
        score = fit_score(training, name, variants, recipe, haplotypes)
        scored = held_out & ~np.isnan(endpoint.status)
        columns = {
            "endpoint": name,
            "case": endpoint.status[scored] == 1,
            "log_odds": predict(score, study)[scored],
            "baseline": predict(fit_score(training, name, [], recipe), study)[scored],
            "variants": len(variants) + len(score.haplotypes),
        }
        if isinstance(endpoint, Ranked):
            columns["badness"], columns["seen"] = (part[scored] for part in endpoint.badness)
            columns["measured"] = OUTPUTS[endpoint.kind][0] == "predicted"
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts)


def evaluate(folds: list[pd.DataFrame], with_covariates: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Risk.performance` and `Risk.curves`, from the predictions of each fold."""
    predictions = pd.concat([rows.assign(fold=index) for index, rows in enumerate(folds)])
    summaries, curves = [], []
    for name, rows in predictions.groupby("endpoint", sort=False):
        case, log_odds, baseline, fold = (
            rows[column].to_numpy() for column in ("case", "log_odds", "baseline", "fold")
        )
        counts = {
            "folds": len(folds),
            "folds_with_variants": rows.fold[rows.variants > 0].nunique(),
        }
        if "badness" in rows and rows["badness"].notna().all():
            summaries.append({"endpoint": name} | _on_a_scale(rows) | counts)
            continue
        summary = performance.summarise(case, log_odds, baseline, fold)
        summaries.append({"endpoint": name} | summary | counts)
        shapes = {
            "roc": performance.roc_curve(case, log_odds, fold),
            "calibration": performance.calibration_curve(case, expit(log_odds)),
        }
        if with_covariates:
            shapes["roc_covariates"] = performance.roc_curve(case, baseline, fold)
        for curve, arrays in shapes.items():
            columns = dict(zip(("x", "y", "low", "high"), arrays, strict=False))
            curves.append(pd.DataFrame({"endpoint": name, "curve": curve} | columns))
    return pd.DataFrame(summaries), pd.concat(curves or [pd.DataFrame()], ignore_index=True)


def _on_a_scale(rows: pd.DataFrame) -> dict[str, float]:
    badness, score, baseline, fold = rows[["badness", "log_odds", "baseline", "fold"]].to_numpy().T
    summary = {"n_cases": rows["case"].sum(), "n_controls": (~rows["case"]).sum()}
    summary |= concordance.summarise(badness, rows["seen"].to_numpy(bool), score, baseline, fold)
    if rows["measured"].all():
        fits = {"r2": score, "r2_covariates": baseline}
        summary |= {name: concordance.r_squared(badness, fit) for name, fit in fits.items()}
    return summary
