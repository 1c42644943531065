"""`studyrun measure`."""

from typing import Annotated, Any

import typer

from studyrun.cli.terminal import Device, assignments, printing_to_stderr
from studyrun.files import strict_json
from studyrun.reporting.console import progress


def _option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


def measure(
    task: Annotated[str, typer.Option(help="A task's name, or file.py:Name.")] = "gaussian-mean",
    quantity: Annotated[str | None, _option(help="mi, ismi or cmi.")] = None,
    n: Annotated[int | None, _option(help="N, the size of the training set.")] = None,
    noise: Annotated[float | None, _option(help="σ_ε, the learner's noise.")] = None,
    sigma: Annotated[float | None, _option(help="σ, the spread of the data.")] = None,
    samples: Annotated[int, typer.Option(help="M, the rows that one estimate may use.")] = 1000,
    recipe: Annotated[
        str, typer.Option(help="A recipe's name or file, or file.py:function.")
    ] = "paper",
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
    from studyrun.tuning import measure as measuring

    flags = {"quantity": quantity, "n": n, "noise": noise, "sigma": sigma, "variant": variant}
    flags |= {"clip": clip, "penalty": penalty, "batch_fraction": batch_fraction}
    given: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    given |= assignments([*(others or []), *([f"contexts={contexts}"] if contexts else [])])
    options: dict[str, Any] = {
        "samples": samples,
        "replicates": replicates,
        "seed": seed,
        "device": device,
    }
    with progress("fitting") as update, printing_to_stderr():
        found = measuring.measure(
            **{"task": task, "recipe": recipe, **options, **given}, on_progress=update
        )
    print(strict_json(found.to_dict()) if as_json else found)
