"""`studyrun advise`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studyrun.cli.terminal import paragraph
from studyrun.errors import UsageError
from studyrun.files import strict_json
from studyrun.reporting.console import say

if TYPE_CHECKING:
    from studyrun.tuning.advice.advice import Advice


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
            help="A guidelines.json, its folder, or a shipped study. By default auto and wide.",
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
    from studyrun.tuning.advice.advice import Advice
    from studyrun.tuning.advice.nearest import ADVISING_STUDIES, Situation, nearest
    from studyrun.tuning.advice.published import load_guidelines, shipped_findings

    situation = Situation(samples, n, dimension, quantity, regime)
    shipped = [path for name, path in shipped_findings().items() if name in ADVISING_STUDIES]
    guidelines = [own for source in findings or shipped for own in load_guidelines(source)]
    if not guidelines:
        raise UsageError("no findings are installed. Run a study, and name it with --findings")
    found = Advice.of(nearest(guidelines, situation))
    path = write or unused(Path("recipe.toml"), found.recipe_file())
    check_writable(path, "--write", ".toml")
    save(path, found.recipe_file())
    if as_json:
        print(strict_json({**asdict(found), "recipe_file": str(path)}))
    else:
        _describe(found)
    on_tables = found.recipe.get("critic") != "selection"
    commands = "`studyrun estimate` or " * on_tables + "`studyrun measure`"
    say(f"Wrote {path}. Use it with --recipe in {commands}.")


def _describe(found: Advice) -> None:
    from studyrun.reporting.numbers import counted, format_number, listing, with_interval
    from studyrun.tuning.wording import describe_recipe, samples_needed

    percent = with_interval(found.relative_error / 0.01)
    worst = max(own.rmse / own.truth for own in found.evidence)
    budgets = [
        f"{budget['error']:.0%} takes {samples_needed(budget['basis'], budget['samples'])} rows"
        for budget in found.budgets
        if budget["basis"] != "never"
    ]
    if beyond := [budget["error"] for budget in found.budgets if budget["basis"] == "never"]:
        budgets.append(f"{max(beyond):.0%} or less takes a larger M₀, whatever the rows")
    lines = [
        ("use", describe_recipe(found.recipe, whole=True)),
        (
            "expect",
            f"a typical error of {percent} percent of the truth on data like this, and up to "
            f"{format_number(100 * worst)} percent in the evidence",
        ),
        (
            "evidence",
            f"{found.regime!r} of the study {found.study!r}: "
            f"{counted(found.replicates, 'fresh draw')} at each truth that its search never saw",
        ),
        *(
            (
                "",
                f"{own.cell}: truth {format_number(own.truth)} nats, error {format_number(own.rmse)}",
            )
            for own in found.evidence
        ),
        *([("budget", f"over that whole regime, {listing(budgets)}")] if budgets else []),
        ("guideline", found.guideline),
        *(("warning", warning) for warning in found.warnings),
    ]
    for name, text in lines:
        paragraph(text, f"{name:<11}")
