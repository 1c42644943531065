"""From a learner's fits to its gap, its bounds and the number to quote."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from studyrun.estimators.recipe import Recipe
from studyrun.gap_bounds.bracketed_bounds import bracketed_bounds
from studyrun.gap_bounds.counted_bounds import counted_bounds
from studyrun.gap_bounds.quoting import FEWEST_EVENTS, distribution_free_limit, quote
from studyrun.gap_bounds.result import BoundKind, BoundsResult, GapBound
from studyrun.gap_bounds.weight_bounds import (
    Submit,
    analytic_bounds,
    critic_bounds,
    critic_warnings,
    in_this_process,
    without_underfit,
)
from studyrun.generalization.learner import Learner
from studyrun.generalization.supersamples import Fits, selected_and_ghost
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval, format_number
from studyrun.tasks.base import Array

_FEW_SUPERSAMPLES = 20  # a rule of thumb for Student's interval on skewed values
# One supersample dominates a sum if it holds this share of it, and this many times its due.
# With a second moment the largest share tends to 0, so these are rules of thumb for its absence.
_DOMINANT_SHARE, _TIMES_ITS_DUE = 0.2, 10


def assess(
    learner: Learner,
    fits: Fits,
    indices: int = 1,
    name: str = "learner",
    settings: Mapping[str, Any] | None = None,
    say: Callable[[str], None] = lambda text: None,
    submit: Submit = in_this_process,
    recipe: Recipe | None = None,
) -> BoundsResult:
    """Measure the gap on stored fits, compute every bound, and choose the number to quote.

    Args:
        learner: What was fitted. Its declarations decide which bounds apply.
        fits: Its fits.
        indices: How many indices ISMI and ICIMI average over. With 0, no critic is trained.
        name: What the result calls the learner.
        settings: Those that it was made with.
        say: Takes a line of progress.
        submit: Starts a critic's estimate, perhaps in another process.
        recipe: Estimates the informations that it suits, in place of `auto`.
    """
    selected, ghost = selected_and_ghost(fits.losses, fits.mask)
    differences = ghost - selected
    gaps, events = fits.by_supersample(differences), int(differences.any(1).sum())
    gap = mean_interval(gaps)

    analytic = list(analytic_bounds(learner, fits.design.n))
    # Before any critic starts, since the time that a fit takes decides the number of refits.
    bracketed = bracketed_bounds(learner, fits, say)
    by_critics = critic_bounds(learner, fits, indices, say, submit, recipe)
    counted = list(counted_bounds(learner, fits))  # while the critics train elsewhere
    quoted = quote(learner, gaps, events, counted + bracketed, analytic)
    bounds = [each.bound for each in counted]
    bounds += by_critics
    bounds += [each.bound for each in bracketed]
    bounds = without_underfit(bounds, fits.design.n, quoted.value)

    return BoundsResult(
        learner=name,
        settings=json.loads(json.dumps(dict(settings or {}), default=repr)),
        n=fits.design.n,
        fits=fits.count,
        supersamples=fits.supersamples,
        masks=fits.design.masks,
        seed=fits.design.seed,
        population=_population(learner, fits.design.n),
        training_loss=float(selected.mean()),
        held_out_loss=float(ghost.mean()),
        gap=gap,
        bounds=[_marked_if_vacuous(bound, learner) for bound in [*bounds, *analytic]],
        quoted=quoted.value,
        quoted_from=quoted.source,
        reason=quoted.reason,
        distribution_free=(
            distribution_free_limit(gaps, learner.loss_width) if learner.bounded else None
        ),
        warnings=[
            *_warnings(learner, fits, differences, events, gap, analytic),
            *critic_warnings(bounds, recipe),
        ],
    )


def _marked_if_vacuous(bound: GapBound, learner: Learner) -> GapBound:
    vacuous = bound.value is not None and bound.value >= learner.loss_width
    return replace(bound, kind=BoundKind.VACUOUS) if vacuous else bound


def _population(learner: Learner, n: int) -> str:
    if not learner.table_rows:
        return "The population is the distribution that the learner draws its points from."
    return (
        f"The population is this table of {learner.table_rows:,} rows: the gap is between "
        f"{n:,} random training rows and the rows left out. It carries over to new data as far as "
        "the rows are independent draws like them. The intervals leave out the luck of the table."
    )


def _warnings(
    learner: Learner,
    fits: Fits,
    differences: Array,
    events: int,
    gap: Interval,
    analytic: list[GapBound],
) -> Iterator[str]:
    squares = fits.by_supersample(differences**2)
    share = squares.max() / (squares.sum() or 1)
    if not learner.bounded and share > max(_DOMINANT_SHARE, _TIMES_ITS_DUE / fits.supersamples):
        yield (
            f"One supersample holds {share:.0%} of E[Δ²]. The loss may have no second moment, and "
            "the gap no mean: then no interval here holds, nor the quoted bound. Clip the loss "
            "and declare its range."
        )
    if events < FEWEST_EVENTS and not learner.bounded:
        yield (
            f"Only {events:,} fits showed any difference in loss, too few for the intervals or the "
            "quoted bound to hold. Declare loss_range, or run more fits."
        )
    if fits.supersamples < _FEW_SUPERSAMPLES:
        yield f"The intervals rest on only {fits.supersamples} supersamples. Fewer masks give more."
    if len(set(fits.checksum.tolist())) == 1 and fits.checksum[0]:
        yield (
            "Every supersample held the same points, so the gap is that of this one set. Does "
            "`draw` use the generator that it is given?"
        )
    for bound in analytic:
        if bound.value is not None and bound.value < gap.low:
            yield (
                f"The bound “{bound.name}” is {format_number(bound.value)}, under the measured "
                "gap. Check the learner's `proven` and `subgaussian`."
            )
