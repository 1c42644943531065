"""`studyrun status`."""

from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, study_folder
from studyrun.runtime.jobs import lasting


def status(study: StudyName = "quick", out: Out = DEFAULT_OUT) -> None:
    """Show a running or finished study, with the cause of each failure.

    Example: studyrun status quick
    """
    from studyrun.tuning.report.status import status_lines

    print("\n".join(status_lines(study_folder(lasting(out), study))))
