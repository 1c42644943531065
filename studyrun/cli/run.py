"""`studyrun run`."""

import signal
from typing import Annotated

import typer

from studyrun.cli.report import conclude
from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, assignments, say
from studyrun.outputs import prepare_folder
from studyrun.runtime.folders import locked
from studyrun.runtime.jobs import lasting, out_option
from studyrun.tuning.folder import VIEWS

Trials = Annotated[
    int | None,
    typer.Option(metavar="N", help="Proposals for each regime. More than before extends a study."),
]
Replicates = Annotated[
    int | None,
    typer.Option(metavar="K", help="At most this many a cell, to try a large study out."),
]
Minutes = Annotated[
    float | None,
    typer.Option(help="A time budget: end the search in time to confirm what it has found."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Replaces the seed, or a key of [budget]. Repeatable."
    ),
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run failed trials again.")]
Wait = Annotated[
    bool, typer.Option("--wait", help="Wait for an autoscaler if no node can run a trial.")
]


def run(
    study: StudyName,
    out: Out = DEFAULT_OUT,
    trials: Trials = None,
    replicates: Replicates = None,
    minutes: Minutes = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    wait: Wait = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate the work, from a short probe.")
    ] = False,
) -> None:
    """Run a study, or go on with one that was interrupted.

    Example: studyrun run quick --trials 30
    """
    from studyrun.tuning.plan.study_file import load_study

    plan = load_study(study, assignments(overrides))
    plan = plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)
    if dry_run:
        from studyrun.cli.dry_run import print_forecast

        print_forecast(plan)
        return

    from studyrun.cli.progress import Progress
    from studyrun.reporting.tracking import Tracking
    from studyrun.tuning.record import Record
    from studyrun.tuning.report.live_mirror import LiveMirror
    from studyrun.tuning.search.launch import launch
    from studyrun.tuning.search.scheduler import Scheduler, retry_failures
    from studyrun.tuning.trial import Trial

    out = lasting(out)
    folder = out / plan.name
    prepare_folder(folder, VIEWS, out_option())
    with locked(folder):
        record = Record.of(plan, folder)
        if retry_failed:
            retry_failures(record)
        scheduler, tracking = Scheduler(plan, record), Tracking.of(out)
        mirror, progress = LiveMirror(tracking, record, say), Progress(scheduler)

        def finished(trial: Trial, workers: int) -> None:
            mirror.add(trial)
            progress.finished(trial, workers)

        record.note("finished", not scheduler.left)
        if scheduler.left:
            try:
                with progress.shown():
                    launch(scheduler, finished, wait)
            except KeyboardInterrupt:
                say("Interrupted. Finished trials are kept, and the same command goes on.")
                raise typer.Exit(128 + signal.SIGINT) from None
            record.note("finished", True)
        conclude(record, tracking, mirror, folder)
