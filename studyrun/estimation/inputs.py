"""From the arrays, tensors and data frames that `studyrun.estimate` takes to its variables."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import UsageError
from studyrun.estimation.reading.limits import check_size
from studyrun.estimation.variables import Variable, checked, require_finite, without_identifiers


def as_variable(data: Any, side: str) -> Variable:
    """Turn a user's data into a checked variable of numbers.

    Args:
        data: (rows, ...), an array, sparse matrix, tensor or data frame. Further axes are
            flattened into columns.
        side: its argument's name, for messages.
    """
    return data if isinstance(data, Variable) else checked(*_read(data, side))


def with_empty_cells(data: Any, side: str, identifiers: bool = False) -> Variable:
    """Like `as_variable`, but allow empty cells, and if so asked columns that identify the rows."""
    if isinstance(data, Variable):
        variable, row_names = data, np.arange(len(data))
    else:
        variable, row_names = _read(data, side)
    values = np.where(np.isnan(variable.values), 0, variable.values)
    require_finite(replace(variable, values=values), row_names)
    return variable if identifiers else without_identifiers(variable)


def as_groups(data: Any) -> Variable:
    """Read the labels of rows that belong together. They may well look like identifiers."""
    if isinstance(data, Variable):
        return data
    labels, row_names = _read(data, "groups")
    require_finite(labels, row_names)
    return labels


def as_numbers(data: Any, name: str) -> NDArray[np.floating]:
    """Read an array or a tensor of finite numbers, keeping its shape. `name` is for messages."""
    try:
        values = np.asarray(
            data.detach().cpu().double() if hasattr(data, "detach") else data, float
        )
    except TypeError, ValueError:
        raise UsageError(f"{name} must be an array of numbers, with rows of one shape") from None
    if not values.ndim or not values.size:
        raise UsageError(f"{name} must be an array with a row for each fit, got {data!r:.60}")
    if not (finite := np.isfinite(values).reshape(len(values), -1).all(1)).all():
        raise UsageError(f"{name} has a NaN or an infinity in row {finite.argmin()}. Mend that fit")
    return values


def _read(data: Any, side: str) -> tuple[Variable, NDArray[Any]]:
    """Also returns what the user would call the rows."""
    if hasattr(data, "detach"):  # a tensor: NumPy has no bfloat16, and no gradients
        check_size(math.prod(data.shape[:1]), math.prod(data.shape[1:]))
        data = data.detach().cpu().to_dense()
        data = data.double() if data.is_floating_point() else data
    if hasattr(data, "toarray"):  # a sparse matrix
        check_size(data.shape[0], math.prod(data.shape[1:]))
        data = data.toarray()
    if type(data).__module__.partition(".")[0] == "pandas":
        return _from_cells(data, side)
    if hasattr(data, "columns") and hasattr(data, "to_pandas"):  # Arrow and Polars
        return _from_cells(data.to_pandas(), side)
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise UsageError(f"the rows of {side} differ in length. Give each the same") from None
    if not array.ndim or not array.size:
        raise UsageError(f"{side} must be an array with one row a sample, got {data!r:.60}")
    width = math.prod(array.shape[1:])
    check_size(len(array), width)
    array = array.reshape(len(array), width)
    if array.dtype.kind not in "biuf":
        return _from_cells(array, side)
    values = np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan))
    return Variable(values, (False,) * width, _unnamed(side, range(width))), np.arange(len(values))


def _unnamed(side: str, places: Sequence[object]) -> tuple[str, ...]:
    return (side,) if len(places) == 1 else tuple(f"{side}[{place}]" for place in places)


def _from_cells(data: Any, side: str) -> tuple[Variable, NDArray[Any]]:
    # Plain arrays never wait for pandas.
    import pandas as pd

    from studyrun.estimation.reading.cells import encode

    frame = pd.DataFrame(data)
    if frame.columns.dtype.kind == "i":  # no one named them
        frame.columns = pd.Index(_unnamed(side, frame.columns.tolist()))
    check_size(*frame.shape)
    if frame.empty:
        raise UsageError(f"{side} is empty: it has the shape {frame.shape}")
    return encode(frame), frame.index.to_numpy()
