"""Numbers, recipes and cells as a reader meets them."""

import math
from collections.abc import Mapping
from typing import Any

from studyrun.estimators.recipe import AUTO, PAPER, RECIPES, SYMBOLS, VARIANT_KNOBS, Recipe
from studyrun.estimators.variants import VARIANTS
from studyrun.findings.intervals import Interval
from studyrun.search.trial import Trial

_SETTING_SYMBOLS = {"n": "N", "samples": "M", "noise": "σ_ε", "sigma": "σ"}
METHOD_TITLES = {"auto": "auto", "ksg": "KSG", "cca": "the Gaussian formula"}
_QUANTITIES = {"mi": "MI", "ismi": "ISMI", "cmi": "CMI"}
_HEADLINE_KNOBS = (*VARIANT_KNOBS, "batch_fraction", "batch_size", "contexts")
_DESIGN_KNOBS = ("critic", "readout", "debias", "margin")
_MOST_KNOBS = 8


def figure(value: float, digits: int = 2) -> str:
    """Rounded to significant digits, in plain notation wherever that is short."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0:
        return "0"
    if not 1e-4 <= abs(rounded) < 1e7:
        return f"{rounded:.{digits - 1}e}".replace("-", "−")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{rounded:,.{decimals}f}".replace("-", "−")


def span(interval: Interval, digits: int = 2) -> str:
    return f"{figure(interval.low, digits)} to {figure(interval.high, digits)}"


def with_interval(interval: Interval, digits: int = 2) -> str:
    value = figure(interval.value, digits)
    return value if math.isnan(interval.low) else f"{value} ({span(interval, digits)})"


def plain(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def samples_needed(basis: str, samples: float) -> str:
    """The smallest M that was run is exact, and the rest are rough."""
    if basis == "never":
        return "none, at this M₀"
    return f"{basis} {plain(round(samples)) if basis == 'at most' else figure(samples)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def knob_name(knob: str) -> str:
    return SYMBOLS.get(knob, knob.replace("_", " "))


def setting_name(key: str) -> str:
    return _SETTING_SYMBOLS.get(key, key)


def variant_title(name: str) -> str:
    """A user's variant goes by its name, so that a report needs none of their files."""
    return VARIANTS[name].title if name in VARIANTS else name


def describe_recipe(
    recipe: Mapping[str, Any], samples: int | None = None, whole: bool = False
) -> str:
    """The variant, its main knobs, and those that differ from the defaults, if few or `whole`."""
    if RECIPES[AUTO].table() == recipe and not whole:
        return AUTO
    if RECIPES[PAPER].table().items() >= recipe.items() and "protocol" in recipe:
        return "the paper recipe"
    knobs = {}
    for knob, value in recipe.items():
        if knob == "contexts" and samples:
            masks = 1 if value == "all" else samples // value
            knobs[knob] = f"M₀ = {'M' if value == 'all' else plain(value)} (L = {masks:,})"
        elif knob in _HEADLINE_KNOBS or value != getattr(Recipe, knob):
            knobs[knob] = f"{knob_name(knob)} = {plain(value)}"
    shown = [text for knob, text in knobs.items() if knob not in ("method", "variant")]
    if len(shown) > _MOST_KNOBS and not whole:
        main = [text for knob, text in knobs.items() if knob in _HEADLINE_KNOBS + _DESIGN_KNOBS]
        shown = [*main, counted(len(shown) - len(main), "more setting")]
    title = METHOD_TITLES.get(recipe.get("method", "")) or variant_title(recipe["variant"])
    return f"{title} with {listing(shown)}" if shown else title


def describe_score(trial: Trial) -> str:
    """A proposal's score in the search."""
    if math.isnan(trial.measurements[0].truth.value):
        return f"a bound of {figure(-trial.objective, 3)} nats"
    return f"nMSE {figure(math.exp(trial.objective))}"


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
        return listing([plain(value) for value in (given if isinstance(given, list) else [given])])

    return ", ".join(f"{setting_name(key)} = {values(given)}" for key, given in settings.items())
