"""The look that all figures share, and their way to SVG."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

FULL, HALF = 9.0, 4.4
INK, GREY, PALE = "#1f2933", "#8793a0", "#d5dbe1"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c6d31")
CONTROL, CASE = COLOURS[:2]
MAX_PANELS = len(COLOURS)
_MAX_VECTOR_POINTS = 1000

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    # A fixed height spares a costly measurement of every axis.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "text.color": INK,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.5,
    # Users' names stay text: not formulas, and not outlines.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "radfs",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save in the report's style, whatever the user's own matplotlib settings are."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)
        # The viewer draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    width: float,
    height: float,
    rows: int = 1,
    columns: int = 1,
    *,
    left: float = 0.65,
    right: float = 0.15,
    top: float = 0.3,
    bottom: float = 0.5,
    gap: float = 0.55,
) -> tuple[Figure, list[Axes]]:
    """A figure whose panels are each `height` high. Sizes are in inches.

    Margins are given, because automatic layout would double the report's time.
    """
    total = rows * height + (rows - 1) * gap + top + bottom
    across = (width - left - right - (columns - 1) * gap) / columns
    figure = Figure((width, total))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left / width,
        right=1 - right / width,
        top=1 - top / total,
        bottom=bottom / total,
        wspace=gap / across,
        hspace=gap / height,
    )
    axes = [figure.add_subplot(grid[place]) for place in range(rows * columns)]
    for panel in axes:
        panel.locator_params(nbins=5)
    return figure, axes


def short(name: object, limit: int = 26) -> str:
    """A label of at most `limit` characters that keeps both ends of the name."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= limit else f"{text[: limit - 9]}…{text[-8:]}"


def room(labels: Iterable[str]) -> float:
    """The margin that the longest label needs."""
    return 0.3 + 0.075 * max(map(len, labels), default=0)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Name rows 0, 1, … from the top. Plain text is several times faster than ticks."""
    axes.set(yticks=[], ylim=(len(labels) - 0.5, -0.5))
    axes.spines.left.set_visible(False)
    for row, label in enumerate(labels):
        axes.text(-0.012, row, label, ha="right", va="center", transform=axes.get_yaxis_transform())


def label_columns(axes: Axes, labels: Sequence[str]) -> None:
    """Name columns 0, 1, … above the panel."""
    axes.set(xticks=[], xlim=(-0.5, len(labels) - 0.5))
    axes.spines.bottom.set_visible(False)
    slanted: dict[str, Any] = {"rotation": 45, "rotation_mode": "anchor"}
    for column, label in enumerate(labels):
        axes.text(column, 1.015, label, transform=axes.get_xaxis_transform(), **slanted)


def key(figure: Figure, entries: dict[str, dict[str, Any]], columns: int = 6) -> None:
    """A legend along the top of the figure, from labels and their line styles."""
    handles = [Line2D([], [], **style) for style in entries.values()]
    figure.legend(handles, entries, loc="upper right", ncols=columns, borderaxespad=0.1)


def dot(colour: str, marker: str = "o", size: float = 5, **style: Any) -> dict[str, Any]:
    """The style of markers without a line."""
    return {"color": colour, "marker": marker, "markersize": size, "linestyle": "", **style}


def scatter(axes: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """Draw one of the points that would cover each other, and as pixels if many remain."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(x) > _MAX_VECTOR_POINTS:
        cells = np.round(1200 * x / (np.ptp(x) or 1)) * 1000 + np.round(150 * y / (np.ptp(y) or 1))
        kept = np.unique(cells, return_index=True)[1]
        x, y = x[kept], y[kept]
    axes.plot(x, y, rasterized=len(x) > _MAX_VECTOR_POINTS, markeredgewidth=0, **style)


def to_svg(figure: Figure) -> bytes:
    """The same figure always gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
