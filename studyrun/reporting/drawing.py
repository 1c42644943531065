"""Matplotlib helpers that give every figure in a report the same style."""

import io
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from studyrun.reporting.blocks import Picture
from studyrun.reporting.numbers import Interval, format_value

# Okabe and Ito's colours. Each series also has its own marker, so that it reads in greyscale.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^DvP"
INK, GREY = "#222222", "#8a8a8a"
PAGE_INCHES = 9.6
_LONGEST_BAR = 100  # as a factor, on a log scale. A longer one would flatten all the others
_MOST_DRAWN_MARKS = 500  # more are drawn as one image, since each takes about 100 bytes of SVG
_ARROWS = {"x": "34", "y": "12"}  # Matplotlib's thin arrows towards less, and towards more
_PNG_DOTS = 200  # an inch
# With no date, the same record gives the same bytes. The name marks a file as safe to replace.
_METADATA: dict[str, dict[str, str | None]] = {
    "svg": {"Date": None, "Creator": "studyrun"},
    "pdf": {"CreationDate": None, "Creator": "studyrun"},
    "png": {"Software": "studyrun"},
}

_STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],  # an SVG repeats this list at every label
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",  # text stays text: smaller, and it can be searched
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    "svg.hashsalt": "studyrun",  # the same record gives the same bytes
    "text.parse_math": False,  # a dollar sign in a user's name is a dollar sign
}


def figure(
    draw: Callable[[list[Axes]], None],
    caption: str,
    panels: int = 1,
    columns: int | None = None,
    row_inches: float = 3.0,
    **sharing: Any,
) -> Picture:
    """Draw a figure in the house style, with one legend below all its panels.

    Args:
        draw: Fills the panels, which it gets row by row.
        caption: What stands under the figure.
        panels: How many there are.
        columns: How many stand in a row. By default, all.
        row_inches: The height of a row.
        **sharing: `sharex` and `sharey`, as matplotlib takes them.

    Example:
        >>> picture = figure(lambda panels: panels[0].plot([1, 2], [4, 2]), "The error falls.")
    """
    files = figure_files(draw, ["svg"], panels, columns, row_inches, **sharing)
    return Picture(_compact(files["svg"]), caption)


def _compact(svg: bytes) -> bytes:
    """Cut coordinates to hundredths of a point, and drop the indents. Neither can be seen."""

    def cut(attribute: re.Match[bytes]) -> bytes:
        return re.sub(rb"(\.\d\d)\d+", rb"\1", attribute[0])

    def within(tag: re.Match[bytes]) -> bytes:  # so that no label is changed
        return re.sub(rb' [dxy]="[^"]*"', cut, tag[0])

    return re.sub(rb"<[^>]*>", within, re.sub(rb"\n +<", b"\n<", svg))


def figure_files(
    draw: Callable[[list[Axes]], None],
    formats: Sequence[str],
    panels: int = 1,
    columns: int | None = None,
    row_inches: float = 3.0,
    **sharing: Any,
) -> dict[str, bytes]:
    """Draw a figure as `figure` does, and return it in each of "svg", "pdf" and "png" asked for."""
    columns = columns or panels
    rows, files = -(-panels // columns), {}
    with mpl.rc_context(_STYLE):
        figure = Figure((PAGE_INCHES, rows * row_inches + 0.4), layout="constrained")
        axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
        for spare in axes[panels:]:
            spare.set_visible(False)
        draw(axes[:panels])
        legend: dict[str, Any] = {}
        for panel in axes:
            _plain_ticks(panel)
            handles, labels = panel.get_legend_handles_labels()
            legend |= {
                label: h for label, h in zip(labels, handles, strict=True) if label not in legend
            }
        if legend:
            across = len(legend) if sum(len(label) + 8 for label in legend) < 130 else 4
            figure.legend(legend.values(), legend, loc="outside lower center", ncols=across)
        for kind in formats:
            content, dots = io.BytesIO(), _PNG_DOTS if kind == "png" else "figure"
            figure.savefig(content, format=kind, metadata=_METADATA[kind], dpi=dots)
            files[kind] = content.getvalue()
    return files


def series(index: int) -> dict[str, Any]:
    """Return the colour and marker of a figure's `index`-th curve, as keywords for `plot`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def scatter(axes: Axes, points: Sequence[tuple[float, float]], **style: Any) -> None:
    """Mark each (x, y) in matplotlib's `style`. With no points, the legend gets no entry."""
    if points:
        as_image = len(points) > _MOST_DRAWN_MARKS
        axes.plot(*zip(*points, strict=True), ls="", rasterized=as_image, **style)


def with_bars(
    axes: Axes,
    positions: Sequence[float],
    intervals: Sequence[Interval],
    along: Literal["x", "y"] = "y",
    **style: Any,
) -> None:
    """Plot values with their intervals. On a log scale, an arrow ends a bar that is too long.

    Args:
        axes: The panel, with its scales already set.
        positions: Where each value stands on the other axis.
        intervals: One for each position.
        along: The axis of the values.
        **style: As `plot` takes it.
    """
    value, low, high = np.array([(i.value, i.low, i.high) for i in intervals]).reshape(-1, 3).T
    colour = style.get("color", INK)

    def plot(places: ArrayLike, values: ArrayLike, **marks: Any) -> None:
        axes.plot(*((places, values) if along == "y" else (values, places)), **marks)

    if (axes.get_yscale() if along == "y" else axes.get_xscale()) == "log":
        cuts = low < value / _LONGEST_BAR, high > value * _LONGEST_BAR
        low, high = np.maximum(low, value / _LONGEST_BAR), np.minimum(high, value * _LONGEST_BAR)
        for cut, ends, arrow in zip(cuts, (low, high), _ARROWS[along], strict=True):
            if cut.any():
                plot(np.array(positions)[cut], ends[cut], marker=arrow, color=colour, ls="")
    if along == "y":
        axes.vlines(positions, low, high, colour, linewidth=1, alpha=0.7)
    else:
        axes.hlines(positions, low, high, colour, linewidth=1)
    plot(positions, value, **style)


def _plain_ticks(axes: Axes) -> None:
    """Logarithmic axes label their ticks with mathtext, which is switched off."""
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            decades = np.log10(high / low)
            steps = (1,) if decades > 2.2 else (1, 2, 5) if decades > 0.7 else (1, 1.5, 2, 3, 5, 7)
            axis.set_major_locator(LogLocator(subs=steps, numticks=12))
            axis.set_major_formatter(FuncFormatter(_tick))
            axis.set_minor_formatter(NullFormatter())


def _tick(value: float, position: int) -> str:
    return format_value(round(value)) if 100 <= value < 1e7 else f"{value:g}"
