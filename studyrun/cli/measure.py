"""`studyrun measure`."""

import math
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from studyrun.cli.terminal import Device, assignments, progress
from studyrun.errors import UsageError
from studyrun.files import strict_json

if TYPE_CHECKING:
    from studyrun.estimators.measurement import Measurement


def _option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def measure(
    task: Annotated[str, typer.Option(help="A task's name, or file.py:Name.")] = "gaussian-mean",
    quantity: Annotated[str | None, _option(help="mi, ismi or cmi.")] = None,
    n: Annotated[int | None, _option(help="N, the size of the training set.")] = None,
    noise: Annotated[float | None, _option(help="σ_ε, the learner's noise.")] = None,
    sigma: Annotated[float | None, _option(help="σ, the spread of the data.")] = None,
    samples: Annotated[int, typer.Option(help="M, the rows that one estimate may use.")] = 1000,
    recipe: Annotated[str, typer.Option(help="A recipe's name, or a TOML file.")] = "paper",
    variant: Annotated[str | None, _option(help="Overrides the recipe's variant.")] = None,
    clip: Annotated[float | None, _option("--clip", "--tau", help="τ.")] = None,
    penalty: Annotated[float | None, _option("--penalty", "--lambda", help="λ.")] = None,
    batch_fraction: Annotated[float | None, _option(help="The batch, as a share of M.")] = None,
    contexts: Annotated[str | None, _option(metavar="M0", help="For CMI: a count, or all.")] = None,
    others: Annotated[
        list[str] | None,
        _option("--set", metavar="KEY=VALUE", help="Any other knob or task setting. Repeatable."),
    ] = None,
    replicates: Annotated[int, typer.Option(help="K, the independent estimates.")] = 50,
    seed: int = 0,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON alone.")] = False,
) -> None:
    """Measure one recipe on one cell, without Ray.

    Example: studyrun measure --quantity mi --n 20 --noise 0.1 --recipe smile --clip 3
    """
    from studyrun.estimators.recipe import KNOBS, load_recipe
    from studyrun.estimators.training.layout import lay_out
    from studyrun.settings import SEED, check_keys
    from studyrun.tasks import TASKS
    from studyrun.tasks.cell import Cell
    from studyrun.tuning.plan.study import REPLICATES

    flags = {"quantity": quantity, "n": n, "noise": noise, "sigma": sigma, "variant": variant}
    flags |= {"clip": clip, "penalty": penalty, "batch_fraction": batch_fraction}
    given = {key: value for key, value in flags.items() if value is not None}
    given |= assignments([*(others or []), *[f"contexts={contexts}"] * bool(contexts)])
    own = TASKS[task].__dataclass_fields__
    check_keys(given, [*own, "map", *KNOBS])
    knobs = {key: given.pop(key) for key in KNOBS if key in given and key not in own}
    cell = Cell.from_table({"task": task, "samples": samples, **given})
    if "contexts" in knobs and not cell.task.has_contexts:
        raise UsageError(f"contexts = {knobs['contexts']!r} has no effect except on CMI")
    chosen = load_recipe(recipe).override(knobs)
    lay_out(cell, chosen)
    REPLICATES.check("replicates", replicates)
    SEED.check("seed", seed)

    from studyrun.estimators import replicates as fitting

    with progress("fitting") as update:
        found = fitting.measure(cell, chosen, replicates, seed, device=device, on_progress=update)
    table = chosen.to_dict_on(cell.task)
    print(strict_json(_summary(found, table)) if as_json else describe(found, table))


def _summary(found: Measurement, recipe: dict[str, Any]) -> dict[str, Any]:
    return {
        "cell": found.cell,
        "recipe": recipe,
        "rows": found.rows,
        "contexts": found.contexts,
        "truth": found.truth.value,
        "truth_standard_error": found.truth.standard_error,
        "estimates": found.estimates,
        "nmse": found.nmse,
        "floor_nmse": found.floor_nmse,
        "underfit": int(found.underfit.sum()),
        "diverged": int(found.diverged.sum()),
        "coverage": found.coverage,
        "epochs": found.epochs,
        "fit_seconds": found.fit_seconds,
    }


def describe(found: Measurement, recipe: dict[str, Any]) -> str:
    from studyrun.reporting.numbers import format_number, with_interval
    from studyrun.tuning.analysis.accuracy import CellResult, relative_errors
    from studyrun.tuning.analysis.intervals import nmse_interval
    from studyrun.tuning.wording import describe_cell, describe_recipe

    count = len(found.estimates)
    rows = {
        "cell": describe_cell(found.cell),
        "recipe": describe_recipe(
            recipe, found.cell["samples"], whole=recipe.get("method") != "auto"
        ),
        "truth": f"{format_number(found.truth.value, 4)} nats",
        "mean": f"{with_interval(CellResult.of(found).mean, 3)} nats",
    }
    if not math.isnan(found.nmse):
        spread = nmse_interval(relative_errors([found])) if count > 1 else None
        rows["nMSE"] = with_interval(spread) if spread else format_number(found.nmse)
        rows["floor"] = format_number(found.floor_nmse)
        if found.floor_nmse >= 1:
            rows["floor"] += ": hopeless, since always answering 0 scores 1"
    rows["replicates"] = (
        f"{count}, of which {found.underfit.sum()} underfitted and {found.diverged.sum()} diverged"
    )
    if found.intervals and not math.isnan(found.truth.value):
        rows["coverage"] = f"{found.coverage:.0%} of its own 95% intervals hold the truth"
    rows["fitting"] = f"{format_number(found.fit_seconds)} s"
    if any(found.epochs):
        rows["fitting"] += f", {fmean(found.epochs):.0f} epochs on average"
    return "\n".join(f"{name:<11}{text}" for name, text in rows.items())
