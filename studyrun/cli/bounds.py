"""`studyrun bounds`."""

import contextlib
import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.terminal import (
    DEFAULT_OUT,
    Out,
    RemoteOut,
    assignments,
    job_flags,
    printing_to_stderr,
    ui_command,
    values,
)
from studyrun.files import strict_json
from studyrun.gap_bounds.folder import RESULTS
from studyrun.reporting.console import say
from studyrun.runtime.jobs import lasting

_LEARNER = (
    "A shipped learner, such as ridge or mlp; your own as file.py:name; a scikit-learn "
    "estimator, with --table; or stability, the shipped study."
)


def bounds(
    context: typer.Context,
    learner: Annotated[str, typer.Argument(metavar="LEARNER", help=_LEARNER)],
    n: Annotated[
        list[str] | None,
        typer.Option("--n", metavar="N", help="Training points. Several, as in 25,50,100."),
    ] = None,
    fits: Annotated[
        int | None,
        typer.Option(metavar="M", help="The budget at each N. More than before extends a run."),
    ] = None,
    masks: Annotated[int, typer.Option(metavar="L", help="Fits that share a supersample.")] = 1,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting. KEY=A,B,C sweeps it."),
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The data, for a scikit-learn estimator.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The table's column to predict.")
    ] = None,
    loss: Annotated[
        str | None,
        typer.Option(help="zero-one or brier for a classifier, else squared or absolute."),
    ] = None,
    indices: Annotated[
        int,
        typer.Option(
            metavar="K", help="Indices that ISMI and ICIMI average over. 0 trains no critic at all."
        ),
    ] = 1,
    recipe: Annotated[
        str | None,
        typer.Option(help="The critics' recipe in place of auto: a name, or a file from advise."),
    ] = None,
    seed: int = 0,
    out: Out = DEFAULT_OUT,
    gpus: Annotated[float, typer.Option(help="The share of a GPU that a fit needs.")] = 0.0,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for an autoscaler if no node can run a fit.")
    ] = False,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Fit without Ray, as for a debugger.")
    ] = False,
    refit: Annotated[bool, typer.Option("--refit", help="Discard these stored fits.")] = False,
    reuse: Annotated[
        bool,
        typer.Option("--reuse", help="Use the fits from before an edit that changes no fit."),
    ] = False,
    address: Annotated[
        str | None,
        typer.Option(help="A cluster's dashboard, to run there. RAY_ADDRESS does the same."),
    ] = None,
    remote_out: RemoteOut = str(DEFAULT_OUT),
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Bound a learner's generalization gap, and say which number to quote.

    Example: studyrun bounds ridge --n 50

    Example: studyrun bounds sklearn.svm:SVC --table data.csv --target label --n 100,200
    """
    from studyrun.gap_bounds.cases import BoundsRequest
    from studyrun.gap_bounds.run import run_request, submission
    from studyrun.remote import run_as_job

    sizes = [size for text in n for size in values(text)] if n else None
    request = BoundsRequest(
        learner,
        sizes,
        fits,
        masks=masks,
        seed=seed,
        settings=assignments(settings),
        table=table,
        target=target,
        loss=loss,
        indices=indices,
        recipe=recipe,
        in_process=in_process,
        gpus=gpus,
        wait=wait,
        refit=refit,
        reuse=reuse,
    )

    if os.environ.get("RAY_ADDRESS", "").startswith(("http://", "https://")) and not in_process:
        address = address or os.environ["RAY_ADDRESS"]
    if address:
        with printing_to_stderr() if as_json else contextlib.nullcontext():
            job = submission(request, job_flags(context, "table", "recipe", "as_json"))
            status = run_as_job(job, address, out, remote_out)
        if as_json and not status:
            print((job.local_folder(out) / RESULTS).read_text(encoding="utf-8"), end="")
        raise typer.Exit(status)

    try:
        with printing_to_stderr():
            results, mirrored = run_request(request, out, say)
    except KeyboardInterrupt:
        again = "the same command without --refit" if refit else "the same command"
        say(f"Interrupted. Finished fits are kept, and {again} goes on.")
        raise typer.Exit(128 + signal.SIGINT) from None
    if as_json:
        print(strict_json(results.to_dict()))
        return
    print(*results, f"Report: {results[0].report}", sep="\n\n")
    if mirrored:
        print(f"MLflow: {ui_command(lasting(out))}")
