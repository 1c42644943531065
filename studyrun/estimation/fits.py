"""The fits behind one estimate: on all the rows, on fewer, and on shuffled ones."""

from dataclasses import replace

import numpy as np

from studyrun.estimation.independence import p_value
from studyrun.estimation.question import Question
from studyrun.estimation.result import CurvePoint, Unit
from studyrun.estimation.verdicts import Evidence
from studyrun.estimators.auto.estimator import FEWEST_ROWS
from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Progress
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.time_limit import TimeLimit, out_of_time
from studyrun.seeds import generator

_CURVE_SHUFFLES = 4  # estimates under the null, at each size
_CURVE_HALVINGS = 4


class Fits:
    """Makes them one after another, and counts their progress in rows.

    Args:
        question: The rows, in random order.
        recipe, seed, device: How to estimate.
        with_curve: Whether to go on to ever fewer rows, each beside shuffled ones.
        on_progress: Gets the share that is done.
    """

    def __init__(
        self,
        question: Question,
        recipe: Recipe,
        seed: int,
        device: str | None,
        with_curve: bool,
        on_progress: Progress,
    ) -> None:
        self._question, self._recipe, self._seed, self._device = question, recipe, seed, device
        self._shuffles, self._on_progress = _CURVE_SHUFFLES if with_curve else 0, on_progress
        fewest = FEWEST_ROWS * (2 if question.grouping else 1)  # groups fill the folds unevenly
        fewest = max(fewest, recipe.estimator.fewest_rows(recipe))
        halvings = range(1, 1 + (_CURVE_HALVINGS if with_curve else 1))
        self._fewer = [
            len(question) >> times for times in halvings if len(question) >> times >= fewest
        ]
        self._all_rows = (len(question) + sum(self._fewer)) * (1 + self._shuffles)
        self._rows_done, self._shown = 0, 0.0
        self._by_size: dict[int, Information] = {}

    def evidence(self, limit: TimeLimit) -> Evidence:
        """Test and estimate on all the rows, and make the further estimates that check that one."""
        question = self._question
        chance, self._by_size = self._p_value(), {len(question): self._fit(question)}
        columns = sum(side.width for side in question.sides.values())
        evidence = Evidence(
            self._by_size[len(question)],
            chance,
            columns,
            bool(question.given),
            clusters=question.clusters,
        )
        if evidence.needs_a_null:
            shuffled = question.under_the_null(generator(self._seed, "bias"))
            evidence = replace(evidence, null=self._in_time(shuffled, limit))
        for rows in self._fewer if self._shuffles or evidence.may_rise else ():
            if found := self._in_time(question.take(np.arange(rows)), limit):
                self._by_size[rows] = found
        return replace(evidence, half=self._by_size.get(len(question) // 2))

    def curve(self, unit: Unit, limit: TimeLimit) -> list[CurvePoint]:
        """Return the estimates that `evidence` made, by rising size, with any shuffled ones."""
        points = []
        for rows, found in sorted(self._by_size.items()):
            part, rng = self._question.take(np.arange(rows)), generator(self._seed, "curve", rows)
            nulls = [self._in_time(part.under_the_null(rng), limit) for _ in range(self._shuffles)]
            value, low, high = (float(n / unit.nats) for n in (found.value, found.low, found.high))
            shuffled = [null.value / unit.nats for null in nulls if null]
            points.append(CurvePoint(rows, value, low, high, shuffled))
        return points

    def _p_value(self) -> float:
        question = self._question
        if not (question.x.width and question.y.width):
            return 1.0
        rng = generator(self._seed, "null")
        return p_value(question.x, question.y, question.given, rng, question.clusters)

    def _in_time(self, question: Question, limit: TimeLimit) -> Information | None:
        """None unless it finishes. One that was cut short would look like a rise, or no bias."""
        found = None if out_of_time() else self._fit(question)
        return None if limit.reached else found

    def _fit(self, question: Question) -> Information:
        def report(share: float) -> None:
            done = (self._rows_done + share * len(question)) / self._all_rows
            self._shown = min(1.0, max(self._shown, done))  # it never falls back
            self._on_progress(self._shown)

        with on_device(self._device):
            found = question.information(self._recipe, self._seed, report)
        self._rows_done += len(question)
        return found
