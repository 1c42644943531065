"""The knobs of the neural estimator. Their defaults are those of Viana et al., where they give one.

docs/estimators.md says what each does.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from studyrun.estimators.critics import CRITICS
from studyrun.estimators.knobs import Knob
from studyrun.estimators.parts import Part
from studyrun.estimators.preprocessing import PREPROCESSING
from studyrun.estimators.training.networks import ACTIVATIONS
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS, PROTOCOLS, STOP_SHARE
from studyrun.estimators.training.readouts import READOUTS
from studyrun.estimators.variants import VARIANTS, Variant
from studyrun.estimators.variants.base import Formula
from studyrun.settings import POSITIVE, number, whole

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

_FREE_CRITIC = {"variant": lambda variant: variant.critic is None}
_WITH_NEGATIVES = {"variant": lambda variant: variant.negatives}
_HONEST = {"protocol": lambda protocol: protocol in HONEST_PROTOCOLS}
_IN_EPOCHS = {"protocol": lambda protocol: protocol != "stream"}

CONTEXTS = Knob("contexts", 5, rule=whole(1, 100_000_000).or_exactly("all"), limited_at="both")
NEURAL_KNOBS = (
    Knob("variant", "mine", parts=VARIANTS),
    Knob(
        "batch_fraction",
        0.1,
        rule=number("above 0 and at most 1", lambda value: 0 < value <= 1),
        only_if={"batch_size": lambda size: size is None},
        limited_at="both",
    ),
    Knob("batch_size", None, rule=whole(2, 10_000_000), limited_at="both"),
    CONTEXTS,
    Knob("negatives", None, rule=whole(1, 10_000), only_if=_WITH_NEGATIVES, limited_at="high"),
    Knob("shuffle", "derangement", choices=["derangement", "permutation"], only_if=_WITH_NEGATIVES),
    Knob("critic", "joint", parts=CRITICS, only_if=_FREE_CRITIC),
    Knob("width", 100, low=1, high=4096, limited_at="high"),
    Knob("depth", 3, low=1, high=16, limited_at="high"),
    Knob("activation", "elu", choices=list(ACTIVATIONS)),
    Knob("learning_rate", 1e-3, rule=POSITIVE),
    Knob("protocol", "cross-fit", choices=list(PROTOCOLS)),
    Knob("folds", 2, low=2, high=20, only_if=_HONEST, limited_at="both"),
    Knob("report_negatives", 16, low=1, high=10_000, only_if=_WITH_NEGATIVES | _HONEST),
    Knob(
        "patience",
        10,
        low=1,
        high=100_000,
        only_if={"stopping": lambda stopping: stopping == "patience"} | _IN_EPOCHS,
    ),
    Knob("max_epochs", 1000, low=1, high=100_000, only_if=_IN_EPOCHS),
    Knob("stopping", "patience", choices=["patience", "fixed"], only_if=_HONEST),
    Knob("schedule", "constant", choices=["constant", "cosine"], only_if=_IN_EPOCHS),
    Knob("weight_decay", 0.0, low=0, high=100),
    Knob(
        "averaging",
        0.0,
        rule=number("from 0 to under 1", lambda value: 0 <= value < 1),
        only_if=_IN_EPOCHS,
    ),
    Knob("preprocess", "none", choices=list(PREPROCESSING), only_if=_FREE_CRITIC),
    Knob("readout", "own", choices=["own", *READOUTS], only_if=_FREE_CRITIC | _HONEST),
    Knob("debias", False, only_if=_HONEST),
    Knob("ensemble", 1, low=1, high=32, only_if=_HONEST, limited_at="high"),
)


def borrowed(name: str, **changes: object) -> Knob:
    """Copy the neural knob `name`, with `changes`, for another estimator to declare."""
    [knob] = [knob for knob in NEURAL_KNOBS if knob.name == name]
    return replace(knob, **changes)  # type: ignore[arg-type]


def variant_of(recipe: Recipe) -> Variant:
    """Return a neural recipe's `Variant`, which holds its loss and its estimate's formula."""
    variant: Variant = recipe.part("variant")
    return variant


def parts_of(recipe: Recipe) -> list[type[Part]]:
    """Return the class of a neural recipe's critic, then that of its baseline if it has one."""
    variant = variant_of(recipe)
    critic = variant.critic or recipe.part("critic")
    return [critic, variant.baseline] if variant.baseline else [critic]


def wanted_negatives(recipe: Recipe) -> int:
    """Return the negatives a row that a recipe trains with, before its batch limits them."""
    usual = variant_of(recipe).negatives
    return int(usual and (recipe.negatives or usual))


def reported_negatives(recipe: Recipe, negatives: int) -> int:
    """Return the negatives a row for the read-out, given those that the critic trained with."""
    return int(negatives and max(negatives, recipe.report_negatives))


def readout_of(recipe: Recipe) -> Formula:
    """Return the formula that turns a recipe's scores into its estimate."""
    return READOUTS.get(recipe.readout, variant_of(recipe).readout)


def stop_share(recipe: Recipe) -> float:
    """Return the fraction of a fit's non-test rows that is held out for early stopping."""
    return STOP_SHARE if recipe.stopping == "patience" else 0.0
