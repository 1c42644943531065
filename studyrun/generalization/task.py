"""Any learner with noise on its weights, as a task whose truth comes from a bracket.

| quantity | information  | x                 | y                                       |
| mi       | I(W; S)      | S, point by point | W                                       |
| ismi     | I(W; Z_1)    | Z_1               | W                                       |
| cmi      | I(W; R | S±) | R, as ±1          | W, the points for +1, and those for −1  |
"""

import inspect
import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from studyrun.errors import UsageError, located, require
from studyrun.generalization import checked
from studyrun.generalization.brackets import MOST_WEIGHTS, bracket
from studyrun.generalization.checkpoints import at_checkpoint
from studyrun.generalization.learner import OUTPUT_NOISE, REFITS, Learner, Points
from studyrun.generalization.refits import Refits
from studyrun.generalization.shipped import LEARNERS, Shipped
from studyrun.generalization.supersamples import (
    draw_points,
    features,
    global_generators_kept,
    seeded,
)
from studyrun.registry import UserCode
from studyrun.settings import Rule, one_of, setting, whole
from studyrun.sources import code_digest
from studyrun.tasks.base import Array, Need, Pairs, Task, Truth

# The truth's error may be this share of the least error of an estimate, so on average it adds
# at most a quarter of the floor to an MSE.
_SHARE_OF_FLOOR = 0.5
_HOPELESS = 30  # times the refits. A bracket that needs more is too near log K
_ROUNDING = 1e-6  # nats
_PILOT_ROWS = 16
_LEARNER = Rule(
    "a learner's name, such as median or file.py:learner",
    lambda value: isinstance(value, str | Learner) or callable(value),
)
# A truth takes seconds, and every trial builds its cells anew. The task is kept with it, so
# that its learner's address passes to no other object.
_TRUTHS: dict[Hashable, tuple[Truth, Task]] = {}


