"""Figures of all tested variants. Their size is bounded, however many there are."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import CASE, COLOURS, CONTROL, FULL, GREY, HALF, PALE, dot, short

Tables = dict[str, pd.DataFrame]

COLUMNS = ["variant", "chrom", "pos", "selected", "evidence", "p_single"]
_MAX_VECTOR_POINTS = 1000
_ALONE = "single", "genotypic"


def _heights(rows: pd.DataFrame) -> np.ndarray:
    return -np.log10(np.maximum(rows.p_single.to_numpy(float), 1e-300))


def _natural(name: str) -> tuple[bool, int, str]:
    number = re.fullmatch(r"(?:chr)?(\d+)", name, re.IGNORECASE)
    return not number, int(number[1]) if number else 0, name


def _places(rows: pd.DataFrame) -> tuple[pd.Series, np.ndarray, dict[str, float]]:
    """Each variant's x and chromosome number, and the middle of each chromosome."""
    codes, names = pd.factorize(rows.chrom.astype(str))
    pos = rows.pos.to_numpy(float)
    if not pos.any():
        pos = np.arange(len(rows)) + 1.0
    elif len(names) == 1:
        pos = pos / 1e6
    if len(names) == 1:
        return pd.Series(pos, rows.variant), codes, {}
    order = np.array(sorted(range(len(names)), key=lambda code: _natural(names[code])))
    codes = order.argsort()[codes]
    low, high = pd.Series(pos).groupby(codes).agg(["min", "max"]).to_numpy().T
    spans = high - low + 0.008 * max((high - low).sum(), 1)
    starts = spans.cumsum() - spans
    middles = {
        short(names[code].removeprefix("chr"), 10) or "?": start + length / 2
        for code, start, span, length in zip(order, starts, spans, high - low, strict=True)
        if span > spans.sum() / 70
    }
    return pd.Series(pos - low[codes] + starts[codes], rows.variant), codes, middles


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """Draw one of the points that would cover each other, and as pixels if many remain."""
    if len(x) > _MAX_VECTOR_POINTS:
        cells = np.round(1200 * x / (np.ptp(x) or 1)) * 1000 + np.round(150 * y / (y.max() or 1))
        kept = np.unique(cells, return_index=True)[1]
        x, y = x[kept], y[kept]
    axes.plot(x, y, rasterized=len(x) > _MAX_VECTOR_POINTS, markeredgewidth=0, **style)


def _name_peaks(axes: Axes, x: np.ndarray, y: np.ndarray, names: pd.Series, span: float) -> None:
    """Name the highest few hits that stand far enough apart for their names to be read."""
    free = np.isfinite(y)
    for _ in range(4):
        if free.any():
            peak = np.argmax(np.where(free, y, -1))
            place: dict[str, Any] = {
                "xytext": (0, 5),
                "textcoords": "offset points",
                "ha": "center",
            }
            axes.annotate(short(names.iloc[peak], 16), (x[peak], y[peak]), size=7.5, **place)
            free &= np.abs(x - x[peak]) > span / 8


def manhattan(tables: Tables, file_order: list[str]) -> Figure:
    """Single-variant evidence along the genome, or the file if it has no map, with hits marked."""
    variants = next(iter(tables.values()))[["variant", "chrom", "pos"]]
    variants = variants.iloc[pd.Index(variants.variant).get_indexer(file_order)]
    places, codes, middles = _places(variants)
    height = 2.2 if len(tables) == 1 else 1.25 if len(tables) < 4 else 0.85
    figure, axes = canvas.panels(FULL, height, len(tables), top=0.45, gap=0.35)
    size = 4 if len(variants) < 2000 else 2.8
    hit_styles = {
        "selected on its own": dot(CASE, size=5.5),
        "selected on other evidence": dot(CONTROL, "D", 5),
    }
    for panel, (name, rows) in zip(axes, tables.items(), strict=True):
        index = places.index.get_indexer(rows.variant)
        x, y, odd = places.to_numpy()[index], _heights(rows), codes[index] % 2 == 1
        hit, alone = rows.selected.to_numpy(bool), rows.evidence.isin(_ALONE).to_numpy()
        layers = [~hit & ~odd, ~hit & odd, hit & alone, hit & ~alone]
        styles = [dot(GREY, size=size), dot("#bcc5ce", size=size), *hit_styles.values()]
        for layer, style in zip(layers, styles, strict=True):
            layer &= np.isfinite(y)
            _scatter(panel, x[layer], y[layer], **style)
        _name_peaks(panel, x[hit], y[hit], rows.variant[hit], np.ptp(x))
        top = np.nanmax(y, initial=4)
        panel.set(title=short(name, 60), ylim=(-0.04 * top, 1.15 * top), ylabel="−log₁₀ p")
        panel.locator_params("y", nbins=3, integer=True)
        panel.margins(x=0.015)
        if panel is not axes[-1]:
            panel.set_xticks([])
    if variants.chrom.nunique() > 1:
        axes[-1].set_xticks(list(middles.values()), list(middles))
        axes[-1].set_xlabel("Chromosome")
    else:
        axes[-1].locator_params("x", nbins=8)
        axes[-1].ticklabel_format(axis="x", useOffset=False)
        where = f"Position on chromosome {short(variants.chrom.iloc[0])} (Mb)"
        axes[-1].set_xlabel(where if variants.pos.any() else "Variants in the order of the file")
    if any(rows.selected.any() for rows in tables.values()):
        canvas.key(figure, hit_styles)
    return figure


def qq(tables: Tables) -> Figure:
    """Single-variant p-values against those expected of no association."""
    figure, (axes,) = canvas.panels(HALF, 2.9, top=0.15)
    reach = 1.0
    for colour, (name, rows) in zip(COLOURS, tables.items(), strict=False):
        heights = _heights(rows)
        heights = -np.sort(-heights[np.isfinite(heights)])
        if count := len(heights):
            ranks = np.unique(np.geomspace(1, count, 150).round().astype(int))
            expected = -np.log10((ranks - 0.5) / count)
            axes.plot(expected, heights[ranks - 1], label=short(name), **dot(colour, size=2.5))
            reach = max(reach, expected[0])
    axes.plot([0, reach], [0, reach], color=GREY, linewidth=1, zorder=0)
    axes.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p")
    axes.legend(loc="upper left", markerscale=2, handletextpad=0.1)
    return figure


def power(tables: Tables) -> Figure:
    """The smallest odds or hazard ratio that each endpoint could show, by allele frequency."""
    figure, (axes,) = canvas.panels(HALF, 2.9, top=0.15)
    for colour, (name, rows) in zip(COLOURS, tables.items(), strict=False):
        axes.plot(rows.frequency, rows.effect, ".-", color=colour, label=short(name))
    axes.set(xlabel="Allele frequency", ylabel="Smallest detectable ratio")
    axes.set_ylim(1, min(axes.get_ylim()[1], 20))
    axes.grid(axis="y", color=PALE, linewidth=0.5)
    axes.legend(loc="upper right")
    return figure
