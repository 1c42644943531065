"""Numbers, recipes and cells as a reader meets them."""

import math
from collections.abc import Mapping
from typing import Any

from studyrun.estimators.recipe import AUTO, ESTIMATORS, KNOBS, PAPER, RECIPES, without_defaults
from studyrun.estimators.variants import VARIANTS
from studyrun.registry import OBJECT
from studyrun.reporting.numbers import counted, format_number, format_value, listing
from studyrun.tuning.trial import Trial

_SETTING_SYMBOLS = {"n": "N", "samples": "M", "noise": "σ_ε", "sigma": "σ"}
SYMBOLS = {"clip": "τ", "penalty": "λ", "alpha": "α", "contexts": "M₀"}
VARIANT_KNOBS = tuple(dict.fromkeys(knob.name for v in VARIANTS.values() for knob in v.knobs))
_QUANTITIES = {"mi": "MI", "ismi": "ISMI", "cmi": "CMI"}
_HEADLINE_KNOBS = (*VARIANT_KNOBS, "batch_fraction", "batch_size", "contexts")
_DESIGN_KNOBS = ("critic", "readout", "debias", "margin")
_MOST_KNOBS = 8


def samples_needed(basis: str, samples: float) -> str:
    """The smallest M that was run is exact, and the rest are rough."""
    if basis == "never":
        return "none, at this M₀"
    return (
        f"{basis} {format_value(round(samples)) if basis == 'at most' else format_number(samples)}"
    )


def knob_name(knob: str) -> str:
    return SYMBOLS.get(knob, knob.replace("_", " "))


def setting_name(key: str) -> str:
    return _SETTING_SYMBOLS.get(key, key)


def variant_title(name: str) -> str:
    """A user's variant goes by its name, so that a report needs none of their files."""
    return VARIANTS[name].title if name in VARIANTS else name.removeprefix(f"{OBJECT}:")


def recipe_title(recipe: Mapping[str, Any]) -> str:
    """Its variant's title or, if it has none, its estimator's."""
    method = recipe.get("method", KNOBS["method"].default)
    if method not in ESTIMATORS:
        return str(method).removeprefix(f"{OBJECT}:")
    return variant_title(recipe["variant"]) if "variant" in recipe else ESTIMATORS[method].title


def describe_recipe(
    recipe: Mapping[str, Any], samples: int | None = None, whole: bool = False
) -> str:
    """The variant, its main knobs, and those that differ from the defaults, if few or `whole`."""
    if RECIPES[AUTO].to_dict() == recipe:
        return AUTO
    if RECIPES[PAPER].to_dict().items() >= recipe.items() and "protocol" in recipe:
        return "the paper recipe"
    knobs, changed = {}, without_defaults(recipe)
    for knob, value in recipe.items():
        if knob == "contexts" and samples:
            masks = 1 if value == "all" else samples // value
            knobs[knob] = f"M₀ = {'M' if value == 'all' else format_value(value)} (L = {masks:,})"
        elif knob in _HEADLINE_KNOBS or knob in changed:
            knobs[knob] = f"{knob_name(knob)} = {format_value(value)}"
    shown = [text for knob, text in knobs.items() if knob not in ("method", "variant")]
    if len(shown) > _MOST_KNOBS and not whole:
        main = [text for knob, text in knobs.items() if knob in _HEADLINE_KNOBS + _DESIGN_KNOBS]
        shown = [*main, counted(len(shown) - len(main), "more setting")]
    title = recipe_title(recipe)
    return f"{title} with {listing(shown)}" if shown else title


def describe_score(trial: Trial) -> str:
    """A proposal's score in the search."""
    if math.isnan(trial.measurements[0].truth.value):
        return f"a bound of {format_number(-trial.objective, 3)} nats"
    return f"nMSE {format_number(math.exp(trial.objective))}"


def describe_cell(cell: Mapping[str, Any]) -> str:
    """For example "CMI at N = 5, M = 1,000"."""
    settings = dict(cell)
    subject = str(settings.pop("task", "cells"))
    if subject == "gaussian-mean" and "quantity" in settings:
        subject = _QUANTITIES[settings.pop("quantity")]
        if settings.get("sigma") == 1:
            del settings["sigma"]
    return f"{subject} at {describe_settings(settings)}" if settings else subject


def describe_settings(settings: Mapping[str, Any]) -> str:
    def values(given: Any) -> str:
        return listing(
            [format_value(value) for value in (given if isinstance(given, list) else [given])]
        )

    return ", ".join(f"{setting_name(key)} = {values(given)}" for key, given in settings.items())
