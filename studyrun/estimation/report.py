"""One page on an estimate: the number, its verdict, and how it grows with the rows."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from studyrun.estimation.result import Estimate, Verdict
from studyrun.reporting.blocks import Section, Table
from studyrun.reporting.drawing import GREY, figure, series, with_bars
from studyrun.reporting.html_page import render_page
from studyrun.reporting.numbers import Interval, format_number, format_span


def render(found: Estimate, source: str, facts: Mapping[str, str]) -> str:
    """Return the report on an estimate, as a self-contained HTML page.

    Args:
        found: An estimate that was made with `curve=True`.
        source: The name of the data's file, for the title.
        facts: The labelled lines from `Estimate.facts`.
    """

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

    growth = figure(
        draw,
        "Each estimate uses half the rows of the next, and its bar is a 95% interval. A climb at "
        "the right that the bars cannot explain means that the truth is higher still.",
    )
    points = Table(
        ["rows", found.unit, "95% interval", "shuffled"],
        [
            [
                f"{point.rows:,}",
                format_number(point.value, 3),
                format_span(Interval(point.value, point.low, point.high), 3),
                ", ".join(map(format_number, point.shuffled)),
            ]
            for point in found.curve
        ],
        text_columns=(),
        folded="The figure's values",
    )
    quantity = "Conditional mutual information" if "given" in facts else "Mutual information"
    # Any other verdict opens the first warning.
    verdict = [f"Verdict: {found.verdict}."] if found.verdict is Verdict.DEPENDENT else []
    return render_page(
        f"{quantity} in {source}",
        "",
        [
            Section(
                found.amount[0].upper() + found.amount[1:],
                [*verdict, *found.warnings, growth, points],
            ),
            Section(
                "What it rests on",
                [Table([], [list(fact) for fact in facts.items()], text_columns=(0, 1))],
            ),
        ],
    )
