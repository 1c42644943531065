"""A guideline in words: one sentence, then whatever a reader must know before following it."""

from collections.abc import Iterator

from studyrun.reporting.numbers import Interval, format_number, format_span
from studyrun.tasks import Need
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.confirmation import Confirmation, Confirmed
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES
from studyrun.tuning.wording import (
    can_drift,
    describe_cell,
    describe_error,
    describe_recipe,
    estimator_title,
    part_name,
    shipped_knobs,
    shipped_part,
)

_NOTABLE_UNDERFIT = 0.1  # above this share of underfitted replicates, a reader is told
_FEW_CELLS = 2  # with no more, the mean over them hides nothing


def advice(found: Confirmation, samples: int | None) -> str:
    """Write the sentence that says which recipe to use at M = `samples`, and how well it did."""
    finalist, chosen = found.finalist, found.recommended
    searched = describe_recipe(finalist.recipe, samples)
    facts = [f"nMSE {format_number(chosen.nmse.value)} (95% interval {format_span(chosen.nmse)})"]
    if chosen is not found.paper:
        facts.append(_times(chosen.ratio_to_paper, "the paper recipe's"))
    if chosen.accuracy.floor_nmse > 0:
        facts.append(f"{format_number(chosen.times_floor.value)}× the floor")
    score = (
        f"{', '.join(facts)}, at {format_number(chosen.accuracy.seconds_an_estimate)} s an estimate"
    )

    if all(recipe.nmse.low >= 1 for recipe in found.confirmed):
        return (
            "Trust none of these recipes, since always answering 0 scores an nMSE of 1: "
            f"{describe_recipe(chosen.recipe, samples)} has {score}."
        )
    recommends = chosen is not finalist or found.verdict == "better"
    if chosen.hopeless or (recommends and why_more_samples(chosen)):
        return get_more_samples(describe_recipe(chosen.recipe, samples), score)
    if chosen is found.paper:
        behind = _times(finalist.ratio_to_paper, "that nMSE")
        return (
            f"Keep the paper recipe: {score}; the best searched recipe, {searched}, has {behind}."
        )
    if chosen is found.honest_paper:
        return f"Use the paper's knob values under the honest protocol ({chosen.label}): {score}."
    if found.verdict == "better":
        return f"Use {searched}: {score}."
    return (
        f"The best searched recipe, {searched}, is not distinguishable from the paper recipe: "
        f"{score}."
    )


def in_short(chosen: Confirmed, samples: int | None) -> str:
    """Describe the recommended recipe in a phrase for a table, or say to get more samples."""
    if reason := why_more_samples(chosen):
        return f"more samples: {reason}"
    words = describe_recipe(chosen.recipe, samples)
    return f"{words}, which can drift" if can_drift(chosen.recipe) else words


def why_more_samples(best: Confirmed) -> str | None:
    """Why not even the best recipe should be used, or None if it may be."""
    if best.hopeless:
        return "at some truths even the floor is worse than answering 0"
    return "no recipe is shown to beat answering 0" if best.nmse.high >= 1 else None


def get_more_samples(recipe: str, score: str) -> str:
    """Write the advice to get more samples, given phrases for the best `recipe` and its `score`."""
    return f"Get more samples before choosing a recipe: the best here, {recipe}, has {score}."


