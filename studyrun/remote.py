"""Running a study or a learner's fits as a job on a cluster, and bringing the report back."""

import os
import posixpath
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from studyrun.errors import UsageError
from studyrun.outputs import prepare_folder
from studyrun.reporting import tracking_uri
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.console import say
from studyrun.runtime import result_archive, upload
from studyrun.runtime.jobs import Jobs


@dataclass(frozen=True)
class Submission:
    """A command to run on a cluster.

    Attributes:
        name: The name of its folder of results, on the head and on this machine.
        arguments: What follows `studyrun`, but for `--out`.
        files: The user's files that it needs, by the names that they get there.
        digest: A hash of all that decides its results, so that no other job passes for it.
        record: The database in its folder, which stays on the head.
        views: The files in its folder that are fetched.
    """

    name: str
    arguments: Sequence[str]
    files: Mapping[str, Path]
    digest: str
    record: str
    views: Sequence[str]

    def local_folder(self, out: Path) -> Path:
        """Return the folder in `out` that the job's reports are downloaded to.

        It is `name`, or `name-submitted` if a local run already uses that folder.
        """
        has_run_here = (out / self.name / self.record).exists()
        return out / (f"{self.name}-submitted" if has_run_here else self.name)


def run_as_job(
    submission: Submission,
    address: str,
    out: Path,
    remote_out: str,
    detach: bool = False,
    fetch_after: Sequence[int] = (0,),
) -> int:
    """Submit a command unless it is running already, follow its log, and fetch what it wrote.

    Args:
        submission: The command.
        address: The cluster's dashboard.
        out: The folder that holds the results on this machine.
        remote_out: The same on the head.
        detach: Whether to return as soon as the job is running.
        fetch_after: The exit statuses with which the command has written a report.

    Returns:
        The job's exit status.
    """
    upload.require_small_enough(submission.files)
    jobs, folder, views = Jobs(address), submission.local_folder(out), submission.views
    if not detach:
        prepare_folder(folder, views, "--out")
    job = _find_or_submit(jobs, submission, remote_out)
    if detach:
        say("Submit it again to follow it and to fetch its report.")
        return 0
    # With that flag, a job that had ended meanwhile would start anew and discard its fits.
    again = "the same command" + (" without --refit" if "--refit" in submission.arguments else "")
    try:
        status = jobs.follow(job)
    except KeyboardInterrupt:
        say(f"Detached. The job goes on, and {again} follows it again.")
        return 128 + signal.SIGINT
    except OSError, RuntimeError:
        say(f"Lost touch with {address}. The job goes on, and {again} follows it again.")
        return 1

    if status in fetch_after:
        packing = [result_archive.__name__, f"{remote_out}/{submission.name}", *views]
        log = jobs.output(jobs.submit(packing))
        if folder / REPORT not in result_archive.unpack(log, folder, views):
            say(f"The report could not be fetched from the head: {log[-500:]}")
            return 1
        print(f"Report on this machine: {folder / REPORT}")
    return status


def _find_or_submit(jobs: Jobs, submission: Submission, remote_out: str) -> str:
    name, folder = submission.name, posixpath.normpath(f"{remote_out}/{submission.name}")
    running = jobs.running(folder)
    if running is None:
        command = ["studyrun", *submission.arguments, f"--out={remote_out}"]
        variables = _mlflow_variables(jobs)
        job = jobs.submit(command, submission.files, variables, folder, submission.digest)
        say(f"Submitted {name} as job {job}. `ray job stop {job}` stops it.")
        return job
    job, digest = running
    if digest != submission.digest:
        how = "with other settings or code" if digest else "from an older studyrun"
        raise UsageError(
            f"another {name}, {how}, is running in {folder} on the head as job {job}. "
            "Choose another --remote-out for yours"
        )
    say(f"{name} is already running as job {job}, with the file and flags it was given.")
    return job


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
