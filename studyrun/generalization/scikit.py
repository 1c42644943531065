"""A scikit-learn estimator and a table, as a learner."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import UsageError, require
from studyrun.generalization.learner import Learner, take
from studyrun.settings import one_of
from studyrun.tasks.base import Array

TableRows = NDArray[np.integer]

_MISSING = ("None", "nan", "<NA>", "NaT")


def _zero_one(model: Any, x: Any, y: Array) -> Any:
    return np.ravel(model.predict(x)) != y


def _brier(model: Any, x: Any, y: Array) -> Any:
    """Halved, so that it lies in [0, 1]. A class that the model never saw has probability 0."""
    hits = model.classes_ == y[:, None]
    squares = ((model.predict_proba(x) - hits) ** 2).sum(1) + ~hits.any(1)
    return (squares / 2).clip(max=1)


def _squared(model: Any, x: Any, y: Array) -> Any:
    return (np.ravel(model.predict(x)) - y) ** 2


def _absolute(model: Any, x: Any, y: Array) -> Any:
    return np.abs(np.ravel(model.predict(x)) - y)


# The first of each is the default.
_CLASSIFIER_LOSSES = {"zero-one": _zero_one, "brier": _brier}
_REGRESSOR_LOSSES = {"squared": _squared, "absolute": _absolute}


def from_estimator(estimator: Any, x: Any, y: Any, loss: str | None = None) -> Learner:
    """A learner that fits a scikit-learn estimator to distinct rows of a table.

    Args:
        estimator: A classifier, a regressor or a pipeline. Each fit is of a clone.
        x: Whatever the estimator takes, with a row for each value of `y`.
        y: The target, of shape (rows,).
        loss: "zero-one" (the default) or "brier" for a classifier, and "squared" (the default) or
            "absolute" for a regressor.

    Example:
        >>> learner = from_estimator(SVC(), *load_iris(return_X_y=True))  # doctest: +SKIP
    """
    from sklearn.base import clone, is_classifier  # type: ignore[import-untyped]

    x, y = x if hasattr(x, "shape") else np.asarray(x), np.asarray(y)
    require(y.ndim == 1, "the target", "one column", y.shape)
    require(x.shape[:1] == y.shape, "the table's rows", f"{len(y):,}, as in the target", x.shape)
    require(len(y) >= 2, "the table's rows", "at least 2", len(y))
    classifies = is_classifier(estimator)
    losses = _CLASSIFIER_LOSSES if classifies else _REGRESSOR_LOSSES
    loss = one_of(losses).check("this estimator's loss", loss or next(iter(losses)))
    y = _target(y, classifies)
    names = np.unique(y) if y.dtype.kind == "U" else None
    table = _Table(clone(estimator), x, y, names, losses[loss])
    return Learner(
        table.draw,
        table.fit,
        table.loss,
        loss_range=(0, 1 if classifies else math.inf),
        predict=table.predict,
        weights=table.weights,
        features=table.features,
        table_rows=len(y),
    )


def _target(y: NDArray[Any], classifies: bool) -> NDArray[Any]:
    if missing := sum(str(value) in _MISSING for value in y if not isinstance(value, str)):
        raise UsageError(f"the target is missing in {missing:,} rows. Drop those rows")
    if classifies:
        # Classes keep their own numbers or names, which a `class_weight` may refer to.
        return y if y.dtype.kind in "biuf" else y.astype(str)
    try:
        return y.astype(float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the target of a regressor must be numbers: {error}") from None


@dataclass(frozen=True)
class _Table:
    """Its points are row numbers, so that text and data frames reach a pipeline as they are."""

    estimator: Any
    x: Any
    y: NDArray[Any]
    names: NDArray[np.str_] | None  # of the classes, if they are not numbers
    pointwise_loss: Callable[[Any, Any, Array], Any]

    def draw(self, count: int, rng: np.random.Generator) -> TableRows:
        # With replacement, a ghost could be a training row, and memorising would look harmless.
        return rng.choice(len(self.y), count, replace=False)

    def fit(self, rows: TableRows, rng: np.random.Generator) -> Any:
        from sklearn.base import clone

        # A `random_state` of None draws from NumPy's global generator, which each fit seeds.
        return clone(self.estimator).fit(self._inputs(rows), self.y[rows])

    def loss(self, model: Any, rows: TableRows) -> Any:
        return self.pointwise_loss(model, self._inputs(rows), self.y[rows])

    def predict(self, model: Any, rows: TableRows) -> Any:
        return self._as_numbers(np.ravel(model.predict(self._inputs(rows))))

    def weights(self, model: Any) -> Array:
        """Only a linear model's are known."""
        linear = isinstance(getattr(model, "coef_", None), np.ndarray)
        return np.append(model.coef_, getattr(model, "intercept_", [])) if linear else np.empty(0)

    def features(self, rows: TableRows) -> Any:
        return self._inputs(rows), self._as_numbers(self.y[rows])

    def _inputs(self, rows: TableRows) -> Any:
        return take(self.x, rows)

    def _as_numbers(self, labels: NDArray[Any]) -> Any:
        return labels if self.names is None else np.searchsorted(self.names, labels)
