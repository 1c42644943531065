"""`studyrun compare`."""

from typing import Annotated, Any

import typer

from studyrun.cli.report import print_result
from studyrun.cli.run import Replicates, RetryFailed, ending_on_interrupt
from studyrun.cli.terminal import DEFAULT_OUT, Out, assignments
from studyrun.errors import UsageError


def compare(
    estimators: Annotated[
        list[str],
        typer.Argument(
            help="Shipped recipes, or your own as file.py:function. LABEL= before one names it."
        ),
    ],
    tasks: Annotated[
        str, typer.Option(help="low-dimensional, learners or high-information.")
    ] = "low-dimensional",
    space: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KNOB=VALUES",
            help="What to search of your estimator's knob, as k=1,3,10. Repeatable.",
        ),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", help="Proposals for each estimator. By default 20.")
    ] = None,
    replicates: Replicates = None,
    name: Annotated[str | None, typer.Option(help="Of the study and its folder.")] = None,
    seed: int = 0,
    retry_failed: RetryFailed = False,
    out: Out = DEFAULT_OUT,
) -> None:
    """Tune several estimators on the same budget, and compare them on the same fresh data.

    Example: studyrun compare mine smile ksg Mine=own.py:knn --set k=1,3,10
    """
    from studyrun.tuning.comparison.compare import compare as run_comparison

    given = _with_spaces(estimators, assignments(space))
    with ending_on_interrupt():
        result = run_comparison(
            given,
            tasks,
            out,
            trials,
            name=name,
            replicates=replicates,
            seed=seed,
            retry_failed=retry_failed,
        )
    print_result(result)


def _with_spaces(estimators: list[str], knobs: dict[str, Any]) -> dict[str, Any] | list[Any]:
    """Each of the user's own estimators gets the knobs that it declares."""
    from studyrun.estimators.recipe import Recipe

    given: dict[str, Any] = {}
    known: set[str] = set()
    for text in estimators:
        label, _, name = text.rpartition("=")
        if name.endswith(".py"):
            raise UsageError(f"{name}: name the function too, as in {name}:my_estimator")
        if (label or name) in given:
            raise UsageError(f"{label or name} is given twice. Give each estimator its own name")
        declared = Recipe(method=name).knobs.keys() - {"method"} if ":" in name else set()
        space = {knob: values for knob, values in knobs.items() if knob in declared}
        given[label or name] = {"method": name, **space} if space else name
        known |= declared
    for knob in knobs.keys() - known:
        raise UsageError(
            f"--set {knob}: it is for your own estimators' knobs, which are "
            f"{', '.join(sorted(known)) or 'none'}. A shipped estimator's space takes a study file"
        )
    return given if any("=" in text for text in estimators) else list(given.values())
