"""Calling a learner's functions, so that whatever they do wrong is a `UsageError`."""

import math
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.generalization.learner import Points, take
from studyrun.tasks.base import Array

# Sums of squares of larger losses would overflow.
_LARGEST_LOSS = 1e100


def call(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the learner's function `name`. What it raises is reported with its file and line."""
    try:
        return function(*arguments)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[:2][-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise UsageError(f"{name} raised {type(error).__name__} at {place}: {error}") from error


def drawn(points: Points, count: int) -> Points:
    """Check that each array of the drawn `points` has `count` rows, and return `points`."""
    if isinstance(points, tuple):
        return tuple(drawn(part, count) for part in points)
    length = next(iter(points.shape), None) if hasattr(points, "shape") else None
    if length != count:
        got = f"shape {tuple(points.shape)}" if hasattr(points, "shape") else type(points).__name__
        raise UsageError(
            f"draw must return an array with a row for each of the {count:,} points asked for, or "
            f"a tuple of such arrays, got {got}"
        )
    return points


def numbers(name: str, returned: Any) -> Array:
    """Convert what the learner's function `name` returned to floats, which must be finite."""
    try:
        values = floats(returned)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must return numbers: {error}") from None
    if returned is None or not np.isfinite(values).all():
        cause = "None" if returned is None else "NaN" if np.isnan(values).any() else "an infinity"
        raise UsageError(f"{name} returned {cause}. Did the fit diverge?")
    return values


def fitted_weights(model: Any) -> Array:
    """Copy what `fit` returned as floats, for a learner whose output noise is added to them."""
    try:
        weights = floats(model)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if model is None or not weights.size:
        raise UsageError(
            f"with output_noise, fit must return the weights as a number or one array, got "
            f"{model!r:.40}. Flatten the model there, and rebuild it in loss"
        )
    return weights


def require_one_shape(fitted: list[Array]) -> None:
    """Refuse weights whose shapes differ, since the shape would tell what the noise hides."""
    if len(shapes := sorted({weights.shape for weights in fitted})) > 1:
        raise UsageError(
            f"fit returned weights of shapes {shapes[0]} and {shapes[1]}. With output_noise "
            "they must have one shape, so pad them with zeros"
        )


def floats(values: Any) -> Array:
    """Copy an array, a list or a torch tensor on any device into a NumPy array of floats."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    return np.array(values, dtype=float)


def per_point_values(
    name: str, function: Callable[..., Any], model: Any, points: Points, n: int
) -> Array:
    """Evaluate a learner's loss or predictions on all the points of a supersample.

    Args:
        name: What error messages call the function: "loss" or "predict".
        function: Called as `function(model, points)`. It must give one finite number a point.
        model: The fitted model.
        points: The supersample's 2n points, with the two of each pair in consecutive rows.
        n: The number of pairs.

    Returns:
        The values, of shape (n, 2): a row for each pair.
    """
    values = numbers(name, call(name, function, model, take(points, np.arange(2 * n))))
    if values.shape not in ((2 * n,), (2 * n, 1)):
        raise UsageError(
            f"{name} must return one number for each of the {2 * n:,} points, got shape "
            f"{values.shape}"
        )
    return values.reshape(n, 2)


def require_range(losses: Array, loss_range: tuple[float, float]) -> None:
    """Refuse losses that are outside the learner's declared range, or too large to square."""
    low, high = loss_range
    for loss in losses.min(), losses.max():
        if not low <= loss <= high:
            raise UsageError(
                f"loss returned {float(loss)!r}, outside its declared range [{low:g}, {high:g}]. "
                "Clip the loss, or widen loss_range"
            )
        if math.fabs(loss) > _LARGEST_LOSS:
            raise UsageError(f"loss returned {loss:g}. Did the fit diverge?")
