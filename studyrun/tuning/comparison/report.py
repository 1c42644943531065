"""A comparison's one table and one figure, on its page and as files for a paper."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib.axes import Axes

from studyrun.reporting import drawing
from studyrun.reporting.blocks import Block, Picture, Section, Table
from studyrun.reporting.exports import as_csv, as_latex, as_markdown
from studyrun.reporting.numbers import counted, format_number, format_value, listing, with_interval
from studyrun.tasks import Need
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES
from studyrun.tuning.comparison.analysis import Comparison, Score
from studyrun.tuning.folder import COMPARISON
from studyrun.tuning.recorded_recipes import shipped_knobs, shipped_part
from studyrun.tuning.trial import TUNED, UNTUNED
from studyrun.tuning.wording import (
    as_percent,
    describe_cell,
    describe_error,
    describe_recipe,
    error_percent,
    error_with_interval,
)

_KNOWS = "†"
_SETTINGS = {TUNED: "once tuned", UNTUNED: "with its default settings"}


def _name(score: Score) -> str:
    """Marked if it is given part of the task's true distribution."""
    variant = shipped_part(score.recipe, "variant")
    parts = filter(None, [variant.critic, variant.baseline] if variant else [])
    knows = any(part.needs & {Need.CONDITIONAL, Need.ENTROPY} for part in parts)
    return f"{score.estimator} {_KNOWS}" if knows else score.estimator


def _task(cell: CellResult) -> str:
    return f"{describe_cell(cell.cell)} ({format_number(cell.truth)} nats)"


def score_table(comparison: Comparison) -> Table:
    """Build the table: a row for each estimator, tuned and untuned."""
    rows = [
        [
            _name(score),
            score.settings,
            error_with_interval(score.nmse),
            describe_error(score.accuracy.bias2),
            describe_error(score.accuracy.variance),
            format_number(score.accuracy.seconds_an_estimate),
            "1" if place == comparison.best else with_interval(score.ratios[comparison.best]),
        ]
        for place, score in enumerate(comparison.scores)
    ]
    caption = (
        "Error is the root-mean-square error as a share of the truth, with a 95% interval. It is "
        f"a geometric mean over the tasks, from {counted(comparison.replicates, 'replicate')} of "
        "each. All rows met the same data. "
        "Error² = bias² + variance. Seconds are for one estimate. The intervals of the "
        "last column allow for every pair of rows."
    )
    caption += f" The tasks: {'; '.join(_task(cell) for cell in comparison.scores[0].cells)}."
    if any(row[0].endswith(_KNOWS) for row in rows):
        caption += f" {_KNOWS} is given the true p(y|x) or h(X), which real data do not offer."
    columns = [
        "estimator",
        "settings",
        "error",
        "size of bias",
        "√variance",
        "seconds",
        "MSE over the best",
    ]
    return Table(columns, rows, caption, (0, 1), stressed=2)


def score_frame(comparison: Comparison) -> pd.DataFrame:
    """Return the table as numbers. docs/formats.md lists the columns."""
    rows = []
    for score in comparison.scores:
        error, ratio = as_percent(score.nmse), score.ratios[comparison.best]
        rows.append(
            {
                "estimator": score.estimator,
                "settings": score.settings,
                "error_percent": error.value,
                "error_low": error.low,
                "error_high": error.high,
                "bias_percent": error_percent(score.accuracy.bias2),
                "nmse": score.nmse.value,
                "bias2": score.accuracy.bias2,
                "variance": score.accuracy.variance,
                "seconds": score.accuracy.seconds_an_estimate,
                "ratio_to_best": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "recipe": describe_recipe(score.recipe, whole=True),
            }
        )
    return pd.DataFrame(rows)


def ratio_frame(comparison: Comparison) -> pd.DataFrame:
    """Return the ratio of MSEs for each ordered pair of the table's rows, with its interval."""
    rows = [
        (one.estimator, one.settings, other.estimator, other.settings, *vars(ratio).values())
        for one in comparison.scores
        for other, ratio in zip(comparison.scores, one.ratios, strict=True)
        if other is not one
    ]
    names = "estimator", "settings", "other_estimator", "other_settings", "ratio", "low", "high"
    return pd.DataFrame(rows, columns=list(names))


