"""What the page and the terminal say and show of a ranking."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lightning_radfs.report import highlights, performance_plots, ranking_plots
from lightning_radfs.report.answer import Answer, Finding, listed
from lightning_radfs.report.formats import counted, interval, p_value, percent
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.performance import roc_curve


def _detectable_shift(cases: int, controls: int, features: int) -> float:
    """For a normal test of two independent groups, at 5% after Bonferroni's correction."""
    z = NormalDist().inv_cdf
    return (z(0.8) - z(0.025 / features)) * (1 / cases + 1 / controls) ** 0.5


def answer(ranking: Ranking) -> Answer:
    """Which features are selected, and whether the ranking as a whole means anything."""
    summary, table, findings = ranking.summary, ranking.table, []
    for row in summary.itertuples():
        own = table[table.endpoint == row.endpoint]
        text = " ".join([*_selected(row, own), *_ranked(row, own)])
        found = bool(row.signal or row.n_selected)
        findings.append(Finding(row.endpoint, row.n_cases, row.n_controls, found, text))

    headline = "Nothing was found: the features do not tell cases from controls."
    if count := table.feature[table.selected].nunique():
        names = listed(list(summary.endpoint[summary.n_selected > 0]), 6, "or")
        verb = "differs" if count == 1 else "differ"
        headline = f"{counted(count, 'feature')} {verb} between cases and controls for {names}."
    elif summary.signal.any():
        names = listed(list(summary.endpoint[summary.signal]), 6)
        headline = f"The features tell cases from controls for {names}, but none is selected alone."
    assurance = (
        f"For each endpoint, the false discovery rate is held to {percent(summary.alpha.iloc[0])}: "
        "that is the expected share of unchanged features among those selected. A high rank "
        "alone is not a finding."
    )
    return Answer(headline, assurance, findings)


def _selected(row: Any, table: pd.DataFrame) -> Iterator[str]:
    names = list(table[table.selected].sort_values("p_value", kind="stable").feature)
    yield (
        f"{counted(len(names), 'feature')} selected: {listed(names)}."
        if names
        else "No feature is selected."
    )
    if not row.hidden_factors:
        yield (
            "Cases and controls differ so broadly that hidden factors could not be allowed for. "
            "If they were processed apart, these may be batch effects."
        )
    elif (more := ((table.q_plain <= row.alpha) & ~table.selected).sum()) > max(len(names), 10):
        yield (
            f"Another {more:,} differ only along with variation that many features share, which "
            "may be a batch, a cell type or a pathway; see q_plain."
        )


def _ranked(row: Any, table: pd.DataFrame) -> Iterator[str]:
    if row.signal:
        top = listed(list(table.feature[table["rank"] <= 5]))
        yield f"The ranking is led by {top} (p for any signal: {p_value(row.p_signal)})."
    elif row.n_selected:
        yield "The ranking as a whole is no better than one of shuffled labels."
    else:
        shift = _detectable_shift(row.n_cases, row.n_controls, len(table))
        yield (
            "No signal: this ranking is no better than one of shuffled labels. Groups of this size "
            f"give 80% power for a lone feature that differs by about {shift:.1f} standard "
            "deviations."
        )
    if pd.notna(row.auc):
        auc = interval(row.auc, row.auc_low, row.auc_high)
        yield f"The top {row.top} features have a held-out AUC of {auc}."


def leading(ranking: Ranking) -> pd.DataFrame:
    """The rows that the page has room for."""
    return ranking.table[ranking.table["rank"] <= 20]


def figures(ranking: Ranking) -> Iterator[tuple[str, Figure]]:
    """Each figure, with its name."""
    yield "volcano", ranking_plots.volcano(ranking.table)
    top = leading(ranking)
    yield "top_features", ranking_plots.top_features(highlights.best_of_each(top, 30))
    if len(ranking.latent):
        yield "latent", ranking_plots.latent(ranking.latent)
    aucs = ranking.summary.set_index("endpoint").auc.dropna().to_dict()
    if len(held_out := ranking.held_out[ranking.held_out.endpoint.isin(list(aucs))]):
        curves = []
        for name, rows in held_out.groupby("endpoint", sort=False):
            x, y = roc_curve(rows.case.to_numpy(bool), rows.score.to_numpy(), rows.peers.to_numpy())
            curves.append(pd.DataFrame({"endpoint": name, "curve": "roc", "x": x, "y": y}))
        yield "ranking_roc", performance_plots.roc(pd.concat(curves), aucs)
