"""Names and descriptions of recipes, knobs and cells for reports. No user's code is loaded."""

import math
import re
from collections.abc import Container, Mapping
from typing import Any

from studyrun.estimators.formulas import Formula
from studyrun.estimators.recipe import AUTO, ESTIMATORS, HONEST_PAPER, METHOD, PAPER, RECIPES
from studyrun.estimators.variants import VARIANTS
from studyrun.registry import OBJECT
from studyrun.reporting.numbers import Interval, counted, format_number, format_value, listing
from studyrun.tasks import LEARNER_TASK
from studyrun.tuning.recorded_recipes import shipped_knobs
from studyrun.tuning.trial import Trial

PAPERS_SETTINGS = "the paper's settings"
HONEST_PAPERS_SETTINGS = "the paper's settings, cross-fitted"
# What a reader is shown in place of a label in a record.
_LABEL_TITLES = {
    PAPER: PAPERS_SETTINGS,
    HONEST_PAPER: HONEST_PAPERS_SETTINGS,
    **{method: ESTIMATORS[method].title for method in ("ksg", "cca")},
}
_STEP_TITLES = {"contexts": "M₀/L split", "bound": "variant", "optimiser": "batch, training"}
_SETTING_SYMBOLS = {"n": "N", "samples": "M", "noise": "σ_ε", "sigma": "σ"}
_KNOB_SYMBOLS = {"clip": "τ", "penalty": "λ", "alpha": "α", "contexts": "M₀"}
_QUANTITIES = {"mi": "MI", "ismi": "ISMI", "cmi": "CMI"}
_VARIANT_KNOBS = {knob.name for variant in VARIANTS.values() for knob in variant.knobs}
_HEADLINE_KNOBS = {*_VARIANT_KNOBS, "batch_fraction", "batch_size", "contexts"}  # always given
_DESIGN_KNOBS = {"critic", "readout", "debias", "margin"}  # given whenever they were changed
_MOST_KNOBS = 8


def objects_in(recipe: Mapping[str, Any]) -> dict[str, str]:
    """Find which of a recipe's method, variant and critic were passed as Python objects.

    Returns:
        The name of each such object, by its knob.
    """
    parts = {name: recipe.get(name, "") for name, k in shipped_knobs(recipe).items() if k.parts}
    return {knob: part_name(part) for knob, part in parts.items() if part != part_name(part)}


def part_name(recorded: str) -> str:
    """Return a recorded name for display, without the prefix that marks a Python object."""
    return recorded.removeprefix(f"{OBJECT}:")


def label_title(label: str) -> str:
    """Return what reports call a recorded recipe or step, such as "KSG" for `ksg`."""
    if label.startswith("+ "):
        steps = re.sub(r"\w+", lambda word: _STEP_TITLES.get(word[0], word[0]), label[2:])
        return f"+ {listing(re.split(', | and ', steps))}"
    return _LABEL_TITLES.get(label, label)


def knob_name(knob: str, *recipes: Mapping[str, Any]) -> str:
    """Return a knob's display name, such as "τ" for `clip` or "batch size" for `batch_size`.

    If any of `recipes` has a user's own knob of that name, the name is returned unchanged.
    """
    if any(knob in recipe and knob not in shipped_knobs(recipe) for recipe in recipes):
        return knob
    return _KNOB_SYMBOLS.get(knob, knob.replace("_", " "))


def side_by_side(
    fixed: Mapping[str, Any],
    knobs: Mapping[str, Any],
    settings: Mapping[str, Any],
    all_knobs: Container[str],
) -> dict[str, Any]:
    """Merge studyrun's `fixed` fields, a recipe's `knobs` and a task's `settings` into one dict.

    A knob that is named like a fixed field gets the prefix `knob_`. A setting that is named like
    one, or like any of `all_knobs`, gets the prefix `task_`.

    Example:
        >>> side_by_side({"rows": 9}, {"rows": 2, "noise": 0}, {"noise": 1}, ["rows", "noise"])
        {'rows': 9, 'knob_rows': 2, 'noise': 0, 'task_noise': 1}
    """
    row = {**fixed, **{f"knob_{k}" if k in fixed else k: value for k, value in knobs.items()}}
    return row | {
        f"task_{k}" if k in fixed or k in all_knobs else k: v for k, v in settings.items()
    }


def setting_name(key: str) -> str:
    """Return a task setting's symbol, such as "M" for `samples`, or its key if it has none."""
    return _SETTING_SYMBOLS.get(key, key)


def variant_title(name: str) -> str:
    """Return a variant's display name, such as "SMILE". A user's own variant keeps its name."""
    return VARIANTS[name].title if name in VARIANTS else part_name(name)


def estimator_title(recipe: Mapping[str, Any]) -> str:
    """Return the display name of a recipe's estimator. A user's own estimator keeps its name."""
    name = recipe.get(METHOD.name, METHOD.default)
    return ESTIMATORS[name].title if name in ESTIMATORS else part_name(name)


def recipe_title(recipe: Mapping[str, Any]) -> str:
    """Return a recipe's short display name: its variant's if it has one, else its estimator's."""
    has_variant = "variant" in recipe.keys() & shipped_knobs(recipe)
    return variant_title(recipe["variant"]) if has_variant else estimator_title(recipe)


