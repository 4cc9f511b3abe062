"""Grades, measurements and event curves by genotype. Tables are like `Selection.outcomes`."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import COLOURS, FULL, INK, short


def by_genotype(table: pd.DataFrame) -> Figure:
    """A panel for each endpoint and variant."""
    groups = list(table.groupby(["endpoint", "variant", "kind"], sort=False))
    figure, axes = canvas.panels(FULL, 1.7, (len(groups) + 2) // 3, 3, bottom=0.65, gap=0.95)
    for panel, ((endpoint, variant, kind), rows) in zip(axes, groups, strict=False):
        panel.set_title(f"{short(variant, 18)} · {short(endpoint, 14)}")
        DRAWN[kind](panel, rows)
    for panel in axes[len(groups) :]:
        panel.remove()
    return figure


def _grades(panel: Axes, rows: pd.DataFrame) -> None:
    shares = rows.pivot(index="copies", columns="x", values="y")
    shades = colormaps["OrRd"](np.linspace(0.1, 0.9, shares.shape[1]))
    tops = shares.cumsum(axis=1)
    for grade, shade in zip(shares, shades, strict=True):
        panel.bar(shares.index, -shares[grade], 0.7, tops[grade], color=shade, label=f"{grade:g}")
    if shares.shape[1] <= 8:
        corner = {"bbox_to_anchor": (0.97, 1), "handlelength": 0.8}
        panel.legend(loc="upper left", reverse=True, handletextpad=0.3, borderaxespad=0, **corner)
    panel.set(ylabel="Share at each grade", ylim=(0, 1))
    _label_copies(panel, rows)


def _measurements(panel: Axes, rows: pd.DataFrame) -> None:
    for copies, each in rows.groupby("copies"):
        lowest, low, median, high, highest = each["y"]
        panel.vlines(copies, lowest, highest, color=INK, linewidth=1, zorder=0)
        panel.bar(copies, high - low, 0.5, low, color=COLOURS[5])
        panel.hlines(median, copies - 0.25, copies + 0.25, color=INK)
    panel.use_sticky_edges = False
    panel.set_ylabel("Measurement")
    _label_copies(panel, rows)


def _events(panel: Axes, rows: pd.DataFrame) -> None:
    for copies, each in rows.groupby("copies"):
        label = f"{copies} (n = {each['people'].iloc[0]:,})"
        colour = COLOURS[copies % len(COLOURS)]
        panel.step(each["x"], each["y"], where="post", color=colour, label=label)
    panel.legend(loc="best", handlelength=1)
    panel.set(xlabel="Time", ylabel="Share with the event")


def _label_copies(panel: Axes, rows: pd.DataFrame) -> None:
    sizes = rows.groupby("copies")["people"].first()
    panel.set_xticks(sizes.index, [f"{copies}\nn = {n:,}" for copies, n in sizes.items()])
    panel.set_xlabel("Copies of the effect allele")


DRAWN = {"graded": _grades, "continuous": _measurements, "time": _events}
