"""The surroundings of each locus. Tables are like `Selection.regions` and `region_genes`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lightning_radfs.report import canvas
from lightning_radfs.report.canvas import FULL, GREY, INK, dot, short

# From the least to the most LD, in steps of 0.2 of r².
SHADES = ("#3b4f8f", "#56b4e9", "#009e73", "#e69f00", "#d55e00")
LEAD, SPAN = "#8e3f9e", "#f3e6f5"
TRACKS, NAMED_GENES = 3, 12


def regions(loci: pd.DataFrame, variants: pd.DataFrame, genes: pd.DataFrame) -> Figure:
    """A panel for each row of `loci`, its variants coloured by LD with the lead."""
    columns = min(len(loci), 2)
    figure, axes = canvas.panels(FULL, 1.9, -(-len(loci) // 2), columns, top=0.6, gap=0.8)
    for panel, locus in zip(axes, loci.itertuples(), strict=False):
        near = variants[(variants.endpoint == locus.endpoint) & (variants.lead == locus.lead)]
        x = near.pos.to_numpy() / 1e6 if locus.start else near.order.to_numpy() + 1
        y = near.neg_log10_p.to_numpy()
        top = 1.1 * np.nanmax(y, initial=4)
        if locus.evidence in ("gene", "haplotype") and locus.start:
            top = max(top, 1.1 * locus.neg_log10_p)
            ends = locus.start / 1e6, locus.end / 1e6
            panel.axvspan(*ends, color=SPAN, zorder=0)
            panel.plot(ends, [locus.neg_log10_p] * 2, color=LEAD, linewidth=2.5)
        _points(panel, x, y, near, locus.lead)
        panel.set(title=f"{short(locus.lead)} · {short(locus.endpoint, 18)}", ylabel="−log₁₀ p")
        where = f"Chromosome {short(locus.chrom)} (Mb)" if locus.start else "Place in the file"
        panel.set(xlabel=where, ylim=(-0.04 * top, top), xlim=panel.get_xlim())
        panel.ticklabel_format(axis="x", useOffset=False)
        if len(genes):
            own = genes[(genes.endpoint == locus.endpoint) & (genes.lead == locus.lead)]
            _genes(panel, own.head(NAMED_GENES), top)
    for panel in axes[len(loci) :]:
        panel.remove()
    entries = {"lead": dot(LEAD, "D"), "credible set": dot("white", size=8, markeredgecolor=INK)}
    labels = ["r² < 0.2", "0.2–0.4", "0.4–0.6", "0.6–0.8", "≥ 0.8"]
    canvas.key(figure, entries | dict(zip(labels, map(dot, SHADES), strict=True)), 7)
    return figure


def _points(panel: Axes, x: np.ndarray, y: np.ndarray, near: pd.DataFrame, lead: str) -> None:
    step = (near.r2.to_numpy(float) * 5).clip(max=4) // 1
    layers = [(np.isnan(step), GREY), *((step == at, shade) for at, shade in enumerate(SHADES))]
    for inside, colour in layers:
        if inside.any():
            canvas.scatter(panel, x[inside], y[inside], **dot(colour, size=4))
    ringed, leading = near.signal.to_numpy() > 0, (near.variant == lead).to_numpy()
    panel.plot(
        x[ringed], y[ringed], **dot("none", size=8, markeredgecolor=INK, markeredgewidth=0.7)
    )
    panel.plot(x[leading], y[leading], **dot(LEAD, "D", 4.5))


def _genes(panel: Axes, genes: pd.DataFrame, top: float) -> None:
    """Under the points, the nearest first, each on the first track where its name has room."""
    left, right = panel.get_xlim()
    taken: list[list[tuple[float, float]]] = [[] for _ in range(TRACKS)]
    for gene in genes.itertuples():
        start, end, name = (
            max(gene.start / 1e6, left),
            min(gene.end / 1e6, right),
            short(gene.gene, 14),
        )
        middle, half = (
            (start + end) / 2,
            max(end - start, 0.02 * (len(name) + 1) * (right - left)) / 2,
        )
        free = (row for row in taken if all(abs(middle - at) > half + own for at, own in row))
        if start <= end and (track := next(free, None)) is not None:
            level = -top * (0.16 + 0.14 * [row is track for row in taken].index(True))
            track.append((middle, half))
            panel.plot([start, end], [level] * 2, color=INK, linewidth=2)
            panel.text(
                middle, level + 0.02 * top, name, size=7, style="italic", ha="center", va="bottom"
            )
    if used := sum(map(bool, taken)):
        panel.set_yticks([tick for tick in panel.get_yticks() if 0 <= tick <= top])
        panel.set_ylim(-top * (0.08 + 0.14 * used), top)
