"""`studyrun submit`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.remote import RemoteOut, run_as_job
from studyrun.cli.run import Minutes, Overrides, Replicates, RetryFailed, Trials, Wait
from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, assignments
from studyrun.errors import require
from studyrun.runtime.jobs import Submission
from studyrun.runtime.upload import within
from studyrun.tuning.folder import DATABASE, VIEWS


def submit(
    study: StudyName,
    address: Annotated[
        str, typer.Option(envvar="RAY_ADDRESS", help="The cluster's dashboard.")
    ] = "http://127.0.0.1:8265",
    out: Out = DEFAULT_OUT,
    remote_out: RemoteOut = str(DEFAULT_OUT),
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
    from studyrun.tuning.plan.study_file import load_study

    plan = load_study(study, assignments(overrides))
    plan = plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)
    assert plan.path  # it was read from a file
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
        *(f"--set={override}" for override in overrides or []),
        *["--retry-failed"] * retry_failed,
        *["--wait"] * wait,
    ]

    folder = out / plan.name
    if (folder / DATABASE).exists():  # a local run's, whose report must not be replaced
        folder = out / f"{plan.name}-submitted"
    submission = Submission(arguments, files, f"{remote_out}/{plan.name}", plan.digest())
    raise typer.Exit(run_as_job(address, submission, folder, VIEWS, detach))
