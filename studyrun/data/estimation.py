"""`studyrun.estimate`: the mutual information in a user's data, with its verdict."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.data.guidelines import recipe_for
from studyrun.data.independence import p_value
from studyrun.data.question import Progress, Question
from studyrun.data.result import BITS, NATS, Estimate, Point, Verdict
from studyrun.data.thinning import thinned
from studyrun.data.variables import as_variable
from studyrun.data.verdicts import Evidence
from studyrun.errors import UsageError
from studyrun.estimators.information import Information
from studyrun.estimators.layout import FEWEST_ROWS
from studyrun.estimators.recipe import AUTO, Recipe
from studyrun.seeds import generator
from studyrun.settings import SEED

CURVE_SHUFFLES = 4
_CURVE_HALVINGS = 4


def estimate(
    x: Any,
    y: Any,
    seed: int = 0,
    *,
    given: Any = None,
    recipe: str | Path | Recipe = AUTO,
    regime: str | None = None,
    bits: bool = False,
    independent_rows: bool = False,
    curve: bool = False,
    on_progress: Progress = lambda share_done: None,
) -> Estimate:
    """I(x; y), or I(x; y | given), from arrays, tensors or data frames with one row a sample.

    `recipe` is a name, a recipe file, or a study's guidelines.json, in which `regime` may name the
    guideline. `independent_rows` skips the checks on rows. `curve` also estimates from ever fewer
    rows, and from shuffled ones. A mistake in the input raises `UsageError`.
    """
    seed, unit = SEED.check("seed", seed), BITS if bits else NATS
    named = {"x": x, "y": y} if given is None else {"x": x, "y": y, "given": given}
    asked = Question(*(as_variable(data, side) for side, data in named.items()))
    asked.check()
    if len(asked) < FEWEST_ROWS:
        raise UsageError(f"too few rows: {len(asked)}. An estimate needs at least {FEWEST_ROWS}")
    question, row_notes = (asked, []) if independent_rows else thinned(asked)
    question = question.essential(generator(seed, "rows"))
    widths = [side.width for side in question.sides.values()]
    chosen, recipe_notes = recipe_for(recipe, regime, len(question), max(widths))

    sizes = [len(question) >> halvings for halvings in range(1 + (_CURVE_HALVINGS if curve else 1))]
    sizes = [rows for rows in sizes if rows >= FEWEST_ROWS or rows == len(question)]
    shuffles = CURVE_SHUFFLES if curve else 0
    fit = _Fits(chosen, seed, sum(sizes) * (1 + shuffles), on_progress)
    found = {len(question): fit(question)}
    chance = 1.0
    if question.x.width and question.y.width:
        chance = p_value(question.x, question.y, question.given, generator(seed, "null"))
    evidence = Evidence(found[len(question)], chance, sum(widths), question.given is not None)
    if curve or (
        evidence.dependent and not (evidence.found.at_ceiling or evidence.found.parametric)
    ):
        found |= {rows: fit(question.take(np.arange(rows))) for rows in sizes[1:]}
        evidence = replace(evidence, half=found.get(len(question) // 2))

    points = []
    for rows, own in sorted(found.items()):
        part, rng = question.take(np.arange(rows)), generator(seed, "curve", rows)
        nulls = [fit(part.under_the_null(rng)).value / unit.nats for _ in range(shuffles)]
        ends = evidence.interval if rows == len(question) else (own.low, own.high)
        value, low, high = (float(nats / unit.nats) for nats in (own.value, *ends))
        points.append(Point(rows, value, low, high, nulls))
    on_progress(1.0)

    verdicts = list(evidence.verdicts(unit))
    warnings = [reason for _, reason in verdicts] + row_notes + recipe_notes
    if chosen.effective().skip:
        warnings.append(
            "No network was tried, so the truth may lie far above this interval where columns "
            "interact. The recipe auto tries them."
        )
    warnings += [note for side in asked.sides.values() for note in side.notes]
    warnings += [
        f"All of {name} is constant, so it holds no information."
        for name, side in question.sides.items()
        if not side.width
    ]
    if evidence.conditional:
        warnings.append(
            "A conditional estimate is a difference of two estimates. It is no bound, and can err "
            "either way by more than its interval."
        )
    return Estimate(
        value=points[-1].value,
        low=points[-1].low,
        high=points[-1].high,
        unit=unit.name,
        verdict=verdicts[0][0] if verdicts else Verdict.DEPENDENT,
        warnings=warnings,
        p_value=chance,
        rows=len(asked),
        rows_used=len(question),
        method=evidence.found.method,
        recipe=chosen.table(),
        curve=points,
    )


class _Fits:
    """Estimates one after another, whose progress is counted in rows."""

    def __init__(self, recipe: Recipe, seed: int, rows: int, on_progress: Progress) -> None:
        self._recipe, self._seed, self._on_progress = recipe, seed, on_progress
        self._rows, self._done = rows, 0

    def __call__(self, question: Question) -> Information:
        def report(share: float) -> None:
            self._on_progress((self._done + share * len(question)) / self._rows)

        found = question.information(self._recipe, self._seed, report)
        self._done += len(question)
        return found
