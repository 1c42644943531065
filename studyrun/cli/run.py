"""`studyrun run`."""

import signal
from typing import Annotated

import typer

from studyrun.cli.report import conclude
from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, assignments, say
from studyrun.cluster.jobs import lasting, out_option
from studyrun.outputs import prepare_folder
from studyrun.search.folder import VIEWS, locked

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
    from studyrun.search.study_file import load_study

    plan = load_study(study, assignments(overrides))
    plan = plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)
    if dry_run:
        from studyrun.cli.dry_run import print_forecast

        print_forecast(plan)
        return

    from studyrun.cli.progress import Progress
    from studyrun.reports.live_mirror import LiveMirror
    from studyrun.reports.tracking import Tracking
    from studyrun.search.agenda import Agenda, retry_failures
    from studyrun.search.launch import launch
    from studyrun.search.record import Record
    from studyrun.search.trial import Trial

    out = lasting(out)
    folder = out / plan.name
    prepare_folder(folder, VIEWS, out_option())
    with locked(folder):
        record = Record.of(plan, folder)
        if retry_failed:
            retry_failures(record)
        agenda, tracking = Agenda(plan, record), Tracking.of(out)
        mirror, progress = LiveMirror(tracking, record, say), Progress(agenda)

        def finished(trial: Trial, workers: int) -> None:
            mirror.add(trial)
            progress.finished(trial, workers)

        record.note("finished", not agenda.left)
        if agenda.left:
            try:
                with progress.shown():
                    launch(agenda, finished, wait)
            except KeyboardInterrupt:
                say("Interrupted. Finished trials are kept, and the same command goes on.")
                raise typer.Exit(128 + signal.SIGINT) from None
            record.note("finished", True)
        conclude(record, tracking, mirror, folder)
