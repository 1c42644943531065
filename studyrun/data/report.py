"""One page on an estimate: the number, its verdict, and how it grows with the rows."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from studyrun.data.independence import SHUFFLES
from studyrun.data.result import Estimate
from studyrun.findings.intervals import Interval
from studyrun.findings.wording import describe_recipe, figure, listing, span
from studyrun.reports.blocks import Section, Table
from studyrun.reports.drawing import GREY, picture, series, with_bars
from studyrun.reports.plain_page import render_page

_MOST_NAMES = 6


def describe_columns(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        return listing([*names[: _MOST_NAMES - 2], f"{len(names) - _MOST_NAMES + 2:,} more"])
    return listing(list(names))


def facts(found: Estimate, columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """What an estimate rests on, for the page and for the terminal."""
    used = "" if found.rows_used == found.rows else f"{found.rows_used:,} of "
    return {
        **{side: describe_columns(names) for side, names in columns.items()},
        "rows": f"{used}{found.rows:,}",
        "null": f"p = {figure(found.p_value)}, from {SHUFFLES} shuffles",
        "recipe": describe_recipe(found.recipe),
        "method": found.method,
    }


def render(found: Estimate, source: str, columns: Mapping[str, Sequence[str]], seed: int) -> str:
    def draw(panels: list[Axes]) -> None:
        [axes], rows = panels, [point.rows for point in found.curve]
        axes.set_xscale("log")
        axes.axhline(0, color=GREY, linewidth=0.8)
        nulls = [(point.rows, value) for point in found.curve for value in point.shuffled]
        axes.plot(*zip(*nulls, strict=True), "x", color=GREY, label="shuffled rows: the null")
        top = 1.2 * max(point.value for point in found.curve)
        bars = [
            Interval(p.value, p.low, min(p.high, max(top, 2 * p.value - p.low)))
            for p in found.curve
        ]
        with_bars(axes, rows, bars, label="the estimate", **series(0))
        axes.set(xlabel="rows", ylabel=found.unit)

    growth = picture(
        draw,
        "Each estimate uses half the rows of the next, and its bar is a 95% interval. A curve that "
        "has levelled off well above the crosses can be trusted; one that still climbs falls short.",
    )
    points = Table(
        ["rows", found.unit, "95% interval", "shuffled"],
        [
            [
                f"{point.rows:,}",
                figure(point.value, 3),
                span(Interval(point.value, point.low, point.high), 3),
                ", ".join(map(figure, point.shuffled)),
            ]
            for point in found.curve
        ],
        text_columns=(),
        folded="The figure's values",
    )
    basis = {**facts(found, columns), "seed": str(seed)}
    quantity = "Conditional mutual information" if "given" in columns else "Mutual information"
    return render_page(
        f"{quantity} in {source}",
        "",
        [
            Section(
                found.amount[0].upper() + found.amount[1:],
                [f"Verdict: {found.verdict}.", *found.warnings, growth, points],
            ),
            Section(
                "What it rests on",
                [Table([], [list(fact) for fact in basis.items()], text_columns=(0, 1))],
            ),
        ],
    )
