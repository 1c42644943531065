"""`studyrun report`, with which every run also ends."""

import shlex
from typing import TYPE_CHECKING

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, out_flag, study_folder, ui_command
from studyrun.runtime.jobs import lasting

if TYPE_CHECKING:
    from studyrun.tuning.result import StudyResult

# The exit status when the report is written but lacks a guideline. Other failures give 1.
INCOMPLETE = 3


def report(study: StudyName = "quick", out: Out = DEFAULT_OUT) -> None:
    """Rebuild a study's report, data files and MLflow runs from its record.

    Example: studyrun report quick
    """
    from studyrun.tuning.run import rebuild

    print_result(rebuild(study_folder(lasting(out), study)))


def print_result(result: StudyResult) -> None:
    """Print the guidelines and where to read more. Exits with `INCOMPLETE` if one is missing."""
    findings, folder, tracking = result.findings, result.folder, result.tracking
    name, out = shlex.quote(folder.name), out_flag(folder.parent)
    print(f"\n{result}")
    if tracking is None:
        print(f"MLflow: not up to date. Once it is reachable: studyrun report {name}{out}")
    elif tracking.server:
        from studyrun.reporting.experiment import links

        for _, runs, page in links(tracking, findings.header["id"]):
            print(f"MLflow: {tracking.server}{page or runs}")
    else:
        print(f"MLflow: {ui_command(folder.parent)}")
    if findings.failures:
        print(
            f"`studyrun status {name}{out}` lists the failures, and --retry-failed runs them again."
        )
    if not findings.answered:
        raise typer.Exit(INCOMPLETE)
