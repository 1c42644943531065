"""A data frame's cells as numbers: measurements as they are, and labels as codes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from studyrun.errors import UsageError
from studyrun.estimation.reading.numerals import is_missing, numbers_in, tidy, to_numbers
from studyrun.estimation.reading.times import looks_like_time, to_times
from studyrun.estimation.variables import Variable
from studyrun.tasks.base import Array

# With a larger share of numbers or of times, a column's other cells are slips and not labels.
_SHARE_OF_MEASUREMENTS = 0.2
# A number that a spreadsheet has dressed: 20.4%, $50, (1,200.00) or 3,5.
_AMOUNT = r"[-−+(]?[$€£¥₹]? ?[-−]?[0-9][0-9.,' ]* ?[%$€£¥₹]?\)?"


def encode(
    frame: pd.DataFrame,
    categorical: Collection[str] = (),
    decimal_mark: str = ".",
    if_labels: str = "give the column pandas' `category` type",
) -> Variable:
    """Decide what each column means, and turn it into numbers. Missing cells become NaN.

    Args:
        frame: Its index holds what the user would call the rows.
        categorical: Columns of labels, whatever they look like. So are those of `category` type.
        decimal_mark: Of the numbers that are written as text.
        if_labels: How the user can say that a column holds labels, to end a message with.
    """
    values = np.empty(frame.shape, order="F")
    nominal, notes = [], []
    for place, (name, cells) in enumerate(frame.items()):
        as_labels = name in categorical or isinstance(cells.dtype, pd.CategoricalDtype)
        numbers = None if as_labels else _measurements(str(name), cells, decimal_mark, if_labels)
        nominal.append(numbers is None)
        if numbers is None:
            numbers, labels = _codes(cells)
            notes += _near_twins(str(name), labels)
        values[:, place] = numbers
    return Variable(values, tuple(nominal), tuple(map(str, frame.columns)), tuple(notes))


def _measurements(name: str, cells: pd.Series, mark: str, if_labels: str) -> Array | None:
    """None for a column of labels."""
    cells = cells.infer_objects()
    if cells.dtype.kind == "c":
        raise UsageError(f"column {name!r} is complex. Give its two parts as two columns")
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    if cells.dtype.kind in "mM":
        return _seconds(cells)
    if cells.dtype == object and not cells.map(pd.api.types.is_scalar).all():
        raise UsageError(f"column {name!r} holds lists. Give each of their entries a column")
    present = ~is_missing(tidy(cells)).to_numpy(bool)
    try:
        written = _written_measurements(cells[present], mark) if present.any() else None
    except UsageError as error:
        raise UsageError(f"column {name!r} {error}. If they are all labels, {if_labels}") from None
    if written is None:
        return None
    values = np.full(len(cells), np.nan)
    values[present] = written
    return values


def _written_measurements(cells: pd.Series, mark: str) -> Array | None:
    """Of text with no cell missing. A message goes on from the column's name."""
    text = tidy(cells)
    lower = text.str.lower()
    if lower.isin(["true", "false"]).all():
        return np.asarray(lower == "true", float)
    if looks_like_time(text).mean() >= _SHARE_OF_MEASUREMENTS:
        values = _seconds(to_times(text))
        kind, remedy = "dates or times", "Write real dates like 2024-01-31, and times like 14:30:00"
    else:
        values = numbers_in(cells, mark).to_numpy(float)
        kind, remedy = "numbers", "Write plain numbers"
        if (~np.isnan(values) | text.str.fullmatch(_AMOUNT)).mean() < _SHARE_OF_MEASUREMENTS:
            return None
    slips = text[np.isnan(values)]
    if len(slips):
        raise UsageError(
            f"holds {kind}, but row {slips.index[0]} has {slips.iloc[0]!r:.60}. {remedy}"
        )
    return values


def _seconds(times: pd.Series) -> Array:
    """Since the earliest."""
    return np.asarray((times - times.min()).dt.total_seconds(), float)


def _codes(cells: pd.Series) -> tuple[Array, list[str]]:
    """The commonest first, so that the order of the rows changes nothing."""
    text = tidy(cells)
    counts = text[text != ""].value_counts().sort_index()
    labels = counts.sort_values(ascending=False, kind="stable").index.to_series()
    # NA is a label among words, but among numbers it stands for one that is missing.
    known = labels[~is_missing(labels)]
    if len(known) and to_numbers(known).notna().all():
        labels = known
    codes = labels.index.get_indexer(pd.Index(text))
    return np.where(codes < 0, np.nan, codes), list(labels)


def _near_twins(name: str, labels: list[str]) -> list[str]:
    """Labels that differ only in case, in spacing, or in an ending like `.` or `.0`."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(re.sub(r"\s+|\.0*$", "", label.casefold()), label)
        if twin != label:
            return [f"Column {name!r} has both {twin!r} and {label!r}, taken as different labels."]
    return []
