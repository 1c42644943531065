"""Facts about a recipe as the record stores it. No user's code is loaded."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from studyrun.estimators.knobs import Knob, knobs_of
from studyrun.estimators.recipe import METHOD

DRIFTS_UNDER = 0.5  # λτ. Under it, the loss is least at about 1/(2λ) − τ whatever the data


def shipped_knobs(recipe: Mapping[str, Any]) -> dict[str, Knob]:
    """Return the knobs that a recipe's built-in estimator, variant and critic declare, by name.

    Any other key of the recipe is a user's own knob, even if a built-in one has the same name.
    """

    def declared(knobs: Iterable[Knob]) -> Iterator[Knob]:
        for knob in knobs:
            yield knob
            if knob.parts and (part := knob.parts.get(recipe.get(knob.name, knob.default))):
                yield from declared(knobs_of(part))

    return {knob.name: knob for knob in declared([METHOD])}


def shipped_part(recipe: Mapping[str, Any], name: str) -> Any:
    """Return a recipe's built-in variant or critic. `name` is "variant" or "critic".

    It is None if the recipe uses a user's own, or names none.
    """
    knob = shipped_knobs(recipe).get(name)
    return knob.parts.get(recipe.get(name, "")) if knob and knob.parts else None


def has_clip_and_penalty(recipe: Mapping[str, Any]) -> bool:
    """Whether a recipe has a built-in variant with numbers for both τ and λ (SMILE+ReMINE)."""
    numbers = all(isinstance(recipe.get(knob), int | float) for knob in ("clip", "penalty"))
    return numbers and bool(shipped_part(recipe, "variant"))


def can_drift(recipe: Mapping[str, Any]) -> bool:
    """Whether a SMILE+ReMINE recipe has λτ < ½, so that its estimate can rise whatever the data."""
    return has_clip_and_penalty(recipe) and recipe["clip"] * recipe["penalty"] < DRIFTS_UNDER
