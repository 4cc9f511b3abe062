"""Figures of held-out performance. Their tables are laid out like `Risk.curves`."""

import pandas as pd
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import COLOURS, GREY, HALF, PALE, short


def roc(curves: pd.DataFrame, aucs: dict[str, float]) -> Figure:
    """Each endpoint's ROC curve, with that of its covariates alone dotted."""
    figure, (axes,) = canvas.panels(HALF, 3.3, top=0.15)
    axes.plot([0, 1], [0, 1], color=PALE, linewidth=1)
    for colour, (name, rows) in zip(COLOURS, curves.groupby("endpoint", sort=False), strict=False):
        label = f"{short(name, 18)}, AUC {aucs[name]:.2f}"
        score, baseline = rows[rows.curve == "roc"], rows[rows.curve == "roc_covariates"]
        axes.plot(score.x, score.y, color=colour, label=label)
        axes.plot(baseline.x, baseline.y, ":", color=colour, linewidth=1)
    axes.set(xlabel="False positive rate", ylabel="True positive rate")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.legend(loc="lower right")
    return figure


def calibration(curves: pd.DataFrame) -> Figure:
    """The share of cases against the predicted risk, in groups of people."""
    figure, (axes,) = canvas.panels(HALF, 3.3, top=0.15)
    points = curves[curves.curve == "calibration"]
    reach = 1.03 * max(points.x.max(), points.high.max())
    axes.plot([0, reach], [0, reach], color=GREY, linewidth=1)
    for colour, (name, rows) in zip(COLOURS, points.groupby("endpoint", sort=False), strict=False):
        axes.vlines(rows.x, rows.low, rows.high, color=colour, linewidth=0.8, alpha=0.5)
        axes.plot(
            rows.x, rows.y, "o-", color=colour, markersize=4, linewidth=1, label=short(name, 18)
        )
    axes.set(xlabel="Predicted risk", ylabel="Observed share of cases")
    axes.legend(loc="lower right")
    return figure
