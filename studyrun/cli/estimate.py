"""`studyrun estimate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from studyrun.cli.terminal import Device, paragraph
from studyrun.errors import UsageError
from studyrun.files import strict_json
from studyrun.reporting.console import progress, say

# The messages of `studyrun.estimate` name its arguments.
_FLAGS = {
    "`independent_rows=True`": "--independent-rows",
    "`groups`": "--groups",
    "`given`": "--given",
    "`regime`": "--regime",
    "`seconds`": "--seconds",
}


def columns_option(name: str, help: str) -> Any:
    """Declare an option that takes names or patterns of columns."""
    return typer.Option(name, metavar="COLS", help=help, show_default=False)


def estimate(
    file: Annotated[Path, typer.Argument(help="A text, Parquet, Excel or NumPy file.")],
    x: Annotated[list[str], columns_option("--x", "Names or patterns, like 'age,gene_*,!gene_7'.")],
    y: Annotated[list[str], columns_option("--y", "The other side's columns.")],
    given: Annotated[list[str] | None, columns_option("--given", "Estimate I(X;Y|these).")] = None,
    groups: Annotated[
        list[str] | None, columns_option("--groups", "Columns that say which rows belong together.")
    ] = None,
    categorical: Annotated[
        list[str] | None, columns_option("--categorical", "Columns whose numbers are only labels.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook with several tables.")] = None,
    drop_incomplete: Annotated[
        bool, typer.Option("--drop-incomplete", help="Drop rows with empty cells, and count them.")
    ] = False,
    independent_rows: Annotated[
        bool, typer.Option("--independent-rows", help="Skip the checks for copies and series.")
    ] = False,
    recipe: Annotated[
        str, typer.Option(help="A recipe's name, its file, or a study's guidelines.json.")
    ] = "auto",
    regime: Annotated[
        str | None, typer.Option(help="Which guideline of that study. By default the nearest.")
    ] = None,
    bits: Annotated[bool, typer.Option("--bits", help="In bits, and not nats.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Also draw the estimate against the sample size."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Stop then with the best estimate so far. auto's is 180.")
    ] = None,
    seed: int = 0,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Estimate the mutual information between columns of a table, with a verdict.

    Example: studyrun estimate patients.csv --x 'bmi,s*' --y progression --given age
    """
    from studyrun.cli.saving import check_writable
    from studyrun.estimation.reading.columns import read_variables
    from studyrun.outputs import save

    if report:
        check_writable(report, "--report", ".html")
    patterns = {"x": x, "y": y, "given": given} if given else {"x": x, "y": y}
    with progress("estimating") as on_progress, naming_flags():
        variables = read_variables(
            file,
            *patterns.values(),
            categorical=categorical or (),
            sheet=sheet,
            drop_incomplete=drop_incomplete,
            groups=groups or (),
        )

        from studyrun.estimation import estimate as estimation

        sides = dict(zip([*patterns, "groups"], variables, strict=False))
        found = estimation.estimate(
            sides["x"],
            sides["y"],
            seed,
            given=sides.get("given"),
            groups=sides.get("groups"),
            recipe=recipe,
            regime=regime,
            bits=bits,
            independent_rows=independent_rows,
            curve=bool(report),
            device=device,
            seconds=seconds,
            on_progress=on_progress,
        )
    found = replace(found, warnings=[with_flags(warning) for warning in found.warnings])
    columns = {side: variable.names for side, variable in sides.items()}
    facts = found.facts(columns) | {"recipe": f"{recipe} ({found.method}), with seed {seed}"}
    if as_json:
        facts = {key: value for key, value in asdict(found).items() if key != "pointwise"}
        print(strict_json({**facts, "columns": columns, "seed": seed}))
    else:
        quantity = "I(X;Y|Z)" if given else "I(X;Y)"
        lines = {quantity: found.amount, "verdict": found.verdict, **facts}
        for name, text in lines.items():
            paragraph(text, f"{name:<10}")
        for warning in found.warnings:
            paragraph(warning, f"{'warning':<10}")
    if report:
        from studyrun.estimation.report import render

        save(report, render(found, file.name, facts))
        say(f"Wrote {report}")


def with_flags(message: str) -> str:
    """Name the flags in a message, in place of the arguments in Python."""
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)
    return message


@contextmanager
def naming_flags() -> Iterator[None]:
    """Apply `with_flags` to the message of any mistake within a block."""
    try:
        yield
    except UsageError as error:
        raise UsageError(with_flags(str(error))) from None
