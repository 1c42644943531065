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
    """Print the trials, time and memory that each regime and grid will take."""
    say("Timing a few small fits.")
    found = list(forecasts(study))
    headings = "cells", "trials", "fits", "worker time", "memory a worker"
    table = Table("regime or grid", *(Column(h, justify="right") for h in headings), box=None)
    for forecast in found:
        counts = (f"{count:,}" for count in (forecast.cells, forecast.trials, forecast.fits))
        table.add_row(
            Text(forecast.name),
            *counts,
            format_duration(forecast.seconds),
            f"{format_number(forecast.bytes / 1e9)} GB",
        )
    Console().print(table)
    seconds = sum(forecast.seconds for forecast in found)
    workers = max(1, (os.cpu_count() or 1) // study.resources.cpus)
    trials, fits = sum(part.trials for part in found), sum(part.fits for part in found)
    print(
        f"\nFrom the start, {trials:,} trials and {fits:,} fits: about {format_duration(seconds)} "
        f"on one of this machine's CPU workers, or {format_duration(seconds / workers)} on its "
        f"{workers}. Fits stop early at epochs that a short probe can only guess, so allow a "
        "factor of 2."
    )
    if study.budget.racing and study.regimes:
        print("Racing can cut a search to a third.")
