"""Formatting numbers, intervals, durations and lists for reports and messages."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Interval:
    """A `value`, and the `low` and `high` ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __truediv__(self, scale: float) -> Interval:
        factor = 1 / scale if scale else math.nan
        return Interval(self.value * factor, self.low * factor, self.high * factor)

    def exp(self) -> Interval:
        """The exponential of the value and of both ends."""
        with np.errstate(over="ignore"):
            return Interval(*np.exp([self.value, self.low, self.high]).tolist())


def format_number(value: float, digits: int = 2) -> str:
    """Format a measured number to `digits` significant digits, with no exponent if that is short.

    Example:
        >>> format_number(12345.6), format_number(-0.01234, 3)
        ('12,000', '−0.0123')
    """
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0:
        return "0"
    if not 1e-4 <= abs(rounded) < 1e7:
        return f"{rounded:.{digits - 1}e}".replace("-", "−")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{rounded:,.{decimals}f}".replace("-", "−")


def format_span(interval: Interval, digits: int = 2) -> str:
    """Format an interval's two ends, as in "0.044 to 0.088"."""
    return f"{format_number(interval.low, digits)} to {format_number(interval.high, digits)}"


def with_interval(interval: Interval, digits: int = 2) -> str:
    """Format a value with its interval, as in "0.061 (0.044 to 0.088)", or alone if it has none."""
    value = format_number(interval.value, digits)
    return value if math.isnan(interval.low) else f"{value} ({format_span(interval, digits)})"


def format_value(value: Any) -> str:
    """Format an exact value, such as a setting: 10000 becomes "10,000", and True "true"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def format_duration(seconds: float) -> str:
    """Format a duration in a suitable unit, as in "40 s", "12 min" or "2.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, singular or plural, as in "1 trial" or "1,200 trials"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: list[str]) -> str:
    """Join items into an English list, as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
