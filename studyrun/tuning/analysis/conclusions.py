"""A guideline in words: one sentence, then whatever a reader must know before following it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from studyrun.estimators.recipe import ESTIMATORS
from studyrun.reporting.numbers import Interval, format_number, format_span
from studyrun.tuning.analysis.budget import BudgetGuideline
from studyrun.tuning.analysis.guideline import FEWEST_REPLICATES, Guideline
from studyrun.tuning.analysis.knobs import can_drift
from studyrun.tuning.wording import describe_recipe, samples_needed

# Above this share of underfitted replicates, a reader is told.
_NOTABLE_UNDERFIT = 0.1


def advice(guideline: Guideline, samples: int | None) -> str:
    finalist, chosen = guideline.finalist, guideline.recommended
    searched = describe_recipe(finalist.recipe, samples)
    facts = [f"nMSE {format_number(chosen.nmse.value)} (95% interval {format_span(chosen.nmse)})"]
    if chosen is not guideline.paper:
        facts.append(_times(chosen.ratio_to_paper, "the paper recipe's"))
    if chosen.accuracy.floor_nmse > 0:
        facts.append(f"{format_number(chosen.times_floor.value)}× the floor")
    score = (
        f"{', '.join(facts)}, at {format_number(chosen.accuracy.seconds_an_estimate)} s an estimate"
    )

    if all(recipe.nmse.low >= 1 for recipe in guideline.confirmed):
        return (
            "Trust none of these recipes, since always answering 0 scores an nMSE of 1: "
            f"{describe_recipe(chosen.recipe, samples)} has {score}."
        )
    floors = [cell.accuracy.floor_nmse for cell in chosen.cells]
    recommends = chosen is not finalist or guideline.verdict == "better"
    if _hopeless(floors) or (recommends and why_more_samples(chosen.nmse, floors)):
        return get_more_samples(describe_recipe(chosen.recipe, samples), score)
    if chosen is guideline.paper:
        behind = _times(finalist.ratio_to_paper, "that nMSE")
        return (
            f"Keep the paper recipe: {score}; the best searched recipe, {searched}, has {behind}."
        )
    if chosen is guideline.honest_paper:
        return f"Use the paper's knob values under the honest protocol ({chosen.label}): {score}."
    if guideline.verdict == "better":
        return f"Use {searched}: {score}."
    return (
        f"The best searched recipe, {searched}, is not distinguishable from the paper recipe: "
        f"{score}."
    )


def in_short(
    recipe: Mapping[str, Any], samples: int | None, nmse: Interval, floors: Sequence[float]
) -> str:
    """What to use, for a table that has no room for caveats."""
    if reason := why_more_samples(nmse, floors):
        return f"more samples: {reason}"
    return describe_recipe(recipe, samples) + ", which can drift" * can_drift(recipe)


def why_more_samples(nmse: Interval, floors: Sequence[float]) -> str | None:
    """Why no recipe should be used, if so, from the best one's nMSE and its cells' floors."""
    if _hopeless(floors):
        return "at some truths even the floor is worse than answering 0"
    return "no recipe is shown to beat answering 0" if nmse.high >= 1 else None


def get_more_samples(recipe: str, score: str) -> str:
    """The advice where no recipe should be used. Both arguments are words on the best one."""
    return f"Get more samples before choosing a recipe: the best here, {recipe}, has {score}."


def _hopeless(floors: Iterable[float]) -> bool:
    return any(floor >= 1 for floor in floors)


def caveats(guideline: Guideline) -> Iterator[str]:
    chosen, accuracy = guideline.recommended, guideline.recommended.accuracy
    if guideline.replicates < FEWEST_REPLICATES:
        yield (
            f"With {guideline.replicates} confirmation replicates the intervals are unreliable, "
            f"so no difference is claimed. It takes at least {FEWEST_REPLICATES}."
        )
    else:
        yield _knobs_or_protocol(guideline)
        yield from _simpler(guideline)
    critic = chosen.recipe.get("critic")
    if critic in ("quadratic", "selection"):
        yield (
            f"The {critic} critic starts from a Gaussian fit. Where that is nearly exact, short "
            "training wins, and such a recipe can fall far short on other data. There, use auto."
        )
    if can_drift(chosen.recipe):
        yield (
            "With λτ under ½ its estimate can drift upwards whatever the data, so do not carry "
            "this recipe over to other data."
        )
    if critic and "contexts" in chosen.recipe:
        yield f"The best M₀ depends on the critic: this one holds for the {critic} critic only."
    if chosen is guideline.paper:
        yield (
            "The paper recipe stops and reports on the same rows, which pushes its estimate up. "
            "That can offset a critic's shortfall here and overshoot on other data."
        )
    if _hopeless(cell.accuracy.floor_nmse for cell in chosen.cells):
        yield "This budget is hopeless: at some truths even the floor is worse than answering 0."
    elif chosen.nmse.high >= 1:
        yield "It is not shown to beat always answering 0, whose nMSE is 1."
    elif chosen is guideline.finalist and chosen.nmse.high >= guideline.constant_nmse:
        yield (
            "It is not shown to beat always answering the middle of the searched truths (nMSE "
            f"{format_number(guideline.constant_nmse)}), so these truths cannot expose a learned answer."
        )
    if chosen.times_floor.high < 1:
        yield (
            "It scores under the floor, so either these replicates were lucky, or it has learned "
            "these answers, not how to estimate."
        )
    if accuracy.diverged_share:
        yield f"{accuracy.diverged_share:.0%} of its replicates diverged."
    if accuracy.underfit_share > _NOTABLE_UNDERFIT:
        yield f"{accuracy.underfit_share:.0%} of its replicates gave less than half the truth."


def budget_advice(budget: BudgetGuideline) -> str:
    critical = budget.critical
    parts = [
        "M_crit, where half of the estimates are under half the truth, is "
        f"{samples_needed(critical.basis, critical.samples)}."
    ]
    if budget.hopeless_under >= 2:
        parts.append(
            f"Under M = {format_number(budget.hopeless_under)}, even the floor is worse than answering 0."
        )
    if any(wanted.needed.basis == "never" for wanted in budget.wanted):
        least = budget.levels[-1].accuracy.context_nmse ** 0.5
        parts.append(f"Its fixed M₀ keeps the error above {format_number(100 * least)}% at any M.")
    parts.append(
        f"At this regime's M the recipe cannot certify more than {format_number(budget.ceiling)} nats, so "
        "for a truth near or past that the question is hopeless."
    )
    return " ".join(parts)


def _simpler(guideline: Guideline) -> Iterator[str]:
    for own in guideline.plain:
        name, ratio = ESTIMATORS[own.result.label].title, own.ratio_to_finalist
        seconds = own.result.accuracy.seconds_an_estimate
        outcome = {"better": "does better", "not distinguishable": "may do as well"}
        if words := outcome.get(guideline.judge(ratio)):
            yield (
                f"Something simpler {words}: {name} has {_times(ratio, 'the nMSE')} of the best "
                f"searched recipe, at {format_number(seconds)} s an estimate."
            )


def _times(ratio: Interval, other: str) -> str:
    return f"{format_number(ratio.value)}× {other} ({format_span(ratio)})"


def _knobs_or_protocol(guideline: Guideline) -> str:
    ratio = guideline.finalist.ratio_to_honest_paper
    neural = "variant" in guideline.finalist.recipe
    change = "Tuning" if neural else "The change of method"
    outcome = {"better": "helped", "not distinguishable": "is not shown to help", "worse": "hurt"}
    return (
        f"{change} {outcome[guideline.judge(ratio)]}: the best searched recipe has "
        f"{_times(ratio, 'the nMSE')} of the paper's knob values under the honest protocol."
    )
