"""Figures of extreme pseudo-sampling."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import CASE, CONTROL, FULL, GREY, PALE, dot, short


def volcano(table: pd.DataFrame) -> Figure:
    """Each feature's effect against its p-value, with the strongest selected ones named."""
    figure, panels = _by_endpoint(table.assign(height=-np.log10(table.p_value)))
    for panel, rows in panels:
        hits = rows[rows.selected]
        layers = {
            GREY: rows[~rows.selected],
            CASE: hits[hits.effect > 0],
            CONTROL: hits[hits.effect < 0],
        }
        for colour, layer in layers.items():
            style = dot(colour, size=3.5, alpha=0.7, markeredgewidth=0)
            panel.plot(layer.effect, layer.height, rasterized=len(layer) > 500, **style)
        panel.margins(0.1)
        panel.set(xlabel="Effect: cases less controls", ylabel="−log₁₀ p", ylim=(0, None))
        if len(hits):
            panel.axhline(hits.height.min(), color=GREY, linewidth=1, linestyle="--")
            _name_points(panel, hits.nlargest(20, "height"))
    entries = {"selected, up in cases": CASE, "selected, down": CONTROL, "not selected": GREY}
    canvas.key(figure, {name: dot(colour) for name, colour in entries.items()})
    return figure


def _name_points(panel: Axes, hits: pd.DataFrame) -> None:
    """Highest first, leaving out the names that would overlap."""
    room = np.array([np.ptp(panel.get_xlim()) / 7, np.ptp(panel.get_ylim()) / 16])
    named: list[np.ndarray] = []
    for name, point in zip(hits.feature, hits[["effect", "height"]].to_numpy(), strict=True):
        if all((np.abs(point - other) > room).any() for other in named):
            named.append(point)
            panel.annotate(
                short(name, 14), point, (0, 3), textcoords="offset points", ha="center", size=7
            )


def top_features(top: pd.DataFrame) -> Figure:
    """The weight and stability of the best-ranked features."""
    labels = [short(name) for name in top.feature]
    if top.endpoint.nunique() > 1:
        labels = [f"{short(e, 18)}: {label}" for e, label in zip(top.endpoint, labels, strict=True)]
    figure, (weights, stability) = canvas.panels(
        FULL, 0.19 * len(top), 1, 2, left=canvas.room(labels), right=0.3
    )
    rows = range(len(top))
    colours = [CASE if direction == "up" else CONTROL for direction in top.direction]
    weights.hlines(rows, 0, top.weight, colors=colours, linewidth=8)
    weights.axvline(0, color=GREY, linewidth=1)
    weights.set_xlabel("Weight")
    stability.hlines(rows, 0, 1, color=PALE, linewidth=0.6)
    stability.scatter(top.stability, rows, c=colours, s=22, zorder=3)
    stability.set(xlabel="Stability", xlim=(-0.03, 1.03))
    canvas.label_rows(weights, labels)
    canvas.label_rows(stability, [""] * len(top))
    canvas.key(figure, {"up in cases": dot(CASE, "s"), "down in cases": dot(CONTROL, "s")})
    return figure


def latent(points: pd.DataFrame) -> Figure:
    """Samples, the seeds among them, and the pseudo-samples drawn round the seeds."""
    figure, panels = _by_endpoint(points)
    colours = {"unlabelled": GREY, "control": CONTROL, "case": CASE}
    for panel, rows in panels:
        for status, colour in colours.items():
            for kind, style in _kinds(colour).items():
                layer = rows[(rows.status == status) & (rows.kind == kind)]
                layer = layer.iloc[:: len(layer) // 3000 + 1]
                panel.plot(layer.x, layer.y, rasterized=len(layer) > 500, **style)
        panel.set(xlabel="Across the latent classifier's boundary", ylabel="Along it")
    present = set(points.status)
    entries = {
        status: dot(colour, "s", 7) for status, colour in colours.items() if status in present
    }
    names = {"sample": "sample", "seed": "seed sample", "pseudo": "pseudo-sample"}
    canvas.key(figure, entries | {names[kind]: s for kind, s in _kinds(canvas.INK).items()})
    return figure


def _by_endpoint(table: pd.DataFrame) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each of the first six endpoints, and its rows."""
    groups = list(table.groupby("endpoint", sort=False))[:6]
    columns = min(len(groups), 2)
    figure, axes = canvas.panels(
        FULL, 3.4 if columns == 1 else 2.4, (len(groups) + 1) // 2, columns, top=0.55, gap=0.8
    )
    for panel, (name, _) in zip(axes, groups, strict=False):
        panel.set_title(short(name, 50))
    for panel in axes[len(groups) :]:
        panel.remove()
    return figure, [(panel, rows) for panel, (_, rows) in zip(axes, groups, strict=False)]


def _kinds(colour: str) -> dict[str, dict]:
    return {
        "pseudo": dot(colour, size=3, alpha=0.25, markeredgewidth=0, zorder=1),
        "sample": dot(colour, size=4.5, markerfacecolor="white"),
        "seed": dot(colour, size=5.5, markeredgecolor="white", markeredgewidth=0.5),
    }
