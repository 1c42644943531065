"""A guideline in words: one sentence, then whatever a reader must know before following it."""

from collections.abc import Iterator

from studyrun.reporting.numbers import Interval, format_number
from studyrun.tasks import Need
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.confirmation import Confirmation, Confirmed
from studyrun.tuning.analysis.intervals import FEWEST_REPLICATES
from studyrun.tuning.recorded_recipes import can_drift, shipped_knobs, shipped_part
from studyrun.tuning.wording import (
    HONEST_PAPERS_SETTINGS,
    PAPERS_SETTINGS,
    describe_cell,
    describe_error,
    describe_recipe,
    describe_settings,
    error_with_interval,
    estimator_title,
    part_name,
)

_NOTABLE_UNDERFIT = 0.1  # above this share of underfitted replicates, a reader is told
_FEW_CELLS = 2  # with no more, the mean over them hides nothing


def advice(found: Confirmation, samples: int | None) -> str:
    """Say which recipe to use at M = `samples`, what error to expect, and how that compares."""
    finalist, chosen = found.finalist, found.recommended
    searched, score = describe_recipe(finalist.recipe, samples), _expected_error(found)
    if all(recipe.nmse.low >= 1 for recipe in found.confirmed):
        return (
            "Trust none of these recipes, since always answering 0 does better. The best is "
            f"{describe_recipe(chosen.recipe, samples)}. {score}"
        )
    recommends = chosen is not finalist or found.verdict == "better"
    if chosen.hopeless or (recommends and why_more_samples(chosen)):
        return get_more_samples(describe_recipe(chosen.recipe, samples), score)
    behind = f"The search's best, {searched}, gives {error_with_interval(finalist.nmse)}."
    if chosen is found.paper:
        return f"Keep {PAPERS_SETTINGS}. {score} {behind}"
    if chosen is found.honest_paper:
        return f"Use {HONEST_PAPERS_SETTINGS} (the recipe {chosen.label}). {score} {behind}"
    if found.verdict == "better":
        return f"Use {searched}. {score}"
    return (
        f"The search's best is not distinguishable from {PAPERS_SETTINGS}. It is {searched}. "
        + score
    )


def _expected_error(found: Confirmation) -> str:
    chosen = found.recommended
    sentences = [typical_error(chosen.nmse)]
    if len(sizes := sorted({r.cell["n"] for r in chosen.cells if "n" in r.cell})) > 1:
        sentences.append(f"It was measured at {describe_settings({'n': sizes})}.")
    if chosen is not found.paper:
        sentences.append(f"The paper's settings give {describe_error(found.paper.nmse.value)}.")
    if (floor := chosen.accuracy.floor_nmse) > 0:
        sentences.append(
            f"An ideal general-purpose estimator would give about {describe_error(floor)}."
        )
    return " ".join(sentences)


def typical_error(nmse: Interval) -> str:
    """Write the sentence that gives an nMSE as an error, with its interval."""
    return f"Typical error: {error_with_interval(nmse)} of the truth."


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
    """Write the advice to get more samples, given the best `recipe` and its `score` in words."""
    return f"Get more samples before choosing a recipe. The best here is {recipe}. {score}"


def caveats(found: Confirmation) -> Iterator[str]:
    """What a reader must know before following the advice, a sentence or two at a time."""
    chosen, accuracy = found.recommended, found.recommended.accuracy
    if found.replicates < FEWEST_REPLICATES:
        yield (
            f"With {found.replicates} confirmation replicates the intervals are unreliable, "
            f"so no difference is claimed. It takes at least {FEWEST_REPLICATES}."
        )
    else:
        # Where the winner beats the paper's settings under both protocols, the advice says it all.
        if {found.verdict, found.judge(found.finalist.ratio_to_honest_paper)} != {"better"}:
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
        yield "This critic ignores the order of the training points, so your learner must too."
    if "debias" in knobs and chosen.recipe["debias"]:
        yield (
            "With debias = true, the rows that trained the critic are scored too. So the estimate "
            "can err either way, and is no lower bound."
        )
    if can_drift(chosen.recipe):
        yield (
            "With λτ under ½ its estimate can drift upwards whatever the data, so do not carry "
            "this recipe over to other data."
        )
    if critic and "contexts" in knobs:
        yield f"The best M₀ depends on the critic: this one holds for critic = {critic} only."
    if chosen is found.paper:
        yield (
            "The paper's settings stop and report on the same rows, which pushes the estimate up. "
            "That can offset a critic's shortfall here and overshoot on other data."
        )
    if chosen.hopeless:
        yield "This budget is hopeless: at some truths even the floor is worse than answering 0."
    elif chosen.nmse.high >= 1:
        yield "It is not shown to beat always answering 0, whose error is 100%."
    elif chosen is found.finalist and chosen.nmse.high >= found.constant_nmse:
        yield (
            "It is not shown to beat always answering the middle of the searched truths, at "
            f"{describe_error(found.constant_nmse)}. So it may have learned the answer."
        )
    if chosen.times_floor.high < 1:
        yield (
            "Its error is under the floor, the least that a general estimator can have. Either "
            "these replicates were lucky, or it has learned these answers."
        )
    if accuracy.diverged_share:
        yield f"{accuracy.diverged_share:.0%} of its replicates diverged."
    if accuracy.underfit_share > _NOTABLE_UNDERFIT:
        yield f"{accuracy.underfit_share:.0%} of its replicates gave less than half the truth."


def budget_advice(budget: SampleBudget) -> str:
    """Write a paragraph on the sample budgets at which the winner fails, and on its ceiling."""
    parts = [f"The M at which half of the estimates are under half the truth is {budget.critical}."]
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
        is_gaussian = baseline.result.recipe.get("method") == "cca"
        limit = " It assumes Gaussian data, so it is not general-purpose." if is_gaussian else ""
        outcome = {"better": "beats", "not distinguishable": "may match"}
        if words := outcome.get(found.judge(ratio)):
            yield (
                f"Something simpler {words} the tuned recipe: {name} gives "
                f"{error_with_interval(baseline.result.nmse)}, at {format_number(seconds)} s an "
                f"estimate.{limit}"
            )


def _worse_cells(found: Confirmation) -> Iterator[str]:
    """A mean over many cells can hide one on which the recommendation fails."""
    if len(found.paper.cells) <= _FEW_CELLS:
        return
    for cell, paper in zip(found.recommended.cells, found.paper.cells, strict=True):
        if cell.nmse and cell.nmse.low > paper.accuracy.nmse:
            yield (
                f"It falls short for {describe_cell(cell.cell)}, where its error is "
                f"{describe_error(cell.nmse.value)} and the paper's settings give "
                f"{describe_error(paper.accuracy.nmse)}."
            )


def _knobs_or_protocol(found: Confirmation) -> str:
    ratio = found.finalist.ratio_to_honest_paper
    same = estimator_title(found.finalist.recipe) == estimator_title(found.honest_paper.recipe)
    change = "Tuning" if same else "The change of method"
    outcome = {"better": "helped", "not distinguishable": "is not shown to help", "worse": "hurt"}
    return (
        f"{change} {outcome[found.judge(ratio)]}. The paper's settings give "
        f"{describe_error(found.paper.nmse.value)} with the paper's protocol, which reports a "
        "critic's best epoch. Scored on fresh samples instead (cross-fitted), they give "
        f"{describe_error(found.honest_paper.nmse.value)}. That is the fair comparison for the "
        f"search's best, which gives {describe_error(found.finalist.nmse.value)}."
    )
