"""What sweeps found, in words, and whether a recipe keeps to it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from studyrun.reporting.numbers import format_number, format_value, listing
from studyrun.tuning.analysis.four_knobs import FOUR_KNOBS
from studyrun.tuning.analysis.sweeps import SAFE_FACTOR, KnobSweep, SweptValue
from studyrun.tuning.plan.sweep import WINNER
from studyrun.tuning.recorded_recipes import can_drift, shipped_knobs
from studyrun.tuning.wording import (
    describe_error,
    describe_settings,
    describe_value,
    knob_name,
    recipe_title,
    variant_title,
)

_FAILED_NMSE = 0.8  # an error of 90%, where always answering 0 has 100%
_POOR_NMSE = 0.25  # an error of 50%
LUCKY_CLIP = 3  # under this τ, the clip's bias can cancel the critic's on one task


def value_label(sweep: KnobSweep, value: Any) -> str:
    """Return one of a sweep's values as a reader knows it, such as "M₀ = M" for "all"."""
    if sweep.knob == "variant":
        return variant_title(value)
    if sweep.knob == "contexts":
        return f"M₀ = {'M' if value == 'all' else describe_value(value)}"
    return describe_value(value)


def finding(sweep: KnobSweep) -> str:
    """Say in a phrase which of a sweep's values are safe, and what it costs to leave them."""
    safe, best = sweep.safe, sweep.best
    if best.nmse.value >= _FAILED_NMSE and best.status == "safe":
        return f"every value fails, with an error of {describe_error(best.nmse.value)} or more"
    labels = [value_label(sweep, each.value) for each in safe]
    is_lucky = _has_only_low_clips_safe(sweep)
    if is_lucky and len(safe) < len(sweep.values):
        span = " to ".join(dict.fromkeys([labels[0], labels[-1]]))
        parts = [f"no reliable τ: only {span} did well, perhaps because two biases cancel"]
    elif len(safe) == len(sweep.values):
        span = f"from {labels[0]} to {labels[-1]}" if sweep.ordered else f"among {listing(labels)}"
        parts = [f"no effect over {SAFE_FACTOR:g}× {span}"]
    elif sweep.ordered and len(safe) > 1:
        parts = [f"safe from {labels[0]} to {labels[-1]}"]
    else:
        parts = [f"{listing(labels)} {'is' if len(safe) == 1 else 'are'} safe"] if safe else []
    worse = [each for each in _just_outside(sweep) if each.status == "worse"]
    # With its symbol, a value does not run into the numbers around it.
    symbol = f"{knob_name(sweep.knob, best.recipe)} = " if sweep.knob in ("clip", "penalty") else ""
    parts.append(listing([f"{symbol}{value_label(sweep, w.value)} {_cost(w)}" for w in worse]))
    undecided = [each for each in sweep.values if each.status == "open"]
    if undecided:
        names = listing([value_label(sweep, each.value) for each in undecided])
        parts.append(f"{names} undecided after {best.replicates:,} replicates")
    if erratic := [value_label(sweep, each.value) for each in undecided if each.outliers]:
        parts.append(f"a rare estimate with {listing(erratic)} was far off")
    if drifting := [value_label(sweep, each.value) for each in safe if can_drift(each.recipe)]:
        parts.append(f"{listing(drifting)} can drift on other data")
    if is_lucky and len(safe) == len(sweep.values):
        parts.append(f"no τ of {LUCKY_CLIP} or more was tried")
    if best.nmse.value >= _POOR_NMSE:
        parts.append(f"even the best is {describe_error(best.nmse.value)} off")
    return "; ".join(filter(None, parts))


def _has_only_low_clips_safe(sweep: KnobSweep) -> bool:
    if sweep.knob != "clip" or "clip" not in shipped_knobs(sweep.best.recipe):
        return False
    clips = [each.value for each in sweep.safe]  # numbers, or formulas as text
    return bool(clips) and all(not isinstance(clip, str) and clip < LUCKY_CLIP for clip in clips)


