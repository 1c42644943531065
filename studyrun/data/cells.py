"""A data frame's cells as numbers: measurements as they are, and labels as codes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from studyrun.data.numerals import is_missing, tidy, to_numbers, typed
from studyrun.data.variables import Variable
from studyrun.errors import UsageError
from studyrun.tasks.base import Array

# With a larger share of numbers, a column's other cells are slips and not labels.
_SHARE_OF_NUMBERS = 0.2
# A number that a spreadsheet has dressed: 20.4%, $50, (1,200.00) or 3,5.
_AMOUNT = r"[-−+(]?[$€£¥₹]? ?[-−]?[0-9][0-9.,' ]*[%$€£¥₹]?\)?"
# A date in any usual spelling: 31/01/2024, 2024/1/31, 31 Jan 2024 or January 31, 2024.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]|{_MONTH} \d\d?,? )\d{{1,4}}\b", re.IGNORECASE
)


def encode(frame: pd.DataFrame, categorical: Collection[str] = ()) -> Variable:
    """Missing cells become NaN."""
    values = np.empty(frame.shape, order="F")
    nominal, notes = [], []
    for place, (name, cells) in enumerate(frame.items()):
        as_labels = name in categorical or isinstance(cells.dtype, pd.CategoricalDtype)
        numbers = None if as_labels else _measurements(str(name), cells)
        nominal.append(numbers is None)
        if numbers is None:
            numbers, labels = _codes(cells)
            notes += _near_twins(str(name), labels)
            notes += [] if as_labels else _unread_dates(str(name), labels)
        values[:, place] = numbers
    return Variable(values, tuple(nominal), tuple(map(str, frame.columns)), tuple(notes))


def _measurements(name: str, cells: pd.Series) -> Array | None:
    """None for a column of labels."""
    if cells.dtype.kind == "c":
        raise UsageError(f"column {name!r} is complex. Give its two parts as two columns")
    if cells.dtype == object and not cells.map(pd.api.types.is_scalar).all():
        raise UsageError(f"column {name!r} holds lists. Give each of their entries a column")
    cells = typed(cells, ".")
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    if cells.dtype.kind in "mM":
        return _seconds(cells)
    text = tidy(cells)
    present = ~is_missing(text)
    if not present.any():
        return None
    if text[present].str.lower().isin(["true", "false"]).all():
        return np.where(present, text.str.lower() == "true", np.nan)
    if text[present].str.match(r"\d{4}-\d\d-\d\d").all():
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if dates[present].notna().all():
            return _seconds(dates)
    is_number = to_numbers(text).notna()
    is_amount = text.str.fullmatch(_AMOUNT)
    if (is_number | is_amount)[present].mean() < _SHARE_OF_NUMBERS:
        return None
    slips = text[present & ~is_number]
    raise UsageError(
        f"column {name!r} holds numbers, but row {slips.index[0]} has {slips.iloc[0]!r:.60}. "
        "Write plain numbers, or dates like 2024-01-31. If they are all labels, mark the column "
        "--categorical"
    )


def _seconds(times: pd.Series) -> Array:
    return np.asarray((times - times.min()).dt.total_seconds(), float)


def _codes(cells: pd.Series) -> tuple[Array, list[str]]:
    """The commonest first, so that the order of the rows changes nothing."""
    text = tidy(cells)
    counts = text[text != ""].value_counts().sort_index()
    labels = counts.sort_values(ascending=False, kind="stable").index
    codes = labels.get_indexer(pd.Index(text))
    return np.where(codes < 0, np.nan, codes), list(labels)


def _unread_dates(name: str, labels: list[str]) -> list[str]:
    """They are not parsed, since 01/02/2024 could be either of two days."""
    dates = list(filter(_DATE.match, labels))
    if len(dates) <= len(labels) / 2:
        return []
    return [
        f"Column {name!r} looks like dates, such as {dates[0]!r}, but was taken as unordered "
        "labels. To measure time, make every cell a real date written like 2024-01-31."
    ]


def _near_twins(name: str, labels: list[str]) -> list[str]:
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(re.sub(r"\s+|\.$", "", label.casefold()), label)
        if twin != label:
            return [f"Column {name!r} has both {twin!r} and {label!r}, taken as different labels."]
    return []
