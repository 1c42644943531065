"""`studyrun publish`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, study_folder


def publish(
    study: StudyName,
    out: Out = DEFAULT_OUT,
    to: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="It gets a folder for the study.")
    ] = Path("dashboards"),
) -> None:
    """Write a study's report as Markdown, with its figures, guidelines.json and record.

    Example: studyrun publish quick --to dashboards
    """
    from studyrun.tuning.record import Record
    from studyrun.tuning.report import views

    record = Record(study_folder(out, study))
    print(views.publish(record, to / record.folder.name))
