"""`studyrun estimate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.table_options import (
    Bits,
    Categorical,
    IndependentRows,
    Sheet,
    TableFile,
    columns_option,
)
from studyrun.cli.terminal import Device, printing_to_stderr
from studyrun.files import strict_json
from studyrun.reporting.console import progress, say


def estimate(
    file: TableFile,
    x: Annotated[list[str], columns_option("--x", "Names or patterns, like 'age,gene_*,!gene_7'.")],
    y: Annotated[list[str], columns_option("--y", "The other side's columns.")],
    given: Annotated[list[str] | None, columns_option("--given", "Estimate I(X;Y|these).")] = None,
    groups: Annotated[
        list[str] | None, columns_option("--groups", "Columns that say which rows belong together.")
    ] = None,
    categorical: Categorical = None,
    sheet: Sheet = None,
    drop_incomplete: Annotated[
        bool, typer.Option("--drop-incomplete", help="Drop rows with empty cells, and count them.")
    ] = False,
    independent_rows: IndependentRows = False,
    recipe: Annotated[
        str, typer.Option(help="A recipe's name, its file, or a study's guidelines.json.")
    ] = "auto",
    regime: Annotated[
        str | None, typer.Option(help="Which guideline of that study. By default the nearest.")
    ] = None,
    bits: Bits = False,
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
    from studyrun.reporting.blocks import labelled
    from studyrun.reporting.display import as_text

    if report:
        check_writable(report, "--report", ".html")
    patterns = {"x": x, "y": y, "given": given} if given else {"x": x, "y": y}
    with progress("estimating") as on_progress, printing_to_stderr():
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
    columns = {side: variable.names for side, variable in sides.items()}
    facts = found.facts(columns) | {"recipe": f"{recipe} ({found.method}), with seed {seed}"}
    if as_json:
        fields = {key: value for key, value in asdict(found).items() if key != "pointwise"}
        print(strict_json({**fields, "columns": columns, "seed": seed}))
    else:
        quantity = "I(X;Y|Z)" if given else "I(X;Y)"
        lines = [(quantity, found.amount), ("verdict", found.verdict), *facts.items()]
        print(as_text([labelled([*lines, *(("warning", text) for text in found.warnings)])]))
    if report:
        from studyrun.estimation.report import render

        save(report, render(found, file.name, facts))
        say(f"Wrote {report}")
