"""What the page and the terminal say and show of a ranking."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lightning_radfs.report import highlights, performance_plots, ranking_plots
from lightning_radfs.report.answer import Answer, Finding, listed
from lightning_radfs.report.formats import interval, p_value
from lightning_radfs.results.ranking import Ranking
from lightning_radfs.stats.performance import roc_curve


def _detectable_shift(cases: int, controls: int, features: int) -> float:
    """For a normal test of two independent groups, at 5% after Bonferroni's correction."""
    z = NormalDist().inv_cdf
    return (z(0.8) - z(0.025 / features)) * (1 / cases + 1 / controls) ** 0.5


def answer(ranking: Ranking) -> Answer:
    """Whether the ranking means anything, and what leads it."""
    findings = []
    for row in ranking.summary.itertuples():
        table = ranking.table[ranking.table.endpoint == row.endpoint]
        shift = _detectable_shift(row.n_cases, row.n_controls, len(table))
        text = (
            "No signal: this ranking is no better than one of shuffled labels. Groups of this size "
            f"give 80% power for a lone feature that differs by about {shift:.1f} standard "
            "deviations."
        )
        if row.signal:
            top = table.feature[table["rank"] <= 5]
            text = f"Led by {listed(list(top))} (p for any signal: {p_value(row.p_signal)})."
        if pd.notna(row.auc):
            auc = interval(row.auc, row.auc_low, row.auc_high)
            text += f" The top {row.top} features have a held-out AUC of {auc}."
        findings.append(Finding(row.endpoint, row.n_cases, row.n_controls, row.signal, text))
    names = [finding.endpoint for finding in findings if finding.found]
    headline = "Nothing was found: the features do not tell cases from controls."
    if names:
        headline = f"The features tell cases from controls for {listed(names, 6)}."
    assurance = (
        "A ranking orders features; it does not test each one, and some of its top features may "
        "be noise. Stability shows which would stay on top in another sample."
    )
    return Answer(headline, assurance, findings)


def leading(ranking: Ranking) -> pd.DataFrame:
    """The rows that the page has room for."""
    return ranking.table[ranking.table["rank"] <= 20]


def figures(ranking: Ranking) -> Iterator[tuple[str, Figure]]:
    """Each figure, with its name."""
    top = leading(ranking)
    yield "top_features", ranking_plots.top_features(highlights.best_of_each(top, 30))
    if len(ranking.latent):
        yield "latent", ranking_plots.latent(ranking.latent)
    if len(ranking.held_out):
        curves = []
        for name, rows in ranking.held_out.groupby("endpoint", sort=False):
            x, y = roc_curve(rows.case.to_numpy(bool), rows.score.to_numpy(), np.zeros(len(rows)))
            curves.append(pd.DataFrame({"endpoint": name, "curve": "roc", "x": x, "y": y}))
        aucs = ranking.summary.set_index("endpoint").auc.to_dict()
        yield "ranking_roc", performance_plots.roc(pd.concat(curves), aucs)
