"""`studyrun.estimate`: the mutual information in a user's data, with its verdict."""

from dataclasses import replace
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimation.independence import p_value
from studyrun.estimation.inputs import as_groups, as_variable
from studyrun.estimation.question import Question
from studyrun.estimation.result import BITS, NATS, CurvePoint, Estimate, Verdict
from studyrun.estimation.rows.checks import for_recipe, with_rows_checked
from studyrun.estimation.verdicts import Evidence
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Progress
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import AUTO, Recipe
from studyrun.seeds import generator
from studyrun.settings import SEED
from studyrun.tasks import Need
from studyrun.tuning.advice.nearest import recipe_for

_CURVE_SHUFFLES = 4  # estimates under the null, at each size
_CURVE_HALVINGS = 4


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
    on_progress: Progress = lambda share_done: None,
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
        on_progress: gets the share that is done.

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

    sizes = [len(question) >> halvings for halvings in range(1 + (_CURVE_HALVINGS if curve else 1))]
    fewest = FEWEST_ROWS * (2 if question.grouping else 1)  # groups fill the folds unevenly
    sizes = [rows for rows in sizes if rows >= fewest or rows == len(question)]
    shuffles = _CURVE_SHUFFLES if curve else 0
    fit = _Fits(chosen, seed, device, sum(sizes) * (1 + shuffles), on_progress)
    evidence = Evidence(
        fit(question),
        _tested(question, seed),
        sum(widths),
        bool(question.given),
        clusters=question.clusters,
    )
    if evidence.needs_a_null:
        evidence = replace(evidence, null=fit(question.under_the_null(generator(seed, "bias"))))
    found = {len(question): evidence.found}
    if curve or evidence.may_rise:
        found |= {rows: fit(question.take(np.arange(rows))) for rows in sizes[1:]}
        evidence = replace(evidence, half=found.get(len(question) // 2))

    points = []
    for rows, information in sorted(found.items()):
        part, rng = question.take(np.arange(rows)), generator(seed, "curve", rows)
        nulls = [fit(part.under_the_null(rng)).value / unit.nats for _ in range(shuffles)]
        nats = (information.value, information.low, information.high)
        if rows == len(question):
            nats = evidence.estimate
        value, low, high = (float(amount / unit.nats) for amount in nats)
        points.append(CurvePoint(rows, value, low, high, nulls))
    on_progress(1.0)

    pointwise, shares = np.full(len(asked), np.nan), evidence.found.pointwise / unit.nats
    pointwise[question.origins] = shares + points[-1].value - shares.mean()
    verdicts = list(evidence.verdicts(unit))
    warnings = [reason for _, reason in verdicts] + row_notes + recipe_notes + method_notes
    return Estimate(
        value=points[-1].value,
        low=points[-1].low,
        high=points[-1].high,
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
    )


def _tested(question: Question, seed: int) -> float:
    if not (question.x.width and question.y.width):
        return 1.0
    rng = generator(seed, "null")
    return p_value(question.x, question.y, question.given, rng, question.clusters)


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


class _Fits:
    """Estimates one after another, whose progress is counted in rows."""

    def __init__(
        self, recipe: Recipe, seed: int, device: str | None, rows: int, on_progress: Progress
    ) -> None:
        self._recipe, self._seed, self._device = recipe, seed, device
        self._rows, self._done, self._on_progress = rows, 0, on_progress

    def __call__(self, question: Question) -> Information:
        def report(share: float) -> None:
            self._on_progress(min(1.0, (self._done + share * len(question)) / self._rows))

        with on_device(self._device):
            found = question.information(self._recipe, self._seed, report)
        self._done += len(question)
        return found
