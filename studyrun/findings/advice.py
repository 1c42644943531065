"""A guideline in words: one sentence, then whatever a reader must know before following it."""

from collections.abc import Iterator

from studyrun.findings.guideline import FEWEST_REPLICATES, Confirmed, Guideline
from studyrun.findings.wording import describe_recipe, figure, span

# Above this share of underfitted replicates, a reader is told.
_NOTABLE_UNDERFIT = 0.1


def advice(guideline: Guideline, samples: int | None) -> str:
    finalist, chosen = guideline.finalist, guideline.recommended
    recipe = describe_recipe(finalist.recipe, samples)
    ratio = f"{figure(finalist.ratio_to_paper.value)}×"
    spread = span(finalist.ratio_to_paper)
    score = f"nMSE {figure(chosen.nmse.value)} (95% interval {span(chosen.nmse)})"
    floor_and_cost = _floor_and_cost(chosen)
    if chosen.nmse.low >= 1:
        return (
            f"Trust none of these recipes: {describe_recipe(chosen.recipe, samples)} did best, "
            f"with {score}, {floor_and_cost}, and always answering 0 scores 1."
        )
    if guideline.verdict == "better":
        return f"Use {recipe}: {score}, {ratio} the paper recipe's ({spread}), {floor_and_cost}."
    if guideline.verdict == "worse":
        return (
            f"Keep the paper recipe: {score}, {floor_and_cost}; the best searched recipe, "
            f"{recipe}, has {ratio} that error ({spread})."
        )
    return (
        f"The best searched recipe, {recipe}, is not distinguishable from the paper recipe: "
        f"{score}, {ratio} the paper recipe's ({spread}), {floor_and_cost}."
    )


def caveats(guideline: Guideline) -> Iterator[str]:
    chosen, accuracy = guideline.recommended, guideline.recommended.accuracy
    if guideline.replicates < FEWEST_REPLICATES:
        yield (
            f"With {guideline.replicates} confirmation replicates the intervals are unreliable, "
            f"so no difference is claimed. It takes at least {FEWEST_REPLICATES}."
        )
    else:
        yield _knobs_or_protocol(guideline)
    if chosen is guideline.paper:
        yield (
            "The paper recipe stops and reports on the same rows, which pushes its estimate up. "
            "That can offset a critic's shortfall here and overshoot on other data."
        )
    if any(cell.accuracy.floor_nmse >= 1 for cell in chosen.cells):
        yield "This budget is hopeless: at some truths even the floor is worse than answering 0."
    elif chosen.nmse.low < 1 <= chosen.nmse.high:
        yield "It is not shown to beat always answering 0, whose nMSE is 1."
    if chosen.times_floor.high < 1:
        yield "It scores under the floor, so it has learned these answers, not how to estimate."
    if accuracy.diverged_share:
        yield f"{accuracy.diverged_share:.0%} of its replicates diverged."
    if accuracy.underfit_share > _NOTABLE_UNDERFIT:
        yield f"{accuracy.underfit_share:.0%} of its replicates gave less than half the truth."


def _floor_and_cost(chosen: Confirmed) -> str:
    cost = f"at {figure(chosen.accuracy.seconds_an_estimate)} s an estimate"
    if not chosen.accuracy.floor_nmse > 0:
        return cost
    return f"{figure(chosen.times_floor.value)}× the floor, {cost}"


def _knobs_or_protocol(guideline: Guideline) -> str:
    ratio = guideline.finalist.ratio_to_honest_paper
    outcome = {
        "better": "Tuning helped",
        "not distinguishable": "Tuning is not shown to help",
        "worse": "Tuning hurt",
    }[guideline.judge(ratio)]
    return (
        f"{outcome}: the best searched recipe has {figure(ratio.value)}× the error "
        f"({span(ratio)}) of the paper's knob values under the honest protocol."
    )
