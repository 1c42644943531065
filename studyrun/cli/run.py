"""`studyrun run`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from studyrun.cli.report import print_result
from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, assignments
from studyrun.reporting.console import say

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
    if dry_run:
        from studyrun.cli.dry_run import print_forecast

        print_forecast(plan.with_budget(trials=trials, minutes=minutes).thinned(replicates))
        return

    from studyrun.tuning.run import run as run_study

    with ending_on_interrupt():
        result = run_study(
            plan,
            out,
            trials,
            replicates=replicates,
            minutes=minutes,
            retry_failed=retry_failed,
            wait=wait,
        )
    print_result(result)


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """End the command on Ctrl-C, with a line that says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. Finished trials are kept, and the same command goes on.")
        raise typer.Exit(128 + signal.SIGINT) from None
