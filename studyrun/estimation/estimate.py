"""`studyrun.estimate`: the mutual information in a user's data, with its verdict."""

import math
import time
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from studyrun.errors import UsageError, called_from
from studyrun.estimation.fits import Fits
from studyrun.estimation.inputs import as_groups, as_variable
from studyrun.estimation.question import Question
from studyrun.estimation.result import BITS, NATS, Estimate, Verdict
from studyrun.estimation.rows.checks import for_recipe, with_rows_checked
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.estimator import Progress
from studyrun.estimators.recipe import AUTO, Recipe
from studyrun.estimators.time_limit import time_limit
from studyrun.reporting.console import progress
from studyrun.seeds import generator
from studyrun.settings import POSITIVE, SEED
from studyrun.tasks import Need
from studyrun.tuning.advice.nearest import recipe_for

_DEFAULT_SECONDS = {"auto": 180.0, "density": 180.0}  # by method


@called_from("Python")
def estimate(
    x: Any,
    y: Any,
    seed: int = 0,
    *,
    given: Any = None,
    groups: Any = None,
    recipe: Any = AUTO,
    regime: str | None = None,
    bits: bool = False,
    independent_rows: bool = False,
    curve: bool = False,
    device: str | None = None,
    seconds: float | None = None,
    on_progress: Progress | None = None,
) -> Estimate:
    """The mutual information I(x; y), or I(x; y | given), with a 95% interval and a verdict.

    Args:
        x, y: (rows, ...), as arrays, sparse matrices, tensors or data frames. Rows are paired by
            position, and further axes are flattened into columns.
        seed: of the folds, the critics and the test.
        given: (rows, ...), what to condition on.
        groups: (rows,), labels of rows that belong together, such as one patient's visits.
        recipe: a recipe's name or file, a dict of knobs, a study's guidelines.json, or an
            estimator of your own as `function(x, y)`.
        regime: which guideline of that study. By default the nearest.
        bits: whether to answer in bits, and not nats.
        independent_rows: skips the checks for copied rows and for a time series.
        curve: also estimates from ever fewer rows, and from shuffled ones.
        device: where networks train: "cpu", "cuda" or "cuda:N". By default `auto` keeps to the CPU,
            and a neural recipe takes a GPU if there is one.
        seconds: after so long, it stops at its next step and returns its best estimate so far.
            By default 180 for `auto` and `density`, and no limit for other recipes or a `curve`.
        on_progress: gets the share that is done. By default, long work shows its progress.

    Returns:
        The value, its interval, a p-value against independence, a verdict and any warnings.

    Raises:
        UsageError: for a mistake in the input, with its remedy.

    Example:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
        >>> found = studyrun.estimate(x, 0.8 * x + 0.6 * noise)  # the truth is 0.511 nats
        >>> found.low < 0.511 < found.high
        True
    """
    seed, unit = SEED.check("seed", seed), BITS if bits else NATS
    started = time.monotonic()
    if seconds is not None and seconds != math.inf:
        seconds = POSITIVE.check("seconds", seconds)
    asked = Question(
        as_variable(x, "x"),
        as_variable(y, "y"),
        None if given is None else as_variable(given, "given"),
    )
    asked.check()
    if len(asked) < FEWEST_ROWS:
        raise UsageError(f"too few rows: {len(asked)}. An estimate needs at least {FEWEST_ROWS}")
    labels = None if groups is None else as_groups(groups)
    question, row_notes = with_rows_checked(asked, labels, independent_rows)
    question = question.essential(generator(seed, "rows"))
    widths = [side.width for side in question.sides.values()]
    chosen, recipe_notes = recipe_for(recipe, regime, len(question), max(widths))
    if chosen.estimator.needs(chosen) & {Need.SELECTION, Need.EXCHANGEABLE}:
        raise UsageError(
            f"the {chosen.critic} critic reads a learner's training points, and not plain columns. "
            "Give this recipe to `studyrun bounds`, or to studyrun.weight_information with arrays "
            "of the weights, masks and supersamples"
        )
    question, method_notes = for_recipe(question, chosen)

    if seconds is None:
        seconds = math.inf if curve else _DEFAULT_SECONDS.get(chosen.method, math.inf)
    with (
        nullcontext(on_progress) if on_progress else progress("estimating") as show,
        time_limit(seconds - (time.monotonic() - started)) as limit,
    ):
        fits = Fits(question, chosen, seed, device, curve, show)
        evidence = fits.evidence(limit)
        points = fits.curve(unit, limit)
        show(1.0)
    if limit.reached:
        evidence = replace(evidence, stopped_after=seconds)

    value, low, high = (float(nats / unit.nats) for nats in evidence.estimate)
    points[-1] = replace(points[-1], value=value, low=low, high=high)
    pointwise, shares = np.full(len(asked), np.nan), evidence.found.pointwise / unit.nats
    pointwise[question.origins] = shares + value - shares.mean()
    verdicts, certified = list(evidence.verdicts(unit)), evidence.found.certified
    warnings = [reason for _, reason in verdicts] + row_notes + recipe_notes + method_notes
    return Estimate(
        value=value,
        low=low,
        high=high,
        unit=unit.name,
        verdict=verdicts[0][0] if verdicts else Verdict.DEPENDENT,
        warnings=warnings + _caveats(asked, question, chosen),
        p_value=evidence.p_value,
        rows=len(asked),
        rows_used=len(question),
        method=evidence.found.method,
        recipe=chosen.to_dict(),
        curve=points,
        pointwise=pointwise,
        certified=None if certified is None else certified / unit.nats,
    )


def _caveats(asked: Question, question: Question, recipe: Recipe) -> list[str]:
    caveats = recipe.estimator.caveats(recipe)
    caveats += [note for side in asked.sides.values() for note in side.notes]
    caveats += [
        f"All of {name} is constant, so it holds no information."
        for name, side in question.sides.items()
        if not side.width
    ]
    if question.given:
        caveats.append(
            "A conditional estimate is a difference of two estimates. It is no bound, and can err "
            "either way by more than its interval."
        )
    return caveats
