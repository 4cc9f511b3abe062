"""Figures of the selected variants."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lightning_radfs.report import canvas, measures
from lightning_radfs.report.canvas import CASE, CONTROL, FULL, GREY, INK, PALE, dot, short
from lightning_radfs.report.formats import interval


def forest(hits: pd.DataFrame) -> Figure:
    """Effects with their intervals, under a heading for each endpoint: ratios, or differences."""
    labels: list[str] = []
    rows: list[int] = []
    headings = {}
    for name, group in hits.groupby("endpoint", sort=False):
        headings[len(labels)] = short(name, 40)
        rows += range(len(labels) + 1, len(labels) + 1 + len(group))
        alleles = [f" ({short(allele, 10)})" if allele else "" for allele in group.effect_allele]
        labels += ["", *(short(v) + a for v, a in zip(group.variant, alleles, strict=True))]
    left = canvas.room([*labels, *headings.values()])
    figure, (axes,) = canvas.panels(FULL, 0.2 * len(labels), left=left, right=1.9, top=0.1)
    estimates = hits[["effect", "ci_low", "ci_high"]].to_numpy(float)
    ratios, measure = measures.is_ratio(hits.measure).all(), measures.heading(hits.measure)
    middle, low, high = (np.log10(estimates.clip(1e-6, 1e6)) if ratios else estimates).T
    colours = np.where(middle > 0, CASE, CONTROL)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(rows, low, high, colors=list(colours), linewidth=1.3)
    axes.scatter(middle, rows, c=colours, marker="s", s=22)
    canvas.label_rows(axes, labels)
    beside = axes.get_yaxis_transform()
    for row, heading in headings.items():
        axes.text(-0.012, row, heading, ha="right", va="center", weight="bold", transform=beside)
    axes.text(1.03, 0, f"{measure} (95% CI)", va="center", weight="bold", transform=beside)
    for row, estimate in zip(rows, estimates, strict=True):
        axes.text(1.03, row, interval(*estimate), va="center", transform=beside)
    axes.set_xlabel(f"{measure} for each copy of the allele{' (log scale)' * int(ratios)}")
    if not ratios:
        return figure
    start, end = axes.get_xlim()
    steps = (1,) if end - start > 2.5 else (1, 2, 5) if end - start > 1 else (1, 1.5, 2, 3, 5, 7)
    ticks = [step * 10.0**power for power in range(-6, 7) for step in steps]
    ticks = [tick for tick in ticks if start <= np.log10(tick) <= end]
    axes.set_xticks(np.log10(ticks), [f"{tick:,g}" for tick in ticks])
    return figure


def by_endpoint(table: pd.DataFrame, variants: list[str]) -> Figure:
    """Each top variant's direction for every endpoint, and where it was selected."""
    rows = table[table.variant.isin(variants)]
    endpoints = list(rows.endpoint.unique()[:16])
    rows = rows[rows.endpoint.isin(endpoints)]
    x, y = (
        pd.Index(variants).get_indexer(rows.variant),
        pd.Index(endpoints).get_indexer(rows.endpoint),
    )
    effect = np.full((len(endpoints), len(variants)), np.nan)
    rows = measures.with_effect(rows)
    ratios, size = measures.is_ratio(rows.measure), rows.effect.to_numpy()
    # A difference has its own unit, so it is shaded against its endpoint's largest.
    largest = rows.effect.abs().groupby(rows.endpoint).transform("max").to_numpy()
    effect[y, x] = np.where(ratios, np.log2(size.clip(1e-6, 1e6)), size / largest)
    across, down = [short(name, 20) for name in variants], [short(name) for name in endpoints]
    left, slant = canvas.room(down), 0.72 * canvas.room(across)
    right = max(slant, FULL - left - 0.5 * len(variants))
    figure, (axes,) = canvas.panels(
        FULL, 0.3 * len(endpoints), left=left, right=right, top=slant + 0.3, bottom=0.1
    )
    edges = (np.arange(count + 1) - 0.5 for count in effect.shape[::-1])
    reach = int(np.clip(np.nanmax(np.abs(effect), initial=0), 1, 6))
    # The palette's darkest ends would hide the marks.
    palette, shade = colormaps["RdBu_r"], 0.5 + 0.3 * effect.clip(-reach, reach) / reach
    axes.pcolormesh(*edges, shade, cmap=palette, vmin=0, vmax=1, edgecolors="white")
    own, shared = (rows.specificity.isin([kind]).to_numpy() for kind in ("own", "shared"))
    marks = {
        "selected, its own": (own, dot(INK, "*", 12, markeredgecolor="white", markeredgewidth=0.5)),
        "selected, shared": (shared, dot(INK, markerfacecolor="white")),
        "selected": (
            ~own & ~shared,
            dot(INK, size=6, markeredgecolor="white", markeredgewidth=0.5),
        ),
    }
    entries = {}
    for label, (kind, style) in marks.items():
        if (marked := kind & rows.selected.to_numpy(bool)).any():
            axes.plot(x[marked], y[marked], **style)
            entries[label] = style
    canvas.label_rows(axes, down)
    canvas.label_columns(axes, across)
    ends = f"{measures.heading(rows.measure).lower()} ≥ {2**reach}", f"≤ 1/{2**reach}"
    for label, end in zip(ends if ratios.all() else ("raises", "lowers"), (0.8, 0.2), strict=True):
        entries[label] = dot(to_hex(palette(end)), "s", 9)
    canvas.key(figure, entries)
    return figure


