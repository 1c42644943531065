"""Running a command as a job on a cluster, and bringing its report back."""

import os
import signal
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from studyrun.cli.report import INCOMPLETE
from studyrun.errors import UsageError
from studyrun.outputs import prepare_folder
from studyrun.reporting import tracking_uri
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.console import say
from studyrun.runtime import result_archive, upload
from studyrun.runtime.jobs import Jobs, Submission

RemoteOut = Annotated[
    str,
    typer.Option(metavar="DIR", help="The results on the head. If relative, under ~/studyrun."),
]


def run_as_job(
    address: str, submission: Submission, folder: Path, views: Sequence[str], detach: bool = False
) -> int:
    """Submit a command unless it is running already, follow it, and fetch what it wrote.

    Args:
        address: The cluster's dashboard.
        submission: The command.
        folder: Where the fetched files go on this machine.
        views: Their names.
        detach: Whether to return as soon as the job is running.

    Returns:
        The job's exit status.
    """
    upload.require_small_enough(submission.files)
    jobs = Jobs(address)
    if not detach:
        prepare_folder(folder, views, "--out")
    job = _find_or_submit(jobs, submission)
    if detach:
        say("Submit it again to follow it and to fetch its report.")
        return 0
    try:
        status = jobs.follow(job)
    except KeyboardInterrupt:
        say("Detached. The job goes on, and the same command follows it again.")
        return 128 + signal.SIGINT
    except OSError, RuntimeError:
        say(f"Lost touch with {address}. The job goes on, and the same command follows it again.")
        return 1

    if status in (0, INCOMPLETE):
        log = jobs.output_of(result_archive.__name__, submission.folder, *views)
        if folder / REPORT not in result_archive.unpack(log, folder, views):
            say(f"The report could not be fetched from the head: {log[-500:]}")
            return 1
        print(f"Report on this machine: {folder / REPORT}")
    return status


def _find_or_submit(jobs: Jobs, submission: Submission) -> str:
    name = PurePosixPath(submission.folder).name
    running = jobs.running(submission.folder)
    if running is None:
        job = jobs.submit(submission, _mlflow_variables(jobs))
        say(f"Submitted {name} as job {job}. `ray job stop {job}` stops it.")
        return job
    if running.meaning != submission.meaning:
        how = "with other settings or code" if running.meaning else "from an older studyrun"
        raise UsageError(
            f"another {name}, {how}, is running in {submission.folder} on the head as job "
            f"{running.job}. Choose another --remote-out for yours"
        )
    say(f"{name} is already running as job {running.job}, with the file and flags it was given.")
    return running.job


def _mlflow_variables(jobs: Jobs) -> dict[str, str]:
    """The user's settings of MLflow, as far as they mean the same on the head."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW_")}
    uri = tracking_uri.configured_uri()
    if uri is None:
        return variables
    if not tracking_uri.names_this_machine(uri) or jobs.head_is_this_machine():
        return variables | {tracking_uri.VARIABLE: uri}
    say(
        f"{tracking_uri.VARIABLE} is left behind: it names this machine, and the head is another. "
        "Runs go to the head's own MLflow. To choose a server, name one that the head can reach."
    )
    # Its password and token stay too, or they would be sent to whichever server the head names.
    return {name: variables[name] for name in variables if not name.startswith("MLFLOW_TRACKING_")}
