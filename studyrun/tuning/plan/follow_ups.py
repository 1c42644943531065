"""Follow-ups on a search's winner: an ablation from the paper's recipe, and other budgets M."""

from collections.abc import Iterator, Sequence

from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe
from studyrun.tasks.cell import Cell

# In this order, each step takes the winner's values of its knobs, and of those that its variant or
# critic declares. The critic comes early, since many negatives on the paper's large network would
# cost more than all the other steps.
STEPS = {
    "critic": ("critic", "width", "depth", "activation", "preprocess"),
    "contexts": ("contexts",),
    "bound": ("variant", "negatives", "shuffle"),
    "optimiser": (
        *("batch_fraction", "batch_size", "learning_rate", "schedule", "weight_decay"),
        *("averaging", "stopping", "patience", "max_epochs"),
    ),
    "splits": ("protocol", "folds"),
    "read-out": ("readout", "report_negatives", "debias"),
    "ensemble": ("ensemble",),
}
BUDGET_FACTORS = (1 / 16, 1 / 4, 4)  # of M: steps of 4 halve the error at the usual rate
USUAL = 4  # trials, for a count made before the winner is known


def path(winner: Recipe, cells: Sequence[Cell]) -> Iterator[tuple[str, Recipe]]:
    """Yield the steps of an ablation from the `paper-honest` recipe to the winner.

    Each step takes one more group of knobs in `STEPS` from the winner, and is yielded as (name,
    recipe). Every recipe can run on `cells`, and the last is the winner itself.
    """
    recipe = reached = Recipe(winner.code)
    if winner.estimator is not recipe.estimator:
        yield "method", winner
        return
    waiting = []
    for name, knobs in STEPS.items():
        declared = [
            knob.name for part in filter(None, map(winner.part, knobs)) for knob in part.knobs
        ]
        changed = recipe.replace(**{knob: winner[knob] for knob in (*knobs, *declared)})
        if changed.to_dict_on(cells[0].task) != recipe.to_dict_on(cells[0].task):
            waiting.append(name)
        recipe = changed
        # A step that cannot run without a later one is taken with it.
        if waiting and recipe != reached and _runs(recipe, cells):
            yield " and ".join(waiting), recipe
            reached, waiting = recipe, []


def other_budgets(winner: Recipe, cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Yield `cells` with M scaled by each of `BUDGET_FACTORS`, where the winner can run on them.

    Cells that already span several M yield nothing.
    """
    if len({cell.samples for cell in cells}) > 1:
        return
    for factor in BUDGET_FACTORS:
        try:
            scaled = [
                Cell.from_table(
                    cell.to_dict() | {"samples": round(factor * cell.samples)}, cell.code
                )
                for cell in cells
            ]
        except UsageError:
            continue
        if _runs(winner, scaled):
            yield scaled


def _runs(recipe: Recipe, cells: Sequence[Cell]) -> bool:
    try:
        return all(recipe.lay_out(cell) for cell in cells)
    except UsageError:
        return False
