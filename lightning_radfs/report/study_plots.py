"""Figures of the study and of training, common to both methods."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import CASE, CONTROL, FULL, GREY, HALF, short
from lightning_radfs.results.run import Results

_METRICS = {"loss": "Loss", "accuracy": "Genotype accuracy", "auc": "Mean AUC per variant"}


def flow(results: Results, who: str, unit: str) -> Figure:
    """People and variants from the input to the analysis, with each reason for a loss."""
    table = results.exclusions.reindex(columns=["kind", "id", "reason"])
    table = table.drop_duplicates(["kind", "id"])
    is_person = table.kind == "person"
    sides = [
        (who, len(results.endpoints), table.reason[is_person].value_counts()),
        (f"{unit}s", results.n_features, table.reason[~is_person].value_counts()),
    ]
    depth = min(max(len(lost) for _, _, lost in sides), 9)
    height = 1.45 + 0.17 * depth
    figure, axes = canvas.panels(FULL, height, 1, 2, left=0.1, top=0.05, bottom=0.05, gap=0.2)
    box = {"boxstyle": "round,pad=0.6", "facecolor": "#eef4f9", "edgecolor": CONTROL}
    for panel, (noun, kept, lost) in zip(axes, sides, strict=True):
        if len(lost) > depth:
            lost = pd.concat([lost[: depth - 1], pd.Series({"other": lost[depth - 1 :].sum()})])
        panel.set(xlim=(0, 1), ylim=(0, height))
        panel.set_axis_off()
        ends = (height - 0.22, kept + lost.sum(), "in the input"), (0.22, kept, "analysed")
        for y, count, state in ends:
            panel.text(0.24, y, f"{count:,} {noun} {state}", ha="center", va="center", bbox=box)
        arrow = {"arrowstyle": "-|>", "color": GREY}
        panel.annotate("", (0.24, 0.4), (0.24, height - 0.4), arrowprops=arrow)
        lines = [f"{short(reason, 44)}: {count:,}" for reason, count in lost.items()]
        heading = f"{lost.sum():,} excluded" if lines else "None excluded"
        panel.text(0.28, height - 0.77, heading, weight="bold")
        for row, line in enumerate(lines):
            panel.text(0.28, height - 0.95 - 0.17 * row, line)
    return figure


def overlap(endpoints: pd.DataFrame) -> Figure:
    """The cases that each two endpoints have in common."""
    names = [short(name, 18) for name in endpoints.columns[:12]]
    cases = (endpoints.iloc[:, :12] == 1).to_numpy(float)
    both = cases.T @ cases
    share = both / np.maximum(both.diagonal(), 1)[:, None]
    margin = canvas.room(names)
    height = max(0.3 * len(names), 0.9)
    figure, (axes,) = canvas.panels(
        HALF, height, left=margin, top=0.75 * margin, right=0.45 * margin, bottom=0.1
    )
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, share, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white")
    for (row, column), count in np.ndenumerate(both):
        colour = "white" if share[row, column] > 0.65 else canvas.INK
        size = 9 if len(names) < 8 else 6
        axes.text(column, row, f"{count:.0f}", ha="center", va="center", color=colour, size=size)
    canvas.label_rows(axes, names)
    canvas.label_columns(axes, names)
    return figure


def training(history: pd.DataFrame) -> Figure:
    """Each metric by epoch, on training and held-out people."""
    metrics = list(history.groupby("metric", sort=False))
    figure, axes = canvas.panels(FULL, 1.7, 1, len(metrics), top=0.55, gap=0.7)
    splits = {"train": ("training", CONTROL), "held_out": ("held out", CASE)}
    for panel, (metric, rows) in zip(axes, metrics, strict=True):
        for split, curve in rows.groupby("split"):
            marker = "." if len(curve) < 15 else ""
            panel.plot(curve.epoch, curve.value, color=splits[split][1], marker=marker)
        panel.set(title=_METRICS.get(metric, metric), xlabel="Epoch")
        panel.locator_params("x", integer=True)
    shown = [splits[split] for split in history.split.unique()]
    canvas.key(figure, {label: {"color": colour} for label, colour in shown})
    return figure


def ancestry(components: pd.DataFrame, endpoints: pd.DataFrame) -> Figure:
    """People on the first two principal components. Those with any endpoint are drawn last."""
    figure, (axes,) = canvas.panels(HALF, 2.9, top=0.3)
    (x, y), affected = components.to_numpy().T, (endpoints == 1).any(axis=1).to_numpy()
    styles = {
        "unaffected": canvas.dot(CONTROL, size=3, alpha=0.5),
        "affected": canvas.dot(CASE, size=3),
    }
    for people, style in zip((~affected, affected), styles.values(), strict=True):
        order = np.argsort(x[people])  # The file's order of people must not show in the figure.
        canvas.scatter(axes, x[people][order], y[people][order], **style)
    axes.set(xlabel="First principal component", ylabel="Second principal component")
    canvas.key(figure, styles)
    return figure
