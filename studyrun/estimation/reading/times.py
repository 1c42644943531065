"""Dates and times of day as people write them: 17/06/2024, 17 Jun 2024 14:30 or 2:30 PM."""

import re

import pandas as pd
import pyarrow as pa  # type: ignore[import-untyped]

from studyrun.errors import UsageError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:\d{4}|\d\d)"
_DATE = (
    rf"(?:\d{{4}}[-/. ]+(?:\d\d?|{_MONTH})[-/. ]+{_DAY}"
    rf"|(?:{_MONTH}[-/. ]+{_DAY}|\d\d?[-/.] ?\d\d?)[-/., ]+{_YEAR}"
    rf"|{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR})"
)
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_CLOCK = (
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
# Matches a lower-case date, a time of day, or both.
_TIME = rf"(?:(?:{_WEEKDAY})?(?P<date>{_DATE})(?:$|[t, ]+))?(?:{_CLOCK})?"

# Of a date whose parts have been set apart by single spaces.
_CLEAR_FORMATS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_YEAR_FIRST = ("%y %m %d",)


def looks_like_time(text: pd.Series) -> pd.Series:
    """Whether each cell is a time of day or starts with a date, even if it cannot be read."""
    return text.str.lower().str.fullmatch(rf"(?:{_WEEKDAY})?{_DATE}(?:[t, ].*)?|{_CLOCK}")


def to_times(text: pd.Series) -> pd.Series:
    """Read tidy text as instants or, if it has no dates, as times since midnight.

    Returns:
        NaT where a cell is neither, or is a date that does not exist.

    Raises:
        UsageError: If no cell shows in which order day, month and year are written.
    """
    if text.str.match(r"\d{4}-\d\d-\d\d").all():  # the usual case, and far faster
        instants = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if instants.notna().all():
            return instants
    # Arrow extracts far faster than Python's `re`, but gives "" for a part that is absent.
    parts = text.str.lower().astype(pd.ArrowDtype(pa.string())).str.extract(f"^{_TIME}$")
    parts = parts.astype("string").replace("", pd.NA)
    clock = _since_midnight(parts)
    if parts["date"].isna().all():
        return clock
    return _days(parts["date"]) + clock.mask(parts["hours"].isna(), pd.Timedelta(0))


def _since_midnight(parts: pd.DataFrame) -> pd.Series:
    def number(part: str) -> pd.Series:
        return parts[part].str.replace(",", ".").astype(float)

    hours = number("hours")
    # 36:15:00 is a duration, but 36:15 could be minutes and seconds.
    hours = hours.where((hours <= 24) | parts["seconds"].notna())
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * parts["half"].isin(["p"]))
    zone = 60 * number("zone_hours").fillna(0) + number("zone_minutes").fillna(0)
    minutes = 60 * hours + number("minutes") - zone.mask(parts["sign"].isin(["-"]), -zone)
    return pd.to_timedelta(60 * minutes + number("seconds").fillna(0), "s", errors="coerce")


def _days(dates: pd.Series) -> pd.Series:
    """The whole column has one order, which one date such as 17/06/2024 settles."""
    distinct = dates.dropna().drop_duplicates()
    spaced = distinct.map(lambda date: " ".join(_fields(date)))
    clear = _parsed(spaced, _CLEAR_FORMATS)
    day_first, month_first, year_first = (
        clear.fillna(_parsed(spaced, formats))
        for formats in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST)
    )
    days = max(day_first, month_first, key=pd.Series.count)
    alternatives = [day_first, month_first]
    # Most dates like 17/06/24 also fit with the year first, but then spread over three decades.
    if year_first.max() - year_first.min() < days.max() - days.min():
        alternatives.append(year_first)
    for other in alternatives:
        differs = (other != days) & days.notna()
        if other.count() == days.count() == len(distinct) and differs.any():
            at = int(differs.argmax())
            raise UsageError(
                f"has {distinct.iloc[at]!r} in row {distinct.index[at]}, which may be "
                f"{days.iloc[at]:%d %B %Y} or {other.iloc[at]:%d %B %Y}, and no other row "
                "shows which. Write the dates like 2024-01-31"
            )
    return days.set_axis(pd.Index(distinct)).reindex(pd.Index(dates)).set_axis(dates.index)


def _fields(date: str) -> list[str]:
    """`june 17th, 2024` gives jun, 17 and 2024."""
    return [field if field.isdigit() else field[:3] for field in re.findall(rf"\d+|{_MONTH}", date)]


def _parsed(dates: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    days = pd.Series(pd.NaT, dates.index, "datetime64[us]")
    for spelling in formats:
        days = days.fillna(pd.to_datetime(dates, format=spelling, errors="coerce"))
    return days
