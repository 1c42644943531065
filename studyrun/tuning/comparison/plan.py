"""Reading a study's `[comparison]`: its tasks, and each estimator with its space."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from studyrun.errors import located, require, unknown
from studyrun.estimators.recipe import METHOD, RECIPES, Recipe, load_recipe
from studyrun.registry import UserCode
from studyrun.settings import TEXT, check_keys, read_toml
from studyrun.tuning.plan.cells import listed
from studyrun.tuning.plan.space import Space
from studyrun.tuning.wording import recipe_title

DEFAULT_TASKS = "low-dimensional"
# For each row in training. On the paper's network, more would take longer than all of the tuning.
_MOST_NEGATIVES = 8


class Entry(NamedTuple):
    """One of the estimators: its `name` in the table, its `space`, and its `untuned` recipe."""

    name: str
    space: Space
    untuned: Recipe


@cache
def _shipped() -> dict[str, Any]:
    return read_toml(Path(__file__).with_name("shipped.toml"))[1]


def read_tasks(given: Any) -> dict[str, Any]:
    """Return the `search` and `confirm` tables of a named set of tasks, or of a table of them."""
    if isinstance(given, str):
        if given not in _shipped()["tasks"]:
            raise unknown("set of tasks", given, _shipped()["tasks"])
        return dict(_shipped()["tasks"][given])
    require(isinstance(given, dict), "tasks", "a name, or a table with search and confirm", given)
    check_keys(given, ["search", "confirm"], required=["search", "confirm"])
    return dict(given)


def read_estimators(given: Any, code: UserCode) -> list[Entry]:
    """Read a list of estimators, or a table of them by name. Each is a recipe's name or a space."""
    named = given.items() if isinstance(given, dict) else [(None, each) for each in listed(given)]
    entries = []
    for name, estimator in named:
        with located(f"estimator {name or estimator!r:.80}"):
            entry = _entry(estimator, code)
        entries.append(entry._replace(name=name or entry.name))
    names = [entry.name for entry in entries]
    require(
        len(set(names)) == len(names) > 1, "estimators", "two or more, of different names", names
    )
    return entries


def _entry(given: Any, code: UserCode) -> Entry:
    if isinstance(given, Mapping):
        space = Space.from_table(given, code)
        fixed = {k: values[0] for k in space.knobs if len(values := space.extremes(k)) == 1}
        return Entry(recipe_title(fixed), space, Recipe(code, **fixed))
    recipe = load_recipe(TEXT.check("it", given), code)
    title = recipe_title(recipe.to_dict())
    if given not in RECIPES or given not in (recipe.method, recipe.to_dict().get("variant")):
        # A user's own, or a recipe such as `paper` whose knobs are all chosen. It runs as it is.
        nothing = Space.from_table({METHOD.name: recipe.method}, code)
        return Entry(given if given in RECIPES else title, nothing, recipe)
    space, variant = Space.from_table(_shipped_space(recipe), code), recipe.part("variant")
    if variant and variant.critic is None and variant.negatives > _MOST_NEGATIVES:
        recipe = recipe.replace(negatives=_MOST_NEGATIVES)
    return Entry(title, space, recipe)


def _shipped_space(recipe: Recipe) -> dict[str, Any]:
    knobs = {METHOD.name: recipe.method, "variant": recipe.variant, **_shipped()["knobs"]}
    if recipe.method == METHOD.default:
        knobs |= _shipped()["network"]
    return {knob: values for knob, values in knobs.items() if knob in recipe.knobs}
