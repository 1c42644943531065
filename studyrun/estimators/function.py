"""A user's plain function as an estimator."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Estimator, Fitted, Progress, Sample
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob
from studyrun.seeds import generator
from studyrun.tasks import Pairs

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_SEED = "seed"
_SEEDS = 2**32  # scikit-learn and NumPy's older generator take no larger one
_PARTS = 8  # into which the rows are cut, to measure the spread of a function's estimates


class FunctionEstimator(Estimator):
    """Wraps `function(x, y, *, knob=default, …) -> float`, which gets arrays of (rows, columns).

    Each keyword whose default is a number, text, a flag or None is a knob. One named `seed` gets
    the replicate's seed.

    Example:
        >>> def squared_correlation(x, y, *, scale=0.5):
        ...     return scale * np.corrcoef(x[:, 0], y[:, 0])[0, 1] ** 2
        >>> [knob.name for knob in FunctionEstimator(squared_correlation).knobs]
        ['scale']
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.title = getattr(function, "__name__", repr(function))
        signature = inspect.signature(function)
        self._takes_seed = _SEED in signature.parameters
        try:
            signature.bind("x", "y", **({_SEED: 0} if self._takes_seed else {}))
        except TypeError as error:
            raise UsageError(
                f"an estimator must be like function(x, y, *, knob=default), but: {error}"
            ) from None
        self.knobs = [
            Knob(parameter.name, _default(parameter))
            for parameter in list(signature.parameters.values())[2:]
            if parameter.name != _SEED and _is_knob(parameter.default)
        ]

    def estimate(
        self, sample: Sample, recipe: Recipe, seed: int, on_progress: Progress
    ) -> Information:
        """Call the function on all the rows, and on disjoint subsets to get an interval.

        The interval reflects the spread between the subsets. It does not allow for bias.
        """
        from scipy.special import stdtrit

        pairs = sample.numeric()
        value = self._call(pairs, recipe, seed)
        parts = np.array_split(generator(seed, "parts").permutation(len(pairs.x)), _PARTS)
        spread = np.std([self._call(pairs.take(rows), recipe, seed) for rows in parts], ddof=1)
        half_width = float(stdtrit(_PARTS - 1, 0.975) * spread) / math.sqrt(_PARTS)
        if not math.isfinite(value + half_width):
            raise UsageError(f"{self.title} returned no finite value on these rows, or on a part")
        pointwise = np.full(len(pairs.x), value)
        return Information(value, value - half_width, value + half_width, pointwise, self.title)

    def _fit_one(self, sample: Sample, recipe: Recipe, seed: int) -> list[Fitted]:
        # Replicates show the spread themselves, so the function is called only once.
        return [Fitted(self._call(sample.numeric(), recipe, seed))]

    def _call(self, pairs: Pairs, recipe: Recipe, seed: int) -> float:
        keywords = {knob.name: recipe[knob.name] for knob in self.knobs}
        if self._takes_seed:
            keywords[_SEED] = seed % _SEEDS
        returned = self._function(pairs.x.copy(), pairs.y.copy(), **keywords)
        try:
            return float(returned.item() if hasattr(returned, "item") else returned)
        except (TypeError, ValueError, RuntimeError):
            raise UsageError(
                f"{self.title} must return one number in nats, and returned {returned!r:.60}"
            ) from None


def as_estimator(given: Any) -> Any:
    """Wrap a function as an `Estimator`, or instantiate a subclass. Return others as is."""
    if isinstance(given, type):
        return given() if issubclass(given, Estimator) else given
    return FunctionEstimator(given) if callable(given) else given


def _is_knob(default: object) -> bool:
    if isinstance(default, float):
        return math.isfinite(default)
    return default is None or isinstance(default, bool | int | str)


def _default(parameter: inspect.Parameter) -> Any:
    """`width: float = 1` is any number, though its default is whole."""
    is_float = parameter.annotation in (float, "float") and parameter.default is not None
    return float(parameter.default) if is_float else parameter.default
