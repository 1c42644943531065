"""`studyrun bounds`."""

import ast
import contextlib
import hashlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from studyrun.cli.remote import RemoteOut, run_as_job
from studyrun.cli.terminal import DEFAULT_OUT, Out, paragraph, ui_command
from studyrun.errors import require
from studyrun.files import strict_json
from studyrun.gap_bounds.folder import FITS, RESULTS, folder_name
from studyrun.registry import UserCode, files_named
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.console import say
from studyrun.runtime.jobs import Submission
from studyrun.runtime.upload import within

if TYPE_CHECKING:
    from studyrun.gap_bounds.cases import Case
    from studyrun.gap_bounds.result import Result

_LEARNER = (
    "A shipped learner, such as ridge or mlp; your own as file.py:name; a scikit-learn "
    "estimator, with --table; or stability, the shipped study."
)


def bounds(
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
    seed: int = 0,
    out: Out = DEFAULT_OUT,
    gpus: Annotated[float, typer.Option(help="The share of a GPU that a fit needs.")] = 0.0,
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
    from studyrun.gap_bounds.cases import Data, name_of
    from studyrun.gap_bounds.result import table_of
    from studyrun.gap_bounds.run import Options, execute, plan

    sizes = [size for text in n for size in _values(text)] if n else None
    chosen = dict(map(_setting, settings or []))
    data = Data(table, target, loss)
    name, options = name_of(learner, data), Options(indices, in_process, gpus, refit, reuse)
    with _printing_as_progress():
        cases = plan(learner, sizes, fits, masks, seed, chosen, data, name)

    if os.environ.get("RAY_ADDRESS", "").startswith(("http://", "https://")) and not in_process:
        address = address or os.environ["RAY_ADDRESS"]
    if address:
        given: dict[str, object] = {"fits": fits, "masks": masks, "target": target, "loss": loss}
        given |= {"indices": indices, "seed": seed, "gpus": gpus, "out": remote_out}
        flags = [
            *(f"--n={text}" for text in n or []),
            *(f"--set={text}" for text in settings or []),
            *(f"--{flag}={value}" for flag, value in given.items() if value is not None),
            *["--refit"] * refit,
            *["--reuse"] * reuse,
            *["--in-process"] * in_process,
        ]
        remote = f"{remote_out}/{folder_name(name)}"
        submission = _submission(learner, table, flags, cases, indices, remote)
        raise typer.Exit(_submit(address, submission, out / folder_name(name), as_json))

    try:
        with _printing_as_progress():
            finished = execute(cases, name, out, options, say)
    except KeyboardInterrupt:
        say("Interrupted. Finished fits are kept, and the same command goes on.")
        raise typer.Exit(128 + signal.SIGINT) from None
    if as_json:
        print(strict_json(table_of(finished.results)))
        return
    for result in finished.results:
        _print(result)
    print(f"\nReport: {finished.folder / REPORT}")
    if finished.mirrored:
        print(f"MLflow: {ui_command(finished.folder.parent)}")


@contextlib.contextmanager
def _printing_as_progress() -> Iterator[None]:
    """What a learner prints, even from C, must not spoil the JSON."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, given = text.partition("=")
    require(bool(key and equals), "--set", "like penalty=0.1", text)
    values = _values(given)
    return key, values if len(values) > 1 else values[0]


def _values(text: str) -> list[Any]:
    """Python literals where they are such, as in 0.1 or (32, 32), and otherwise words."""
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        return list(ast.literal_eval(f"[{text}]")) or [text]
    if "," in text:
        return [value for part in text.split(",") for value in _values(part)]
    return [{"true": True, "false": False, "none": None}.get(text, text)]


def _submission(
    learner: str, table: Path | None, flags: list[str], cases: list[Case], indices: int, remote: str
) -> Submission:
    """It uploads the table, the learner's file, and the modules beside it that it imports."""
    home = Path.cwd()
    for source in files_named([learner]):
        file = UserCode().find_file(source)
        home, learner = file.parent, learner.replace(source, file.name)
    files: dict[str, Path] = {}
    for case in cases:
        files |= within(home, case.fingerprint.sources.files)
    if table:
        files[table.name] = table
        flags = [*flags, f"--table={table.name}"]
    asked = indices, [(case.key, case.budget) for case in cases]
    meaning = hashlib.sha256(repr(asked).encode()).hexdigest()
    return Submission(["bounds", learner, *flags], files, remote, meaning)


def _submit(address: str, submission: Submission, folder: Path, as_json: bool) -> int:
    if (folder / FITS).exists():  # a local run's, whose report must not be replaced
        folder = folder.with_name(f"{folder.name}-submitted")
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        status = run_as_job(address, submission, folder, (REPORT, RESULTS))
    if as_json and not status:
        print((folder / RESULTS).read_text(encoding="utf-8"), end="")
    return status


def _print(result: Result) -> None:
    from studyrun.gap_bounds import wording
    from studyrun.reporting.numbers import with_interval

    rows = [
        ("", "value (95% interval)", "floor", "kind"),
        ("measured gap", with_interval(result.gap, 3), "", ""),
        *((b.name, wording.estimate(b), wording.floor(b), b.kind) for b in result.bounds),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{wording.title(result)}")
    paragraph(f"{wording.budget(result)} {result.population}")
    print()
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    print()
    for names, note in wording.notes(result):
        paragraph(f"{names}: {note}", "  - ")
    print()
    paragraph(f"{wording.conclusion(result)} {result.reason}")
    if caveat := wording.without_approximation(result):
        paragraph(caveat)
    for warning in result.warnings:
        paragraph(f"Warning: {warning}")
