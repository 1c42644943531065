"""`studyrun advise`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from studyrun.files import strict_json
from studyrun.reporting.console import say


def advise(
    samples: Annotated[
        int, typer.Option("--samples", "--budget", metavar="M", help="The rows that you can have.")
    ],
    dimension: Annotated[
        int | None, typer.Option(help="The wider side's columns; for a learner, a data point's.")
    ] = None,
    n: Annotated[int | None, typer.Option(help="For a learner: its training set's size.")] = None,
    quantity: Annotated[str | None, typer.Option(help="For a learner: mi, ismi or cmi.")] = None,
    findings: Annotated[
        list[str] | None,
        typer.Option(
            "--findings",
            metavar="SOURCE",
            help="A guidelines.json, its folder, or a shipped study. By default the shipped ones.",
        ),
    ] = None,
    regime: Annotated[str | None, typer.Option(help="This guideline, not the nearest.")] = None,
    write: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="The recipe file. By default a new recipe.toml."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Say which recipe to use and what error to expect, and write it as a file.

    Example: studyrun advise --quantity cmi --n 20 --samples 10000
    """
    from studyrun.cli.saving import check_writable, unused
    from studyrun.outputs import save
    from studyrun.tuning.advice import advice

    found = advice.advise(
        samples, dimension=dimension, n=n, quantity=quantity, findings=findings, regime=regime
    )
    path = write or unused(Path("recipe.toml"), found.recipe_file())
    check_writable(path, "--write", ".toml")
    save(path, found.recipe_file())
    print(strict_json({**asdict(found), "recipe_file": str(path)}) if as_json else found)
    commands = "`studyrun measure`"
    if quantity or n:
        commands = f"`studyrun bounds` or {commands}"
    elif not found.needs_a_task:
        commands = f"`studyrun estimate` or {commands}"
    say(f"Wrote {path}. Use it with --recipe in {commands}.")
