"""`studyrun report`, with which every run also ends."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from studyrun.cli.terminal import (
    DEFAULT_OUT,
    Out,
    StudyName,
    out_flag,
    paragraph,
    say,
    study_folder,
    ui_command,
)
from studyrun.outputs import require_replaceable
from studyrun.reporting.blocks import REPORT
from studyrun.runtime.folders import locked
from studyrun.runtime.jobs import lasting
from studyrun.tuning.folder import VIEWS, require_record

if TYPE_CHECKING:
    from studyrun.reporting.tracking import Tracking
    from studyrun.tuning.record import Record
    from studyrun.tuning.report.live_mirror import LiveMirror

# The exit status when the report is written but lacks a guideline. Other failures give 1.
INCOMPLETE = 3


def report(study: StudyName = "quick", out: Out = DEFAULT_OUT) -> None:
    """Rebuild a study's report, data files and MLflow runs from its record.

    Example: studyrun report quick
    """
    from studyrun.reporting.tracking import Tracking
    from studyrun.tuning.record import Record
    from studyrun.tuning.report.live_mirror import LiveMirror

    out = lasting(out)
    folder = study_folder(out, study)
    require_record(folder)
    require_replaceable(folder / name for name in VIEWS)
    with locked(folder):
        record, tracking = Record(folder), Tracking.of(out)
        conclude(record, tracking, LiveMirror(tracking, record, say), folder)


def conclude(record: Record, tracking: Tracking, mirror: LiveMirror, folder: Path) -> None:
    """Write every view and print the guidelines. Exits with `INCOMPLETE` if one is missing."""
    from studyrun.reporting.numbers import counted
    from studyrun.tuning.analysis.study import Findings
    from studyrun.tuning.report.views import write_views

    findings = Findings.of(record)
    write_views(findings, folder)
    mirrored = mirror.publish(findings)

    for regime in findings.regimes:
        print(f"\n{regime.name}: {regime.subject}")
        paragraph(regime.advice)
        for caveat in regime.caveats:
            paragraph(caveat, "  - ")
    for grid in findings.grids:
        print(f"\n{grid.name}: {len(grid.results):,} of {grid.planned:,} trials have a result")
    name = shlex.quote(folder.name)
    out = out_flag(folder.parent)
    if findings.failures:
        print(
            f"\n{counted(len(findings.failures), 'trial')} failed. `studyrun status {name}{out}` "
            "has the causes, and --retry-failed runs them again."
        )
    print(f"\nReport: {folder / REPORT}")
    if not mirrored:
        print(f"MLflow: not up to date. Once it is reachable: studyrun report {name}{out}")
    elif tracking.server:
        from studyrun.reporting.experiment import links

        for _, runs, page in links(tracking, record.header["id"]):
            print(f"MLflow: {tracking.server}{page or runs}")
    else:
        print(f"MLflow: {ui_command(folder.parent)}")
    if not findings.answered:
        raise typer.Exit(INCOMPLETE)
