"""From two sides to a density model's estimate, checked against what the rows show without it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from studyrun.estimators.canonical import Canonical
from studyrun.estimators.contrasts import Contrasts
from studyrun.estimators.density.estimator import FEWEST_ROWS
from studyrun.estimators.density.misfit import is_refuted, is_told_apart, may_be_exact
from studyrun.estimators.density.models import Model
from studyrun.estimators.density.selection import Choice, choose_model
from studyrun.estimators.estimator import Progress
from studyrun.estimators.information import NEAR_CEILING, Z_95, Information
from studyrun.estimators.sides import Side
from studyrun.seeds import generator

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_LEARNED_SHARE = 0.8
# The others were chosen by trial, on tasks with known truths.
_ROWS_A_COLUMN = 4
_MOST_LEARNED_ROWS = 25_000
_CHECKED_ROWS, _MOST_NEGATIVES = 192, 2000
# Beyond the rows' luck, the interval allows for these multiples of three signs of misfit.
_RISES_TO_COME = 4  # of the estimate's move in the last doubling, in the same direction
_GAP_SHARE = 0.25  # of the gap between learned and held-out rows, either way
_ABOVE, _BELOW = 0.15, 0.05  # of what flexibility changed from the simplest model's estimate
_UNSEEN = 0.03  # of the value, above it: structure too slight for any of the models to gain by
# So many components in more than a few columns only sketch a shape, and may miss half of it.
_MANY_COMPONENTS, _FEW_COLUMNS = 8, 4
# Where y is a function of x, each doubling of a mixture adds about log 4 nats for ever.
_ENDLESS_RISE = 0.4


def by_density(
    x: Side,
    y: Side,
    knobs: Recipe,
    seed: int,
    on_progress: Progress,
    flows_above: float = -math.inf,
) -> Information | None:
    """Estimate I(X; Y) by the density model that fits held-out rows best.

    Args:
        x, y: The sides, with their rows in random order. Columns of unordered labels are left out.
        knobs: A recipe whose method is `density`.
        seed, on_progress, flows_above: As for `choose_model`.

    Returns:
        None if a side has only such columns, or the rows are too few. If the rows refute the model,
        its InfoNCE bound, with no upper limit. Otherwise its value, with that bound as `certified`.
    """
    # Columns with few values may be an image's dark corners, which its embedding takes in.
    x, y = (s.embedded if knobs.embed and not s.continuous.all() else s for s in (x, y))
    if x.nominal.all() or y.nominal.all():
        return None
    rng = generator(seed, "density")
    u, v = _coordinates(x.dithered(rng), y.dithered(rng), knobs.embed)
    rows = len(u)
    if rows < max(FEWEST_ROWS, _ROWS_A_COLUMN * (u.shape[1] + v.shape[1])):
        return None
    learned = min(round(_LEARNED_SHARE * rows), _MOST_LEARNED_ROWS)
    choice = choose_model(u, v, learned, knobs, rng, on_progress, flows_above)
    model = choice.best
    if not model.pointwise.isfinite().all():
        return None

    contrasts = _against_negatives(model)
    bound = Information.of_rows(contrasts.bound.numpy(), model.name)
    ceiling = math.log(1 + contrasts.negatives)
    # A flat component's value would say only how exactly the columns were rounded.
    if is_refuted(contrasts) or any(block.mixture.is_flat for block in model.blocks):
        value, low, high, certified = bound.value, bound.low, math.inf, None
    else:
        value, certified = model.value, max(0.0, bound.low)
        low, high = _interval(choice, rng)
        # Labels that the model left out can add no more than their entropy.
        high += sum(float(np.log(side.distinct[side.nominal]).sum()) for side in (x, y))
        low = min(value, bound.low if math.isinf(high) else max(low, bound.low))
    return Information(
        value,
        low,
        high,
        (model.pointwise + value - model.pointwise.mean()).numpy(),
        model.name,
        ceiling,
        at_ceiling=bound.value > ceiling - NEAR_CEILING,
        log_evidence=float(contrasts.bound.sum()),
        scores={model.name: bound.value},
        parametric=True,  # its interval allows for a rise already
        certified=certified,
    )


def _coordinates(x: Side, y: Side, embed: bool) -> tuple[Tensor, Tensor]:
    """What to model of each side: a chart, its leading components, or else all of it.

    A density cannot follow a thin curved manifold. It would count each bend as new information.
    """

    if not embed:
        return x.full_rank, y.full_rank
    whole = [side.full_rank if side.chart is None else side.chart for side in (x, y)]
    # The last components may be noise, or hold what the sides share. Their correlations tell.
    leading = [
        side.leading_components if side.chart is None and side.components.leading else points
        for side, points in zip((x, y), whole, strict=True)
    ]
    is_reduced = x.components.leading or y.components.leading
    u, v = whole if is_reduced and Canonical.of(*whole).exceeds(Canonical.of(*leading)) else leading
    return u, v


def _against_negatives(model: Model) -> Contrasts:
    """Contrast some held-out rows' y with the x of the other held-out rows."""
    held_out = torch.arange(model.learned, len(model.pointwise))[: 1 + _MOST_NEGATIVES]
    scores = model.scores(held_out, held_out[:_CHECKED_ROWS]).nan_to_num(-math.inf)
    own = scores.diagonal().clone()
    scores.diagonal().fill_(-math.inf)
    return Contrasts.of([(own, scores)], len(held_out) - 1, len(model.pointwise))


def _interval(choice: Choice, rng: np.random.Generator) -> tuple[float, float]:
    model = choice.best
    parts = np.split(model.pointwise.numpy(), [model.learned])
    luck = Z_95 * math.sqrt(sum(part.var() / len(part) for part in parts)) / 2
    either_way = math.hypot(luck, _GAP_SHARE * model.gap)
    to_come, changed = _RISES_TO_COME * choice.rise, abs(model.value - choice.simplest.value)
    low = model.value - either_way - _BELOW * changed + min(0.0, to_come)
    high = model.value + either_way + _ABOVE * changed + max(0.0, to_come)
    high += _UNSEEN * abs(model.value)
    if any(len(m) >= _MANY_COMPONENTS and len(c) > _FEW_COLUMNS for c, m in model.blocks):
        high += abs(model.value)
    endless = choice.unfinished and choice.rise > _ENDLESS_RISE * len(model.blocks)
    is_unbounded = endless or is_told_apart(model, rng) or may_be_exact(model)
    return low, math.inf if is_unbounded else high
