"""`studyrun run --dry-run`."""

import os

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from studyrun.reporting.console import say
from studyrun.reporting.numbers import format_duration, format_number
from studyrun.tuning.plan.forecast import forecasts
from studyrun.tuning.plan.study import Study


def print_forecast(study: Study) -> None:
    say("Timing a few small fits.")
    found = list(forecasts(study))
    headings = "cells", "trials", "fits", "worker time", "memory a worker"
    table = Table("regime or grid", *(Column(h, justify="right") for h in headings), box=None)
    for own in found:
        counts = (f"{count:,}" for count in (own.cells, own.trials, own.fits))
        table.add_row(
            Text(own.name),
            *counts,
            format_duration(own.seconds),
            f"{format_number(own.bytes / 1e9)} GB",
        )
    Console().print(table)
    seconds = sum(own.seconds for own in found)
    workers = max(1, (os.cpu_count() or 1) // study.resources.cpus)
    print(
        f"\nFrom the start, {sum(own.trials for own in found):,} trials and "
        f"{sum(own.fits for own in found):,} fits: about {format_duration(seconds)} on one of this "
        f"machine's CPU workers, or {format_duration(seconds / workers)} on its {workers}. Fits stop "
        "early at epochs that a short probe can only guess, so allow a factor of 2."
        + " Racing can cut a search to a third."
        * (study.budget.racing and bool(study.regimes))
    )