def _figure(comparison: Comparison) -> tuple[Callable[[list[Axes]], None], float]:
    """What draws it, and its height in inches."""
    names = list(dict.fromkeys(map(_name, comparison.scores)))

    def draw(panels: list[Axes]) -> None:
        [axes] = panels
        axes.set(xscale="log", xlabel="typical error, % of the truth (log scale)")
        for index, (settings, shift) in enumerate([(TUNED, -0.14), (UNTUNED, 0.14)]):
            if scores := [score for score in comparison.scores if score.settings == settings]:
                places = [names.index(_name(score)) + shift for score in scores]
                errors = [as_percent(score.nmse) for score in scores]
                style = drawing.series(index)
                drawing.with_bars(axes, places, errors, "x", ls="", label=settings, **style)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)

    return draw, 0.9 + 0.3 * len(names)


def conclusion(comparison: Comparison) -> str:
    """Say which estimator is the most accurate, and which are not shown to be behind it."""
    best = comparison.scores[comparison.best]
    error = error_with_interval(best.nmse)
    lead = f"The most accurate is {_name(best)}, {_SETTINGS[best.settings]}. Its error is {error}."
    if comparison.replicates < FEWEST_REPLICATES:
        return f"{lead} With under {FEWEST_REPLICATES} replicates, no difference is shown."
    close = [_name(score) for score in comparison.scores if not comparison.is_behind(score)]
    if others := [name for name in dict.fromkeys(close) if name != _name(best)]:
        return f"{lead} Its lead over {listing(others)} may be chance."
    return f"{lead} Every other estimator is shown to be worse."


def tuning_notes(comparison: Comparison) -> Iterator[str]:
    """Yield what the search chose for each of the user's own estimators, or that it had none."""
    tuned = {score.estimator for score in comparison.scores if score.settings == TUNED}
    for score in comparison.scores:
        if knobs := [knob for knob in score.recipe if knob not in shipped_knobs(score.recipe)]:
            if score.settings == TUNED:
                values = [f"{knob} = {format_value(score.recipe[knob])}" for knob in knobs]
                yield f"{score.estimator} was tuned to {listing(values)}."
            elif score.estimator not in tuned:
                yield (
                    f"{score.estimator} was not tuned, which may be unfair to it. Give it values "
                    f"to search for {listing(knobs)}."
                )


def comparison_sections(comparison: Comparison) -> list[Section]:
    """Build the page's sections: the figure and the table, with the tasks and recipes folded."""
    if not comparison.scores:
        return []
    draw, inches = _figure(comparison)
    picture: Picture = drawing.figure(
        draw, "Errors as in the table. Bars are 95% intervals.", row_inches=inches
    )
    cells = comparison.scores[0].cells
    tasks = list(map(_task, cells))

    def error_and_bias(cell: CellResult) -> str:
        return f"{describe_error(cell.accuracy.nmse)} [{cell.mean.value / cell.truth - 1:+.0%}]"

    by_task = [[_name(s), s.settings, *map(error_and_bias, s.cells)] for s in comparison.scores]
    recipes = [
        [_name(s), s.settings, describe_recipe(s.recipe, whole=True)] for s in comparison.scores
    ]
    blocks: list[Block] = [
        f"Each estimator with knobs to tune got {counted(comparison.proposals, 'proposal')}, on "
        "other tasks than these. Its best proposal is “tuned”, and its defaults are “untuned”.",
        *tuning_notes(comparison),
        picture,
        score_table(comparison),
        Table(
            ["estimator", "settings", *tasks],
            by_task,
            "",
            (0, 1),
            folded="Error [and bias] on each task",
        ),
        Table(["estimator", "settings", "recipe"], recipes, "", (0, 1, 2), folded="The recipes"),
    ]
    return [Section("The estimators compared", blocks)]


def comparison_files(comparison: Comparison) -> dict[str, bytes]:
    """Return the table and the figure in the formats that a paper needs, by file name."""
    if not comparison.scores:
        return {}
    table, (draw, inches) = score_table(comparison), _figure(comparison)
    contents = {
        "csv": as_csv(score_frame(comparison)).encode(),
        "ratios": as_csv(ratio_frame(comparison)).encode(),
        "md": as_markdown(table, "compare").encode(),
        "tex": as_latex(table, "compare").encode(),
        **drawing.figure_files(draw, ("pdf", "png"), row_inches=inches),
    }
    return {COMPARISON[kind]: content for kind, content in contents.items()}
