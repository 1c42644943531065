"""`studyrun load`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, ui_command
from studyrun.errors import UsageError
from studyrun.outputs import prepare_folder
from studyrun.reporting.console import say


def load(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Where `studyrun publish` wrote. By default, the shipped findings."),
    ] = None,
    out: Out = DEFAULT_OUT,
) -> None:
    """Load published findings into MLflow, to browse them without running a study.

    Example: studyrun load
    """
    from studyrun.reporting.tracking import Tracking
    from studyrun.tuning.advice.published import findings_in, shipped_findings

    found = findings_in(folder) if folder else shipped_findings()
    if not found:
        raise UsageError(f"{folder} holds no published study. Each has a folder of its own there")
    prepare_folder(out, [], "--out")
    tracking = Tracking.of(out)

    from studyrun.tuning.report.loading import mirror_index, mirror_published

    for name, path in found.items():
        say(f"Loading {name}.")
        mirror_published(tracking, path)
    mirror_index(tracking, found)
    print(f"MLflow: {tracking.server or ui_command(out)}")
