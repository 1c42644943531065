"""The numbers of guidelines.json. JSON has only null for those that are not finite."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from studyrun.reporting.numbers import Interval


def _with_open_ends(stored: dict[str, Any]) -> dict[str, Any]:
    """One missing end was infinite. If both are missing, there was no interval."""
    ends = dict.fromkeys(stored, math.nan)
    if stored["low"] is not None or stored["high"] is not None:
        ends |= {"low": -math.inf, "high": math.inf}
    return {end: ends[end] if number is None else number for end, number in stored.items()}


OrNan = Annotated[float, BeforeValidator(lambda stored: math.nan if stored is None else stored)]
OrInfinite = Annotated[
    float, BeforeValidator(lambda stored: math.inf if stored is None else stored)
]
StoredInterval = Annotated[Interval, BeforeValidator(_with_open_ends)]
