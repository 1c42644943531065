"""The top of a regime's section: what to use, and how to run it."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from studyrun.reporting.blocks import Block, Callout, Code, Fold, Heading, Table
from studyrun.settings import as_toml
from studyrun.tasks import LEARNER_TASK
from studyrun.tuning.analysis.guidelines import BoundGuideline, Guideline
from studyrun.tuning.recorded_recipes import shipped_part
from studyrun.tuning.report import terms
from studyrun.tuning.wording import describe_value, objects_in, part_name, recipe_title

RECIPE_FILE = "recipe.toml"
_MEASURE_FLAGS = ("task", "quantity", "n", "noise", "samples")  # the others take --set


def recommendation_blocks(guideline: Guideline | BoundGuideline) -> list[Block]:
    """Build the advice with its caveats, the main settings, and the recipe with how to run it."""
    blocks: list[Block] = [Callout("", guideline.advice, guideline.all_caveats)]
    if isinstance(guideline, Guideline):
        blocks.append(" ".join(terms.of_cells(cell.cell for cell in guideline.recommended.cells)))
        if shipped_part(guideline.recipe, "variant"):
            blocks.append(_main_settings(guideline))
    blocks += [Heading("Run it"), *_how_to_run(guideline)]
    if (best := guideline.best_searched) is not guideline.recommended:
        blocks.append(Fold("The search's best recipe", [_recipe_code(best.recipe)]))
    return blocks


def _main_settings(guideline: Guideline) -> Table:
    recipe = guideline.recipe
    rows = [["variant", recipe_title(recipe), terms.VALUES["variant"].get(recipe["variant"], "")]]
    rows += [[knob.name, knob.use, terms.KNOBS[knob.name]] for knob in guideline.knob_advice()]
    rows += [
        [knob, describe_value(recipe[knob]), meanings[recipe[knob]]]
        for knob, meanings in terms.VALUES.items()
        if knob != "variant" and recipe.get(knob) in meanings
    ]
    return Table(["setting", "use", "what it is"], rows, text_columns=(0, 1, 2))


def _recipe_code(recipe: Mapping[str, Any]) -> Code:
    if not (objects := objects_in(recipe)):
        return Code(as_toml(recipe))
    # No file can name a Python object.
    lines = [f"    {knob}={objects.get(knob) or repr(value)},\n" for knob, value in recipe.items()]
    return Code(f"recipe = studyrun.Recipe(\n{''.join(lines)})", language="python")


def _how_to_run(guideline: Guideline | BoundGuideline) -> Iterator[Block]:
    knobs, _ = guideline.to_use()
    in_python = bool(objects_in(knobs))
    recipe = "recipe" if in_python else f'"{RECIPE_FILE}"'
    if in_python:
        yield "Use all of these settings together:"
        yield _recipe_code(knobs)
    else:
        yield f"Save the whole recipe as {RECIPE_FILE}, and use all of its settings together."
        yield Fold(RECIPE_FILE, [_recipe_code(knobs)])
    cell = guideline.recommended.cells[0].cell if isinstance(guideline, Guideline) else None
    if cell and not in_python and cell["task"] == part_name(cell["task"]):
        yield "This measures its error again, on one of the tasks that confirmed it:"
        yield Code(_measure_command(cell), language="sh")
    if cell and "quantity" in cell and cell["task"] in ("gaussian-mean", LEARNER_TASK):
        yield "This uses the recipe in a bound on your own learner's generalization gap:"
        call = f"studyrun.bounds(learner, n={cell['n']}, recipe={recipe})"
    else:
        yield "This applies it to your own data:"
        call = f"studyrun.estimate(x, y, recipe={recipe})"
    yield Code(call, language="python")


def _measure_command(cell: Mapping[str, Any]) -> str:
    words = ["studyrun", "measure", "--recipe", RECIPE_FILE]
    for key, value in cell.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        words += [f"--{key}", text] if key in _MEASURE_FLAGS else ["--set", f"{key}={text}"]
    return shlex.join(words)
