"""The bounds beside the measured gap: for one result, and along N or a setting."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from studyrun.gap_bounds.result import BoundKind, BoundsResult, GapBound
from studyrun.generalization.checkpoints import CHECKPOINT
from studyrun.reporting.blocks import Picture
from studyrun.reporting.drawing import COLOURS, GREY, INK, figure, series, with_bars
from studyrun.reporting.numbers import Interval, format_value

_NOTHING = Interval(math.nan, math.nan, math.nan)
_MARKS: dict[BoundKind, dict[str, Any]] = {
    BoundKind.UPPER: series(0),
    BoundKind.LOWER: series(1) | {"markerfacecolor": "white"},
    BoundKind.ANALYTIC: series(2),
    BoundKind.VACUOUS: {"color": GREY, "marker": "x"},
}


@dataclass(frozen=True)
class Sweep:
    """Results that differ along one `axis`, N or a setting, and their `positions` on it."""

    title: str
    axis: str
    positions: list[Any]
    results: list[BoundsResult]


def sweeps(results: Sequence[BoundsResult]) -> Iterator[Sweep]:
    """Group results into sweeps, within each of which only N or only one setting varies.

    The axis is the checkpoint if that varies, or else N, or else the last setting that does.
    """
    for learner in dict.fromkeys(result.learner for result in results):
        placed = [(r, {**r.settings, "N": r.n}) for r in results if r.learner == learner]
        varied = [key for key in placed[0][1] if len({repr(at[key]) for _, at in placed}) > 1]
        if not varied:
            continue
        *others, axis = sorted(varied, key=lambda key: key == CHECKPOINT)
        groups: dict[str, Sweep] = {}
        for result, at in placed:
            held = "".join(f", {key} = {format_value(at[key])}" for key in others)
            title = f"{learner} against {axis}{held}"
            sweep = groups.setdefault(title, Sweep(title, axis, [], []))
            sweep.positions.append(at[axis])
            sweep.results.append(result)
        yield from groups.values()


def families(results: Sequence[BoundsResult]) -> list[str]:
    """The families of bounds that have a number in any of the results."""
    named = (b.name for r in results for b in r.bounds if b.name == b.family and _drawn(b))
    order = [bound.name for result in results for bound in result.bounds]
    return sorted(set(named), key=order.index)


def side_by_side(result: BoundsResult) -> Picture:
    """Plot one result's bounds, a row for each, beside its measured gap."""
    bounds = [bound for bound in result.bounds if _drawn(bound)]

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        axes.set_xscale("log" if bounds else "linear")
        axes.axvspan(result.gap.low, result.gap.high, color=INK, alpha=0.12, linewidth=0)
        axes.axvline(result.gap.value, color=INK, label="measured gap")
        axes.axvline(result.quoted, color=COLOURS[0], linestyle="--", label="quoted")
        for row, bound in enumerate(bounds):
            mark = _MARKS[bound.kind] | {"linestyle": "", "label": bound.kind}
            with_bars(axes, [row], [_interval(bound)], along="x", **mark)
        if bounds:
            values = [_interval(bound).value for bound in bounds] + [result.quoted]
            if result.gap.low > 0:
                values.append(result.gap.value)
            axes.set_xlim(min(values) / 1.6, max(values) * 1.6)
        axes.set_yticks(range(len(bounds)), [bound.name for bound in bounds])
        axes.set(ylim=(len(bounds) - 0.4, -0.6), xlabel="bound on the expected gap")

    caption = "Each bound that has a number, and the measured gap, with their 95% intervals."
    return figure(draw, caption, row_inches=1.0 + 0.24 * len(bounds))


def against(sweep: Sweep) -> Picture:
    """Plot the measured gap and each family of bounds against a sweep's N or setting."""
    numeric = all(isinstance(at, int | float) and at > 0 for at in sweep.positions)
    places = (
        sweep.positions
        if numeric and sweep.axis in ("N", CHECKPOINT)
        else range(len(sweep.positions))
    )

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        drawn = families(sweep.results)
        axes.set_yscale("log" if drawn else "linear")
        if places is sweep.positions:
            axes.set_xscale("log")
        else:
            axes.set_xticks(places, [format_value(at) for at in sweep.positions])
        gaps = [r.gap if r.gap.value > 0 or not drawn else _NOTHING for r in sweep.results]
        with_bars(axes, places, gaps, color=INK, marker="o", linewidth=2, label="measured gap")
        quoted = [result.quoted for result in sweep.results]
        axes.plot(places, quoted, color=INK, linestyle="--", label="quoted")
        for index, family in enumerate(drawn):
            bounds = [result.get(family) for result in sweep.results]
            style = series(index)
            style |= {"label": family, "marker": "os^DvPX<>h"[index % 10]}
            if any(bound and bound.kind is BoundKind.LOWER for bound in bounds):
                style |= {"markerfacecolor": "white", "linestyle": ":"}
            with_bars(axes, places, [_interval(bound) for bound in bounds], **style)
        axes.set(xlabel=sweep.axis, ylabel="expected gap")
        if drawn:  # an interval that reaches nearly to 0 would flatten every curve
            values = [b.value for r in sweep.results for b in r.bounds if b.family in drawn]
            values += [*quoted, *(gap.value for gap in gaps)]
            least = min(value for value in values if value is not None and value > 0)
            axes.set_ylim(bottom=max(axes.get_ylim()[0], least / 3))

    caption = (
        "The measured gap and each bound, with 95% intervals. Any open marks on dotted lines are a "
        "critic's point or lower estimates, which certify nothing."
    )
    return figure(draw, caption, row_inches=4.2)


def _drawn(bound: GapBound) -> bool:
    return bound.value is not None and 0 < bound.value < math.inf


def _interval(bound: GapBound | None) -> Interval:
    if bound is None or bound.value is None or not _drawn(bound):
        return _NOTHING
    low, high = (bound.value if end is None else end for end in (bound.low, bound.high))
    return Interval(bound.value, low, high)
