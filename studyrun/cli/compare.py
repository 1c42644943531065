"""`studyrun compare`."""

from typing import Annotated, Any

import typer

from studyrun.cli.report import print_result
from studyrun.cli.run import Replicates, ending_on_interrupt
from studyrun.cli.terminal import DEFAULT_OUT, Out, assignments
from studyrun.errors import UsageError


def compare(
    estimators: Annotated[
        list[str], typer.Argument(help="Shipped recipes' names, or your own as file.py:function.")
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
    out: Out = DEFAULT_OUT,
) -> None:
    """Tune several estimators on the same budget, and compare them on the same fresh data.

    Example: studyrun compare mine smile ksg mine.py:my_estimator --set k=1,3,10
    """
    from studyrun.tuning.comparison.compare import compare as run_comparison

    given = _with_spaces(estimators, assignments(space))
    with ending_on_interrupt():
        result = run_comparison(
            given, tasks, out, trials, name=name, replicates=replicates, seed=seed
        )
    print_result(result)


def _with_spaces(estimators: list[str], knobs: dict[str, Any]) -> list[Any]:
    """Each of the user's own estimators gets the knobs that it declares."""
    from studyrun.estimators.recipe import Recipe

    given: list[Any] = []
    for name in estimators:
        declared = Recipe(method=name).knobs if ":" in name else {}
        space = {knob: values for knob, values in knobs.items() if knob in declared}
        given.append({"method": name, **space} if space else name)
    for knob in knobs.keys() - {knob for each in given if isinstance(each, dict) for knob in each}:
        raise UsageError(
            f"--set {knob}: none of your own estimators has that knob. To change a shipped "
            "estimator's space, write the comparison as a study file"
        )
    return given