def _cost(worse: SweptValue) -> str:
    """One that measures under the limit of safety is unsafe by the top of its interval."""
    cost, most = (format_number(end) for end in (worse.times_best.value, worse.times_best.high))
    if round(worse.times_best.value, 1) <= SAFE_FACTOR < worse.times_best.high:
        return f"may cost up to {most}×"
    return f"costs {cost}×"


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


def rare_failures(sweeps: Sequence[KnobSweep], recipe: Mapping[str, Any]) -> Iterator[str]:
    """Yield a phrase for each sweep in which the winner `recipe` itself had estimates far off."""
    for sweep in sweeps:
        own = sweep.centre
        if sweep.around == WINNER and _is_of(sweep, recipe) and own and own.outliers:
            sizes = {key: size for key, size in sweep.cells[0].items() if key in ("n", "samples")}
            where = f" at {describe_settings(sizes)}" if len(sweep.cells) == 1 else ""
            yield f"{own.outliers:,} of {own.replicates * len(sweep.cells):,} estimates{where}"


def kept_safe(
    recipe: Mapping[str, Any], sweeps: Sequence[KnobSweep], samples: int
) -> tuple[dict[str, Any], list[str]]:
    """Move any of the four knobs that a sweep has shown to be unsafe to that sweep's best value.

    Args:
        recipe: The search's winner, worked out at M = `samples`.
        sweeps: The regime's. For each knob, the one at the nearest M counts.
        samples: M.

    Returns:
        The recipe, and a note on each knob that was moved.
    """
    moved, notes = dict(recipe), []
    for knob, name in FOUR_KNOBS.items():
        own = [sweep for sweep in headline_sweeps(sweeps, knob) if _is_of(sweep, recipe)]
        sweep = min(own, key=lambda s: abs(math.log(s.samples[0] / samples)), default=None)
        if not (sweep and sweep.best.status == "safe" and (unsafe := _unsafe(sweep, recipe))):
            continue
        changed = moved | _best_value(sweep, recipe, samples)
        if changed != moved and not can_drift(changed):
            moved = changed
            notes.append(
                f"The {name} is not the search's, which had at least "
                f"{format_number(unsafe.times_best.low)}× the MSE of the best in a sweep at "
                f"M = {sweep.samples[0]:,}. The error was measured before that change."
            )
    return moved, notes


def _unsafe(sweep: KnobSweep, recipe: Mapping[str, Any]) -> SweptValue | None:
    """The value that is shown to be worse and is the recipe's own, or lies towards the best."""
    if sweep.centre:
        return sweep.centre if sweep.centre.status == "worse" else None

    def size(value: Any) -> float:
        return math.inf if value == "all" else value if isinstance(value, int | float) else math.nan

    own, best = size(recipe.get(sweep.knob)), size(sweep.best.value)
    for each in _just_outside(sweep):
        between = own <= size(each.value) < best or best < size(each.value) <= own
        if between and each.status == "worse":
            return each
    return None


def _best_value(sweep: KnobSweep, recipe: Mapping[str, Any], samples: int) -> dict[str, Any]:
    """The change that gives a recipe the sweep's best value, as far as M = `samples` allows."""
    best, rows = sweep.best.value, recipe.get("batch_size")
    if sweep.knob == "batch_fraction" and isinstance(rows, int):
        # A rule's batch keeps its power of M, so the best one carries over as a factor.
        wanted = round(rows * best / sweep.own_value) if sweep.own_value else rows
        return {"batch_size": max(2, min(wanted, max(rows, round(best * samples))))}
    if sweep.knob == "contexts" and best != "all" and best > samples:
        return {"contexts": "all"}
    return {sweep.knob: best} if sweep.knob in recipe else {}


def _is_of(sweep: KnobSweep, recipe: Mapping[str, Any]) -> bool:
    """Whether its other knobs are this recipe's own."""
    return sweep.fixed.items() <= recipe.items()
