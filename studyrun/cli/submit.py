"""`studyrun submit`."""

from typing import Annotated

import typer

from studyrun.cli.report import INCOMPLETE
from studyrun.cli.run import Minutes, Overrides, Replicates, RetryFailed, Trials, Wait
from studyrun.cli.terminal import DEFAULT_OUT, Out, RemoteOut, StudyName, assignments, job_flags


def submit(
    context: typer.Context,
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
    from studyrun.remote import run_as_job
    from studyrun.tuning.plan.study_file import load_study
    from studyrun.tuning.submission import submission

    plan = load_study(study, assignments(overrides))
    plan = plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)
    job = submission(plan, job_flags(context, "detach"))
    raise typer.Exit(run_as_job(job, address, out, remote_out, detach, (0, INCOMPLETE)))