def describe_value(value: Any) -> str:
    """Format a knob's value. A formula is written as in print.

    Example:
        >>> describe_value("2*M^0.5"), describe_value("2/M^0.5"), describe_value(1000)
        ('2√M', '2/√M', '1,000')
    """
    if not Formula.parse(value):
        return part_name(format_value(value))
    text = re.sub(r"([MN])\^0\.5(?!\d)", r"√\1", value.removeprefix("1*"))
    return text.replace("*", "")


def error_percent(nmse: float) -> float:
    """Convert an nMSE to a root-mean-square error, as a percentage of the truth."""
    return 100 * math.sqrt(nmse)


def as_percent(nmse: Interval) -> Interval:
    """Apply `error_percent` to an nMSE and to the ends of its interval."""
    return Interval(*map(error_percent, (nmse.value, nmse.low, nmse.high)))


def describe_error(nmse: float) -> str:
    """Format an nMSE as a root-mean-square error, such as "25%" for 0.0625."""
    return f"{format_number(error_percent(nmse))}%"


def error_with_interval(nmse: Interval) -> str:
    """Format an nMSE and its interval as a root-mean-square error, such as "25% (21–30%)"."""
    error = as_percent(nmse)
    if math.isnan(error.low):
        return describe_error(nmse.value)
    digits = 3 if format_number(error.low) == format_number(error.high) else 2
    value, low, high = (format_number(end, digits) for end in (error.value, error.low, error.high))
    return f"{value}% ({low}–{high}%)"


def describe_recipe(
    recipe: Mapping[str, Any], samples: int | None = None, whole: bool = False
) -> str:
    """Describe a recipe in a phrase: its name, then its main, user-defined and changed knobs.

    Args:
        recipe: Its knobs and their values.
        samples: M. With it, M₀ is followed by the masks L that each supersample gets.
        whole: Whether to give every changed knob, even if there are many.

    Example:
        >>> describe_recipe({"variant": "smile", "clip": 3.0, "width": 100, "depth": 2})
        'SMILE with τ = 3 and depth = 2'
    """
    if RECIPES[AUTO].to_dict() == recipe:
        return AUTO
    if RECIPES[PAPER].to_dict().items() >= recipe.items() and "protocol" in recipe:
        return PAPERS_SETTINGS
    shipped, shown = shipped_knobs(recipe), {}
    for knob, value in recipe.items():
        if knob not in shipped:
            shown[knob] = f"{knob} = {format_value(value)}"
        elif knob == "contexts" and samples and not Formula.parse(value):
            masks = 1 if value == "all" else samples // value
            shown[knob] = f"M₀ = {'M' if value == 'all' else format_value(value)} (L = {masks:,})"
        elif knob == "contexts" and value == "all":
            shown[knob] = "M₀ = M"
        elif knob not in (METHOD.name, "variant") and (
            knob in _HEADLINE_KNOBS or value != shipped[knob].default
        ):
            shown[knob] = f"{knob_name(knob)} = {describe_value(value)}"
    texts, minor = list(shown.values()), (shown.keys() & shipped) - _HEADLINE_KNOBS - _DESIGN_KNOBS
    if minor and len(shown) > _MOST_KNOBS and not whole:
        texts = [text for knob, text in shown.items() if knob not in minor]
        if "readout" in (recipe.keys() & shipped) - shown.keys():  # or it would seem one of them
            texts.append(f"readout = {recipe['readout']}")
        texts.append(counted(len(minor), "more setting"))
    return f"{recipe_title(recipe)} with {listing(texts)}" if texts else recipe_title(recipe)


def describe_score(trial: Trial) -> str:
    """Describe a trial's score, as "error 25%" or, with no truth, as "a bound of 1.20 nats"."""
    if math.isnan(trial.measurements[0].truth.value):
        return f"a bound of {format_number(-trial.objective, 3)} nats"
    return f"error {describe_error(math.exp(trial.objective))}"


def describe_cell(cell: Mapping[str, Any]) -> str:
    """A cell's task and settings in a phrase, such as "CMI at N = 5, M = 1,000"."""
    settings = dict(cell)
    if "task" not in settings and settings.get("quantity") in _QUANTITIES:
        quantity = _QUANTITIES[settings.pop("quantity")]
        shared = f" at {describe_settings(settings)}" if settings else ""
        return f"{quantity} on several tasks{shared}"
    subject = part_name(settings.pop("task", "cells"))
    if subject == "gaussian-mean" and "quantity" in settings:
        subject = _QUANTITIES[settings.pop("quantity")]
        if settings.get("sigma") == 1:
            del settings["sigma"]
    elif subject == LEARNER_TASK and all(key in settings for key in ("quantity", "learner")):
        subject = f"{_QUANTITIES[settings.pop('quantity')]} of {part_name(settings.pop('learner'))}"
        settings.pop("refits", None)  # which decides only how well the truth is known
        if settings.get("dimension") == 1:
            del settings["dimension"]
    return f"{subject} at {describe_settings(settings)}" if settings else subject


def describe_settings(settings: Mapping[str, Any]) -> str:
    """Format task settings, as in "N = 5, σ_ε = 0.1 and 0.3". A value may be a list."""

    def values(given: Any) -> str:
        return listing(
            [format_value(value) for value in (given if isinstance(given, list) else [given])]
        )

    return ", ".join(f"{setting_name(key)} = {values(given)}" for key, given in settings.items())


def regime_title(name: str, settings: Mapping[str, Any]) -> str:
    """Return a regime's heading: what it is about, after its name unless that says the same."""
    subject = describe_cell(settings)
    return subject if subject.lower().startswith(f"{name} ") else f"{name}: {subject}"
