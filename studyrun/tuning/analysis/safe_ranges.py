"""What sweeps found, in words, and whether a recipe keeps to it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from studyrun.reporting.numbers import format_number, format_value, listing
from studyrun.tuning.analysis.four_knobs import value_of
from studyrun.tuning.analysis.sweeps import SAFE_FACTOR, KnobSweep, SweptValue
from studyrun.tuning.plan.sweep import WINNER
from studyrun.tuning.wording import (
    describe_error,
    describe_value,
    knob_name,
    recipe_title,
    variant_title,
)

_FAILED_NMSE = 0.8  # an error of 90%, where always answering 0 has 100%


def value_label(sweep: KnobSweep, value: Any) -> str:
    """Return one of a sweep's values as a reader knows it, such as "M" for M₀ = "all"."""
    if sweep.knob == "variant":
        return variant_title(value)
    return "M" if (sweep.knob, value) == ("contexts", "all") else describe_value(value)


def finding(sweep: KnobSweep) -> str:
    """Say in a phrase which of a sweep's values are safe, and what it costs to leave them."""
    safe, best = sweep.safe, sweep.best
    if not sweep.decided:
        return f"undecided after {best.replicates:,} replicates"
    if best.nmse.value >= _FAILED_NMSE:
        return f"every value fails, with an error of {describe_error(best.nmse.value)} or more"
    labels = [value_label(sweep, each.value) for each in safe]
    span = f"from {labels[0]} to {labels[-1]}" if sweep.ordered else f"among {listing(labels)}"
    if len(safe) == len(sweep.values):
        return f"no effect over {SAFE_FACTOR:g}× {span}"
    if sweep.ordered and len(safe) > 1:
        words = f"safe {span}"
    else:
        words = f"{listing(labels)} {'is' if len(safe) == 1 else 'are'} safe"
    costs = [
        f"{value_label(sweep, each.value)} costs {format_number(each.times_best.value)}×"
        for each in _just_outside(sweep)
    ]
    return f"{words}; {listing(costs)}"


def _just_outside(sweep: KnobSweep) -> list[SweptValue]:
    safe, values = sweep.safe, sweep.values
    if not (sweep.ordered and safe):
        return [each for each in values if each not in safe]
    low, high = values.index(safe[0]), values.index(safe[-1])
    return values[:low][-1:] + values[high + 1 :][:1]


def headline_sweeps(
    sweeps: Sequence[KnobSweep], knob: str, around: str = WINNER
) -> list[KnobSweep]:
    """Return a knob's sweeps around one recipe, by rising M, without those of an interaction."""
    found = [s for s in sweeps if (s.knob, s.around) == (knob, around) and not s.by]
    return sorted(found, key=lambda sweep: sweep.samples)


def safe_ranges(sweeps: Sequence[KnobSweep], knob: str, recipe: Mapping[str, Any]) -> str:
    """Give the findings of a knob's sweeps around the winner `recipe`, in a sentence for each M."""
    sentences = []
    for sweep in headline_sweeps(sweeps, knob):
        budgets = f"M = {listing(list(map(format_value, sweep.samples)))}"
        variant = "" if _is_of(sweep, recipe) else f" with {recipe_title(sweep.best.recipe)}"
        sentences.append(f"At {budgets}{variant}: {finding(sweep)}.")
    return " ".join(sentences)


def kept_safe(
    recipe: Mapping[str, Any], sweeps: Sequence[KnobSweep], samples: int
) -> tuple[dict[str, Any], list[str]]:
    """Move each knob whose value a sweep has shown to be unsafe to that sweep's best value.

    Args:
        recipe: The search's winner, worked out at M = `samples`.
        sweeps: The regime's. For each knob, the one at the nearest M counts.
        samples: M.

    Returns:
        The recipe, and a note on each knob that was moved.
    """
    moved, notes = dict(recipe), []
    for knob in dict.fromkeys(sweep.knob for sweep in sweeps):
        own = [s for s in headline_sweeps(sweeps, knob) if s.decided and _is_of(s, recipe)]
        sweep = min(own, key=lambda s: abs(math.log(s.samples[0] / samples)), default=None)
        if sweep and sweep.centre and sweep.centre.status == "worse" and knob != "variant":
            moved = _with_value(moved, sweep, samples)
            notes.append(
                f"The {knob_name(knob)} is not the search's, which had "
                f"{format_number(sweep.centre.times_best.value)}× the MSE of this one in a sweep "
                f"at M = {sweep.samples[0]:,}. The error was measured before that change."
            )
    return moved, notes


def _with_value(recipe: Mapping[str, Any], sweep: KnobSweep, samples: int) -> dict[str, Any]:
    """A rule's batch keeps its power of M, so the best one is carried over as a factor."""
    assert sweep.centre
    if sweep.knob == "batch_fraction" and isinstance(recipe.get("batch_size"), int):
        rows = recipe["batch_size"] * sweep.best.value / sweep.centre.value
        return {**recipe, "batch_size": max(2, round(rows))}
    if value_of(recipe, sweep.knob, samples) is None:
        return dict(recipe)
    return {**recipe, sweep.knob: sweep.best.value}


def _is_of(sweep: KnobSweep, recipe: Mapping[str, Any]) -> bool:
    """Whether its other knobs are this recipe's own."""
    return sweep.fixed.items() <= recipe.items()
