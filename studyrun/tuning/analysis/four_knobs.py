"""A recipe's answer to the four questions: which clip τ, penalty λ, batch and M₀/L split."""

from collections.abc import Mapping
from typing import Any

from studyrun.estimators.formulas import Formula
from studyrun.reporting.numbers import counted, format_number, format_value
from studyrun.tuning.recorded_recipes import shipped_knobs
from studyrun.tuning.wording import describe_value, recipe_title

# By the knob that a sweep varies.
FOUR_KNOBS = {
    "clip": "clip τ",
    "penalty": "penalty λ",
    "batch_fraction": "batch fraction",
    "contexts": "M₀/L split",
}


def worked_out(rule: Mapping[str, Any], samples: int, n: int | None) -> dict[str, Any]:
    """Return a rule's knobs at M = `samples` and N = `n`, without loading any user's code.

    A formula stays as it is on a user's own knob, or if it needs an N that was not given.
    """
    recipe = dict(rule)
    for name, knob in shipped_knobs(rule).items():
        if (formula := knob.formula(rule.get(name))) and (n or not formula.power_of_n):
            recipe[name] = knob.at(rule[name], samples, n)
    return recipe


def value_of(recipe: Mapping[str, Any], knob: str, samples: int) -> Any:
    """Return a knob's value in a recipe, or None. A batch in rows counts as a fraction of M."""
    if knob == "batch_fraction" and isinstance(rows := recipe.get("batch_size"), int):
        return float(f"{rows / samples:.3g}")
    return recipe.get(knob)


def four_knobs(recipe: Mapping[str, Any], samples: int | None = None) -> dict[str, str]:
    """Say what a recipe or a rule does about each of `FOUR_KNOBS`, or why that does not apply.

    With M = `samples`, the batch is given both in rows and as a fraction, and M₀ with its L.
    """
    knobs = {name: recipe[name] for name in shipped_knobs(recipe) if name in recipe}
    lacks = f"does not apply to {recipe_title(recipe)}"
    penalty = knobs.get("penalty")
    return {
        "clip": _clip(knobs) or lacks,
        "penalty": describe_value(penalty) if penalty else lacks,
        "batch_fraction": _batch(knobs, samples) or lacks,
        "contexts": _contexts(knobs, samples) or "does not apply: it is for CMI",
    }


def _clip(knobs: Mapping[str, Any]) -> str | None:
    if knobs.get("variant") == "smile" and knobs.get("readout", "own") != "own":
        return f"does not apply: the {knobs['readout']} read-out does not clip"
    if margin := knobs.get("clip_margin"):
        return f"{describe_value(margin)} above a pilot estimate"
    return describe_value(knobs["clip"]) if "clip" in knobs else None


def _batch(knobs: Mapping[str, Any], samples: int | None) -> str | None:
    fraction, rows = knobs.get("batch_fraction"), knobs.get("batch_size")
    if samples and isinstance(fraction, float):
        return f"{format_value(fraction)}, which is {counted(round(fraction * samples), 'row')}"
    if samples and isinstance(rows, int):
        return f"{format_number(rows / samples)}, which is {counted(rows, 'row')}"
    if formula := Formula.parse(rows):
        share = Formula(formula.factor, formula.power_of_m - 1, formula.power_of_n)
        return f"{describe_value(str(share))}, which is {describe_value(rows)} rows"
    if rows:
        return f"{format_value(rows)}/M, which is {counted(rows, 'row')}"
    return describe_value(fraction) if fraction else None


def _contexts(knobs: Mapping[str, Any], samples: int | None) -> str | None:
    if not (contexts := knobs.get("contexts")):
        return None
    if contexts == "all":
        contexts, masks = samples or "M", "1 mask"
    elif formula := Formula.parse(contexts):
        inverse = Formula(1 / formula.factor, 1 - formula.power_of_m, -formula.power_of_n)
        masks = f"{describe_value(str(inverse))} masks"
    else:
        masks = counted(samples // contexts, "mask") if samples else f"M/{contexts:,} masks"
    return f"M₀ = {describe_value(contexts)} supersamples, with L = {masks} each"
