"""Figures of all tested variants. Their size is bounded, however many there are."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import CASE, COLOURS, CONTROL, FULL, GREY, HALF, PALE, dot, short

Tables = dict[str, pd.DataFrame]

COLUMNS = ["variant", "chrom", "pos", "selected", "evidence", "neg_log10_p"]
_ALONE = "single", "genotypic", "recessive", "dominant"


def _heights(rows: pd.DataFrame) -> np.ndarray:
    return rows.neg_log10_p.to_numpy(float)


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


def _along(variants: pd.DataFrame, places: pd.Series, loci: pd.DataFrame) -> np.ndarray:
    """The x of the variant that is nearest to the middle of each locus; NaN if there is none."""
    x, pos = np.full(len(loci), np.nan), variants.pos.to_numpy()
    on = variants.groupby("chrom").indices if len(loci) else {}
    for at, locus in enumerate(loci.itertuples()):
        if locus.start and (rows := on.get(locus.chrom)) is not None:
            x[at] = places.iloc[rows[np.abs(pos[rows] - (locus.start + locus.end) / 2).argmin()]]
    return x


def manhattan(
    tables: Tables, file_order: list[str], levels: dict[str, float], loci: pd.DataFrame
) -> Figure:
    """Single-variant evidence along the genome, or the file if it has no map, with hits marked.

    `levels` are the endpoints' thresholds, and `loci` the hits that are genes or haplotypes.
    """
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
    whole = dot(COLOURS[2], "^", 7)
    line: dict[str, Any] = {"color": CASE, "linewidth": 0.8, "linestyle": "--"}
    for panel, (name, rows) in zip(axes, tables.items(), strict=True):
        index = places.index.get_indexer(rows.variant)
        x, y, odd = places.to_numpy()[index], _heights(rows), codes[index] % 2 == 1
        hit, alone = rows.selected.to_numpy(bool), rows.evidence.isin(_ALONE).to_numpy()
        layers = [~hit & ~odd, ~hit & odd, hit & alone, hit & ~alone]
        styles = [dot(GREY, size=size), dot("#bcc5ce", size=size), *hit_styles.values()]
        for layer, style in zip(layers, styles, strict=True):
            canvas.scatter(panel, x[layer], y[layer], **style)
        own = loci[loci.endpoint == name]
        at, heights = _along(variants, places, own), _heights(own)
        panel.plot(at, heights, **whole)
        peaks = np.r_[x[hit], at], np.r_[y[hit], heights + 0 * at]
        _name_peaks(panel, *peaks, pd.Series([*rows.variant[hit], *own.lead]), np.ptp(x))
        threshold = -np.log10(levels.get(name, np.nan))
        panel.plot([x.min(), x.max()], [threshold] * 2, **line)
        top = np.nanmax(np.r_[y, peaks[1], threshold], initial=4)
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
    entries = hit_styles if any(rows.selected.any() for rows in tables.values()) else {}
    entries |= {"gene or haplotype": whole} if len(loci) else {}
    canvas.key(figure, entries | {"threshold": line})
    return figure


def inflation(rows: pd.DataFrame) -> float:
    """λ: the median χ² of the single-variant tests, over that of no association."""
    return float(ndtri(10 ** -rows.neg_log10_p.median() / 2) ** 2 / ndtri(0.25) ** 2)


def qq(tables: Tables) -> Figure:
    """Single-variant p-values against those expected of no association."""
    figure, (axes,) = canvas.panels(HALF, 2.9, top=0.15)
    most = 1
    for colour, (name, rows) in zip(COLOURS, tables.items(), strict=False):
        heights = _heights(rows)
        heights = -np.sort(-heights[np.isfinite(heights)])
        if count := len(heights):
            ranks = np.unique(np.geomspace(1, count, 150).round().astype(int))
            expected = -np.log10((ranks - 0.5) / count)
            label = f"{short(name)} (λ = {inflation(rows):.2f})"
            axes.plot(expected, heights[ranks - 1], label=label, **dot(colour, size=2.5))
            most = max(most, count)
    ranks = np.geomspace(1, most, 60)
    expected = -np.log10((ranks - 0.5) / most)
    band = (-np.log10(betaincinv(ranks, most + 1 - ranks, tail)) for tail in (0.025, 0.975))
    axes.fill_between(expected, *band, color=PALE, alpha=0.6, linewidth=0, zorder=0)
    axes.plot([0, expected[0]], [0, expected[0]], color=GREY, linewidth=1, zorder=0)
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
