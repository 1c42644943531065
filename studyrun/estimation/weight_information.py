"""`studyrun.weight_information`: what a learner's weights reveal, from fits that a user holds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studyrun.errors import UsageError, require
from studyrun.estimation.inputs import as_numbers
from studyrun.estimators.information import Information
from studyrun.estimators.preprocessing import row_codes
from studyrun.estimators.recipe import AUTO, RECIPES, load_recipe
from studyrun.generalization import critics, shortfall
from studyrun.generalization.supersamples import (
    Mask,
    selected_and_ghost,
)
from studyrun.reporting.blocks import labelled
from studyrun.reporting.display import Displayed, Summary
from studyrun.reporting.numbers import Interval, format_number, with_interval
from studyrun.seeds import generator
from studyrun.settings import FLAG, SEED, one_of
from studyrun.tasks.base import Array

_FORMULAS = {"cmi": "I(W;R|S±)", "mi": "I(W;S)", "icimi": "I(W;R_i|Z_i±)", "ismi": "I(W;Z_i)"}
_UNFAIR = 5  # standard errors, by which a fair mask's mean is almost never off
_CHANCE_REPEATS = 0.9  # of the distinct supersamples that chance gives: fewer were reused


@dataclass(frozen=True, repr=False)
class WeightInformation(Displayed):
    """An estimate of the information in a learner's weights, in nats.

    Attributes:
        quantity: Its formula, such as "I(W;R|S±)".
        value: The estimate, or None if it would be far off. The first warning then says why.
        low, high: Its 95% interval. With no value, `low` still holds and `high` is infinite.
        method: The critic that gave it.
        fits: How many fits it rests on.
        warnings: Reasons to doubt it.
    """

    quantity: str
    value: float | None
    low: float
    high: float
    method: str
    fits: int
    warnings: list[str]

    def summary(self) -> Summary:
        """The estimate, where it came from, and the warnings."""
        nats = f"no estimate, but at least {format_number(max(0.0, self.low))}"
        if self.value is not None:
            nats = with_interval(Interval(self.value, self.low, self.high), 3)
        rows = [(self.quantity, f"{nats} nats"), ("from", f"{self.fits:,} fits, by {self.method}")]
        return [labelled(rows + [("warning", warning) for warning in self.warnings])]


def weight_information(
    weights: Any,
    mask: Any,
    supersample: Any,
    *,
    quantity: str = "cmi",
    exchangeable: bool = False,
    recipe: Any = AUTO,
    seed: int = 0,
) -> WeightInformation:
    """Estimate what a learner's weights reveal about its training points, from arrays of fits.

    Args:
        weights: (fits, ...), each fit's model as numbers.
        mask: (fits, N), from fair coins. Fit k trained on `supersample[k, i, mask[k, i]]`. A mask
            of ±1 selects side 0 with +1, and side 1 with −1.
        supersample: (fits, N, 2, ...), N pairs of points for each fit, with any labels among a
            point's numbers. Of fits that share a supersample, only the first is used.
        quantity: "cmi" or "mi" for the whole training set, or "icimi" or "ismi" for one point.
        exchangeable: Whether the order of the training points makes no difference to the weights'
            distribution. It allows far better critics.
        recipe: A recipe's name or file, or a dict of knobs such as the `recipe` of `advise`.
        seed: Of the critics.

    Raises:
        UsageError: For a mistake in the input, with its remedy.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> pairs, mask = rng.normal(size=(1000, 10, 2)), rng.integers(2, size=(1000, 10))
        >>> training = np.where(mask, pairs[..., 1], pairs[..., 0])
        >>> w = np.median(training, 1) + rng.normal(0, 0.3, 1000)
        >>> round(weight_information(w, mask, pairs, exchangeable=True).value, 1)
        0.3
    """
    quantity, seed = one_of(list(_FORMULAS)).check("quantity", quantity), SEED.check("seed", seed)
    whole, conditional = quantity in ("cmi", "mi"), quantity in ("cmi", "icimi")
    chosen = load_recipe(recipe)
    critics.require_usable(chosen, FLAG.check("exchangeable", exchangeable))
    if not critics.serves(chosen, whole, conditional):
        suited = "cmi" if critics.serves(chosen, True, True) else "mi"
        raise UsageError(
            f"this recipe cannot estimate {quantity}. Leave it out, or pass quantity={suited!r}"
        )
    w, plus, pairs = _read(weights, mask, supersample)
    kept, given = _one_fit_a_supersample(pairs, generator(seed, "repeats")), len(w)
    selected, ghost = selected_and_ghost(pairs[kept], plus[kept])
    if not whole:
        index = generator(seed, "index").integers(plus.shape[1], size=len(kept))
        selected, ghost = (side[np.arange(len(kept)), index, None] for side in (selected, ghost))
    _require_learnable(selected, w.shape[1])

    rows = critics.CriticRows(
        selected, ghost if conditional else None, w[kept], seed, exchangeable and whole
    )
    found = rows.estimate(chosen)
    by_auto = found if chosen.method == AUTO else rows.estimate(RECIPES[AUTO])
    warnings = _caveats(found, whole, exchangeable) + chosen.estimator.caveats(chosen)
    if shortfall.is_above_auto(found, by_auto):
        warnings.append(f"{_comparison(found, by_auto)} It may be biased upwards.")
    if len(kept) < given:
        warnings.append(f"Fits share supersamples, so only {len(kept):,} of {given:,} were used.")
    origin = found.method, len(kept)
    if reason := _objection(found, by_auto, whole):
        nats = None, by_auto.low, math.inf
        return WeightInformation(_FORMULAS[quantity], *nats, *origin, [reason, *warnings])
    interval = found.value, found.low, found.high
    return WeightInformation(_FORMULAS[quantity], *interval, *origin, warnings)


def _read(weights: Any, mask: Any, supersample: Any) -> tuple[Array, Mask, Array]:
    """W as (fits, weights), whether side 0 was selected, and the pairs as (fits, N, 2, columns)."""
    w, mask = as_numbers(weights, "weights"), as_numbers(mask, "mask")
    pairs = as_numbers(supersample, "supersample")
    rule = f"({len(w)}, N), with a row for each row of weights"
    require(mask.ndim == 2 and len(mask) == len(w), "the shape of mask", rule, mask.shape)
    rule = f"({len(w)}, {mask.shape[1]}, 2, ...), with a pair of points for each value of mask"
    require(pairs.shape[:3] == (*mask.shape, 2), "the shape of supersample", rule, pairs.shape)
    values = np.unique(mask).tolist()
    require(values in ([0, 1], [-1, 1]), "the values of mask", "0 and 1, or ±1", values[:5])
    plus = mask == (0 if values == [0, 1] else 1)
    if abs(plus.mean() - 0.5) > _UNFAIR * 0.5 / math.sqrt(plus.size):
        raise UsageError(
            f"mask selects side 0 in {plus.mean():.0%} of the pairs. Draw it from fair coins"
        )
    return w.reshape(len(w), -1), plus, pairs.reshape(*mask.shape, 2, -1)


def _one_fit_a_supersample(pairs: Array, rng: np.random.Generator) -> NDArray[np.integer]:
    """The rows to keep. Supersamples of labels also repeat by chance, and those all stay."""
    first = np.unique(row_codes(pairs.reshape(len(pairs), -1)), return_index=True)[1]
    by_chance = row_codes(rng.permuted(pairs, axis=0).reshape(len(pairs), -1)).max() + 1
    is_reused = len(first) == 1 or len(first) < _CHANCE_REPEATS * by_chance
    return np.sort(first) if is_reused else np.arange(len(pairs))


def _require_learnable(selected: Array, weights: int) -> None:
    rows, points, columns = selected.shape
    if reason := critics.too_large(weights, columns, points * columns):
        raise UsageError(f"{reason}. studyrun.bounds gives bounds from the losses at any size")
    if reason := critics.too_few(rows, weights + points * columns):
        raise UsageError(f"too few fits: {reason}. Run more, each on a fresh supersample")


def _objection(found: Information, by_auto: Information, whole: bool) -> str | None:
    if found.at_ceiling:
        return "The information is past the ceiling of what these fits can show."
    if shortfall.is_below_auto(found, by_auto):
        return f"{_comparison(found, by_auto)} Leave it out."
    if whole and shortfall.is_still_learning(found, by_auto):
        return "The critic is still learning at this many fits. Run more."
    return None


def _comparison(found: Information, by_auto: Information) -> str:
    own, auto = (format_number(each.value, 3) for each in (found, by_auto))
    return f"The recipe finds {own} nats where auto finds {auto}."


def _caveats(found: Information, whole: bool, exchangeable: bool) -> list[str]:
    caveats = []
    if found.low <= 0:
        caveats.append(
            "No information was found. If you expected some, check that fit k trained on "
            "supersample[k, i, mask[k, i]]."
        )
    if whole and not exchangeable:
        caveats.append(
            "Without exchangeable=True, a critic may find under half of the information. Pass it "
            "if the order of the training points does not matter."
        )
    elif whole:
        caveats.append(
            "The truth is higher by whatever the critic failed to learn, which arrays cannot show. "
            "studyrun.bounds checks that by fitting again."
        )
    return caveats
