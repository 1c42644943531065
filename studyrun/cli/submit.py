"""`studyrun submit`."""

import signal
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from studyrun.cli.report import INCOMPLETE
from studyrun.cli.run import Minutes, Overrides, Replicates, RetryFailed, Trials, Wait
from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, assignments, say
from studyrun.cluster import parcel
from studyrun.cluster.jobs import Jobs
from studyrun.errors import require
from studyrun.search.folder import DATABASE, GUIDELINES, REPLICATES, REPORT

_VIEWS = (REPORT, GUIDELINES, REPLICATES)


def submit(
    study: StudyName,
    address: Annotated[
        str, typer.Option(envvar="RAY_ADDRESS", help="The cluster's dashboard.")
    ] = "http://127.0.0.1:8265",
    out: Out = DEFAULT_OUT,
    remote_out: Annotated[
        str,
        typer.Option(metavar="DIR", help="The results on the head. If relative, under ~/studyrun."),
    ] = str(DEFAULT_OUT),
    trials: Trials = None,
    replicates: Replicates = None,
    minutes: Minutes = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    wait: Wait = False,
    detach: Annotated[bool, typer.Option("--detach", help="Do not follow the job.")] = False,
) -> None:
    """Run a study on a Ray cluster, and bring its report back.

    Submitting again follows the job if it is running, and resumes the study if it is not.

    Example: studyrun submit guidelines --address http://127.0.0.1:8265
    """
    from studyrun.search.study_file import load_study

    plan = load_study(study, assignments(overrides))
    plan = plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)
    for name in plan.files:
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        require(inside, "a file to upload", "named from within the study file's folder", name)
    # A file with no suffix would be taken for the name of a shipped study.
    files = {f"{plan.name}.toml": plan.path, **within(plan.path.parent, plan.files)}
    options = {
        "--out": remote_out,
        "--trials": trials,
        "--replicates": replicates,
        "--minutes": minutes,
    }
    arguments = [
        *("run", f"./{plan.name}.toml"),
        *(f"{flag}={value}" for flag, value in options.items() if value is not None),
        *(f"--set={own}" for own in overrides or []),
        *["--retry-failed"] * retry_failed,
        *["--wait"] * wait,
    ]

    folder = out / plan.name
    if (folder / DATABASE).exists():  # a local run's, whose report must not be replaced
        folder = out / f"{plan.name}-submitted"
    remote = f"{remote_out}/{plan.name}"
    raise typer.Exit(run_as_job(address, arguments, files, remote, folder, _VIEWS, detach))


def within(folder: Path, files: Mapping[str, Path]) -> dict[str, Path]:
    """A part of a package from elsewhere would hide the whole one that the nodes have installed."""
    return {name: path for name, path in files.items() if (folder / name).exists()}


def run_as_job(
    address: str,
    arguments: Sequence[str],
    files: Mapping[str, Path],
    remote: str,
    folder: Path,
    views: Sequence[str],
    detach: bool = False,
) -> int:
    """Run a command that works on the head's folder `remote`, and fetch `views` into `folder`."""
    jobs, name = Jobs(address), PurePosixPath(remote).name
    if job := jobs.running(remote):
        say(f"{name} is already running as job {job}, with the file and flags it was given.")
    else:
        job = jobs.submit(arguments, files, remote)
        say(f"Submitted {name} as job {job}. `ray job stop {job}` stops it.")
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
        log = jobs.output(jobs.submit([remote, *views], {}, "fetch", parcel.__name__))
        if folder / REPORT not in parcel.unpack(log, folder, views):
            say(f"The report could not be fetched from the head: {log[-500:]}")
            return 1
        print(f"Report on this machine: {folder / REPORT}")
    return status