def interactions(groups: pd.DataFrame) -> Figure:
    """A row of joined dots for each pair, triple or pattern in the column `members`."""
    variants = list(dict.fromkeys(name for members in groups.members for name in members))[:36]
    across = [short(name, 20) for name in variants]
    down = [f"{short(row.endpoint)}: {row.kind}" for row in groups.itertuples()]
    left, slant = canvas.room(down), 0.72 * canvas.room(across)
    right = max(slant, FULL - left - 0.5 * len(variants))
    figure, (axes,) = canvas.panels(
        FULL, 0.24 * len(down), left=left, right=right, top=slant + 0.3, bottom=0.1
    )
    styles = {"interaction established": CASE, "not established": GREY}
    axes.vlines(range(len(variants)), -0.5, len(down) - 0.5, color=PALE, linewidth=0.6)
    for row, (members, shown) in enumerate(zip(groups.members, groups.confirmed, strict=True)):
        x = sorted(variants.index(name) for name in members if name in variants)
        axes.plot(x, [row] * len(x), "o-", color=CASE if shown else GREY)
    canvas.label_rows(axes, down)
    canvas.label_columns(axes, across)
    canvas.key(figure, {label: dot(colour) for label, colour in styles.items()})
    return figure


def errors(table: pd.DataFrame) -> Figure:
    """The distribution of reconstruction errors in cases and non-cases, at each hit."""
    groups = list(table.groupby(["endpoint", "variant"], sort=False))
    figure, axes = canvas.panels(FULL, 1.25, (len(groups) + 2) // 3, 3, top=0.55, gap=0.75)
    shares = np.linspace(0, 1, 101)
    for panel, ((endpoint, variant), rows) in zip(axes, groups, strict=False):
        for case, people in rows.groupby("case"):
            quantiles = np.quantile(people.error, shares, method="inverted_cdf")
            panel.step(quantiles, shares, where="post", color=CASE if case else CONTROL)
        panel.set(title=f"{short(variant, 18)} · {short(endpoint, 14)}", yticks=[0, 0.5, 1])
        panel.set_xlabel("Reconstruction error")
    for panel in axes[::3]:
        panel.set_ylabel("Share at or below")
    for panel in axes[len(groups) :]:
        panel.remove()
    canvas.key(figure, {"cases": {"color": CASE}, "non-cases": {"color": CONTROL}})
    return figure