def caveats(found: Confirmation) -> Iterator[str]:
    """What a reader must know before following the advice, a sentence or two at a time."""
    chosen, accuracy = found.recommended, found.recommended.accuracy
    if found.replicates < FEWEST_REPLICATES:
        yield (
            f"With {found.replicates} confirmation replicates the intervals are unreliable, "
            f"so no difference is claimed. It takes at least {FEWEST_REPLICATES}."
        )
    else:
        yield _knobs_or_protocol(found)
        yield from _simpler(found)
        yield from _worse_cells(found)
    knobs = chosen.recipe.keys() & shipped_knobs(chosen.recipe)
    critic = part_name(chosen.recipe["critic"]) if "critic" in knobs else None
    if (part := shipped_part(chosen.recipe, "critic")) and part.starts_gaussian:
        yield (
            f"The {critic} critic starts from a Gaussian fit. Where that is nearly exact, short "
            "training wins, and such a recipe can fall far short on other data. There, use auto."
        )
    if part and Need.EXCHANGEABLE in part.needs:
        yield f"The {critic} critic is only for a learner that ignores the order of its points."
    if "debias" in knobs and chosen.recipe["debias"]:
        yield "With debias it estimates the information, and is no lower bound on it."
    if can_drift(chosen.recipe):
        yield (
            "With λτ under ½ its estimate can drift upwards whatever the data, so do not carry "
            "this recipe over to other data."
        )
    if critic and "contexts" in knobs:
        yield f"The best M₀ depends on the critic: this one holds for the {critic} critic only."
    if chosen is found.paper:
        yield (
            "The paper recipe stops and reports on the same rows, which pushes its estimate up. "
            "That can offset a critic's shortfall here and overshoot on other data."
        )
    if chosen.hopeless:
        yield "This budget is hopeless: at some truths even the floor is worse than answering 0."
    elif chosen.nmse.high >= 1:
        yield "It is not shown to beat always answering 0, whose nMSE is 1."
    elif chosen is found.finalist and chosen.nmse.high >= found.constant_nmse:
        yield (
            "It is not shown to beat always answering the middle of the searched truths (nMSE "
            f"{format_number(found.constant_nmse)}), so these truths cannot expose a learned "
            "answer."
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


def budget_advice(budget: SampleBudget) -> str:
    """Write a paragraph on the sample budgets at which the winner fails, and on its ceiling."""
    parts = [f"M_crit, where half of the estimates are under half the truth, is {budget.critical}."]
    if budget.hopeless_under >= 2:
        parts.append(
            f"Under M = {format_number(budget.hopeless_under)}, even the floor is worse than "
            "answering 0."
        )
    if any(wanted.needed.basis == "never" for wanted in budget.wanted):
        least = budget.levels[-1].accuracy.context_nmse ** 0.5
        parts.append(f"Its fixed M₀ keeps the error above {format_number(100 * least)}% at any M.")
    parts.append(
        f"At this regime's M the recipe cannot certify more than {format_number(budget.ceiling)} "
        "nats, so for a truth near or past that the question is hopeless."
    )
    return " ".join(parts)


def _simpler(found: Confirmation) -> Iterator[str]:
    for baseline in found.plain:
        name, ratio = estimator_title(baseline.result.recipe), baseline.ratio_to_finalist
        seconds = baseline.result.accuracy.seconds_an_estimate
        outcome = {"better": "does better", "not distinguishable": "may do as well"}
        if words := outcome.get(found.judge(ratio)):
            yield (
                f"Something simpler {words}: {name} has {_times(ratio, 'the nMSE')} of the best "
                f"searched recipe, at {format_number(seconds)} s an estimate."
            )


def _worse_cells(found: Confirmation) -> Iterator[str]:
    """A mean over many cells can hide one on which the recommendation fails."""
    if len(found.paper.cells) <= _FEW_CELLS:
        return
    for cell, paper in zip(found.recommended.cells, found.paper.cells, strict=True):
        if cell.nmse and cell.nmse.low > paper.accuracy.nmse:
            yield (
                f"It falls short for {describe_cell(cell.cell)}, where its error is "
                f"{describe_error(cell.nmse.value)} and the paper recipe's is "
                f"{describe_error(paper.accuracy.nmse)}."
            )


def _times(ratio: Interval, other: str) -> str:
    return f"{format_number(ratio.value)}× {other} ({format_span(ratio)})"


def _knobs_or_protocol(found: Confirmation) -> str:
    ratio = found.finalist.ratio_to_honest_paper
    same = estimator_title(found.finalist.recipe) == estimator_title(found.honest_paper.recipe)
    change = "Tuning" if same else "The change of method"
    outcome = {"better": "helped", "not distinguishable": "is not shown to help", "worse": "hurt"}
    return (
        f"{change} {outcome[found.judge(ratio)]}: the best searched recipe has "
        f"{_times(ratio, 'the nMSE')} of the paper's knob values under the honest protocol."
    )