@dataclass(frozen=True)
class LearnerTask(Task):
    """The task `learner`: what a learner's noisy weights W reveal about its training set.

    Attributes:
        learner: A shipped learner's name, or `file.py:name` for a `Learner` or a function that
            returns one. From Python, the object itself will do.
        quantity: "mi", "ismi" or "cmi", as in the table above.
        n: N, the size of the training set.
        noise: σ_ε, which is added to each weight in place of the learner's own `output_noise`.
        dimension: Passed to a shipped learner or a function that takes it.
        refits: The budget behind the truth, as in a `Learner`.

    Example:
        >>> round(LearnerTask("median", "mi", n=20, noise=0.1).truth().value, 1)
        1.1
    """

    learner: Any = setting(_LEARNER)  # noqa: RUF009  (it returns a dataclass field)
    quantity: str = setting(one_of(["mi", "ismi", "cmi"]))
    n: int = setting(whole(1, 10_000))
    noise: float = setting(OUTPUT_NOISE)
    dimension: int = setting(whole(1, MOST_WEIGHTS), 1)
    refits: int = setting(REFITS, 300_000)
    finite = True

    def with_files(self, code: UserCode) -> "LearnerTask":
        named = replace(self, learner=LEARNERS.name_of(self.learner, code))
        vars(named)["_code"] = code  # no setting, so records hold no folder
        return named

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        if self.quantity == "cmi":
            return self.sample_contexts(rows, 1, rng)
        with self._running():
            fitting = seeded(int(rng.integers(2**63)))
            points, sets = self._refits.training_sets(rows, fitting)
            x = self._numbers(points, sets.size).reshape(rows, self.n, -1)
            w = self._noisy(self._refits.centres(points, sets, fitting), rng)
        return Pairs(x[:, 0] if self.quantity == "ismi" else x.reshape(rows, -1), w)

    def sample_contexts(self, contexts: int, rows_each: int, rng: np.random.Generator) -> Pairs:
        masks, outputs = [], []
        with self._running():
            fitting, refits = seeded(int(rng.integers(2**63))), self._refits
            for _ in range(contexts):
                points = draw_points(refits.learner, 2 * self.n, fitting)
                sets = refits.masked(rows_each, rng)
                halves = self._numbers(points, 2 * self.n).reshape(self.n, 2, -1).swapaxes(0, 1)
                w = self._noisy(refits.centres(points, sets, fitting), rng)
                masks.append(1.0 - 2 * (sets % 2))
                outputs.append(np.hstack([w, np.tile(halves.ravel(), (rows_each, 1))]))
        return Pairs(np.vstack(masks), np.vstack(outputs))

    def truth(self) -> Truth:
        if self._identity not in _TRUTHS:
            with self._running():
                self._require_a_truth()
                found = bracket(self._refits, self.quantity, self.refits)
            _TRUTHS[self._identity] = found.truth, self
        return _TRUTHS[self._identity][0]

    def require_truth_for(self, rows: int) -> None:
        truth = self.truth()
        allowed = _SHARE_OF_FLOOR * math.sqrt(truth.pmi_variance / rows) + _ROUNDING
        if (shortfall := (truth.standard_error / allowed) ** 2) <= 1:
            return
        remedies = [f"at most {int(rows / shortfall):,} samples"] if rows > 100 * shortfall else []
        if shortfall < _HOPELESS:
            remedies.insert(0, f"refits = {float(f'{2 * shortfall * self.refits:.1g}'):.0f}")
        raise UsageError(
            f"the {self.quantity.upper()} of {self.learner} at n = {self.n} and noise = "
            f"{self.noise:g} is known only as {truth.value:.3g} ± {truth.standard_error:.2g} nats, "
            f"too rough to score estimates from {rows:,} samples. Try "
            + ", or ".join([*remedies, "more noise"])
        )

    @property
    def has_contexts(self) -> bool:
        return self.quantity == "cmi"

    @cached_property
    def point_columns(self) -> int:
        with self._running():
            points = draw_points(self._refits.learner, 2, seeded("columns"))
            return len(self._numbers(points, 2).T)

    @cached_property
    def offers(self) -> frozenset[Need]:
        x = self._pilot.x
        met = {
            Need.SELECTION: self.quantity == "cmi",
            Need.EXCHANGEABLE: self.quantity != "ismi" and self._refits.learner.exchangeable,
            Need.DENSITIES: len(np.unique(x)) == x.size,
        }
        return frozenset(need for need in met if met[need])

    @cached_property
    def _code(self) -> UserCode:
        return UserCode()

    @cached_property
    def _pilot(self) -> Pairs:
        return self.sample(_PILOT_ROWS, np.random.default_rng(0))

    @cached_property
    def _identity(self) -> Hashable:
        """Equal where the truths are: the settings, the learner's code, and what it gives."""
        name = LEARNERS.name_of(self.learner, self._code)
        files = self._code.sources([name]).files.values()
        code = name, id(self._code.objects.get(name)), *map(code_digest, files)
        return astuple(replace(self, learner=name)), code, np.hstack(self._pilot).tobytes()

    @cached_property
    def _refits(self) -> Refits:
        made = LEARNERS.find(LEARNERS.name_of(self.learner, self._code), self._code)
        if callable(made) and "dimension" in inspect.signature(made).parameters:
            made = checked.call("making it", lambda: made(dimension=self.dimension))
        else:
            require(self.dimension == 1, "dimension", "left out for this learner", self.dimension)
            made = checked.call("making it", made) if callable(made) else made
        learner = made.learner() if isinstance(made, Shipped) else made
        if not isinstance(learner, Learner):
            got = type(learner).__name__
            raise UsageError(f"it must be a Learner, or a function that returns one, got {got}")
        learner.require_enough_rows(self.n)
        if learner.table_rows and self.quantity != "cmi":
            raise UsageError("MI and ISMI need independent draws. For a table, use quantity cmi")
        if learner.checkpoints:
            learner = at_checkpoint(learner, len(learner.checkpoints) - 1)
        fit, weights = learner.fit, learner.weights
        if weights and not learner.output_noise:  # its model may be any object
            learner = replace(learner, fit=lambda points, rng: weights(fit(points, rng)))
        return Refits(replace(learner, output_noise=self.noise), self.n, index=0)

    def _require_a_truth(self) -> None:
        weights = self._refits.count_weights()
        require(
            weights <= MOST_WEIGHTS, "the number of weights", f"at most {MOST_WEIGHTS}", weights
        )
        if self.quantity != "ismi" and self._refits.is_random():
            raise UsageError(
                f"fit is random, so its {self.quantity.upper()} has an upper bound but no truth. "
                "Fix its seed and add no noise in it, or use quantity ismi"
            )

    @contextmanager
    def _running(self) -> Iterator[None]:
        place = f"the learner {LEARNERS.name_of(self.learner, self._code)}"
        with global_generators_kept(), self._code.importable(), located(place):
            yield

    def _numbers(self, points: Points, count: int) -> Array:
        values = features(self._refits.learner, points, count)
        if not values.size:
            raise UsageError("its points are not all finite numbers. Give it `features`")
        return values

    def _noisy(self, centres: Array, rng: np.random.Generator) -> Array:
        return self.noise * (centres + rng.normal(size=centres.shape))
