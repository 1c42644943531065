"""A recipe: all that an estimator needs besides data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from studyrun.errors import UsageError, located, unknown
from studyrun.estimators.critics import CRITICS
from studyrun.estimators.parts import Part
from studyrun.estimators.preprocessing import PREPROCESSING
from studyrun.estimators.training.networks import ACTIVATIONS
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS, PROTOCOLS, STOP_SHARE
from studyrun.estimators.training.readouts import READOUTS
from studyrun.estimators.variants import VARIANTS, Variant
from studyrun.settings import (
    FLAG,
    POSITIVE,
    TEXT,
    Settings,
    check_keys,
    number,
    one_of,
    read_toml,
    setting,
    whole,
)
from studyrun.tasks import Task

# Knobs that only the variants which declare them use.
VARIANT_KNOBS = ("clip", "penalty", "alpha", "decay")

NEURAL, AUTO = "neural", "auto"
PLAIN_METHODS = ("ksg", "cca")
# `auto` has one network among its candidates, and these of a neural recipe's knobs reach it.
_NETWORK_KNOBS = (
    *("width", "depth", "embedding", "learning_rate", "weight_decay", "batch_size"),
    *("averaging", "patience", "max_epochs"),
)
_AUTO_ONLY = ("margin", "components", "skip")
_METHOD_KNOBS = {
    AUTO: (*_AUTO_ONLY, *_NETWORK_KNOBS, "folds"),
    "ksg": ("neighbours",),
    "cca": (),
}
_HONEST_ONLY = ("folds", "report_negatives", "readout", "debias", "ensemble", "stopping")

SYMBOLS = {"clip": "τ", "penalty": "λ", "alpha": "α", "contexts": "M₀"}


@dataclass(frozen=True)
class Recipe(Settings):
    """The defaults are the paper's knob values under the honest protocol."""

    method: str = setting(one_of([NEURAL, AUTO, *PLAIN_METHODS]), NEURAL)
    variant: str = setting(TEXT, "mine")
    clip: float = setting(POSITIVE, 2.0)
    penalty: float = setting(POSITIVE, 0.25)
    alpha: float = setting(number("from 0 to 1", lambda value: 0 <= value <= 1), 0.01)
    decay: float = setting(number("between 0 and 1", lambda value: 0 < value < 1), 0.99)
    batch_fraction: float = setting(number("above 0 and at most 1", lambda v: 0 < v <= 1), 0.1)
    batch_size: int | None = setting(whole(2, 10_000_000).or_exactly(None), None)
    contexts: int | str = setting(whole(1, 100_000_000).or_exactly("all"), 5)
    negatives: int | None = setting(whole(1, 10_000).or_exactly(None), None)
    shuffle: str = setting(one_of(["derangement", "permutation"]), "derangement")
    critic: str = setting(TEXT, "joint")
    width: int = setting(whole(1, 4096), 100)
    depth: int = setting(whole(1, 16), 3)
    activation: str = setting(one_of(ACTIVATIONS), "elu")
    learning_rate: float = setting(POSITIVE, 1e-3)
    protocol: str = setting(one_of(PROTOCOLS), "cross-fit")
    folds: int = setting(whole(2, 20), 2)
    report_negatives: int = setting(whole(1, 10_000), 16)
    patience: int = setting(whole(1, 100_000), 10)
    max_epochs: int = setting(whole(1, 100_000), 1000)
    stopping: str = setting(one_of(["patience", "fixed"]), "patience")
    schedule: str = setting(one_of(["constant", "cosine"]), "constant")
    weight_decay: float = setting(number("from 0 to 100", lambda value: 0 <= value <= 100), 0.0)
    averaging: float = setting(number("from 0 to under 1", lambda value: 0 <= value < 1), 0.0)
    embedding: int = setting(whole(1, 1024), 32)
    preprocess: str = setting(one_of(PREPROCESSING), "none")
    readout: str = setting(one_of(["own", *READOUTS]), "own")
    debias: bool = setting(FLAG, False)
    ensemble: int = setting(whole(1, 32), 1)
    precision: str = setting(one_of(["mixed", "float32", "bfloat16"]), "mixed")
    margin: float = setting(number("from 0 to 10", lambda value: 0 <= value <= 10), 1.0)
    components: int = setting(whole(1, 256), 32)
    skip: str | None = setting(one_of(["networks"]).or_exactly(None), None)
    neighbours: int = setting(whole(1, 1000), 5)

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.formulas, CRITICS[self.critic]

    @property
    def formulas(self) -> Variant:
        return VARIANTS[self.variant]

    @property
    def parts(self) -> list[type[Part]]:
        """The critic, then the baseline if there is one."""
        critic, baseline = self.formulas.critic or CRITICS[self.critic], self.formulas.baseline
        return [critic, baseline] if baseline else [critic]

    @property
    def honest(self) -> bool:
        return self.protocol in HONEST_PROTOCOLS

    @property
    def stop_share(self) -> float:
        return STOP_SHARE if self.stopping == "patience" else 0.0

    def effective(self) -> "Recipe":
        """With every knob that has no effect back at its default."""
        return Recipe(**self.to_dict())

    def why_unused(self, knob: str) -> str | None:
        """What makes a knob irrelevant to this recipe, if anything does."""
        if self.method != NEURAL or knob in (*_AUTO_ONLY, "neighbours"):
            if self.method == AUTO and self.skip and knob in _NETWORK_KNOBS:
                return f"skip = {self.skip!r}"
            used = knob == "method" or knob in _METHOD_KNOBS.get(self.method, ())
            return None if used else f"method = {self.method!r}"
        variant = self.formulas
        joint = self.critic == "joint"
        if (knob == "embedding" and joint) or (knob == "precision" and not joint):
            return f"critic = {self.critic!r}"
        if knob == "patience" and self.stopping == "fixed" and self.honest:
            return f"stopping = {self.stopping!r}"
        if (
            (knob in VARIANT_KNOBS and knob not in variant.knobs)
            or (knob in ("critic", "embedding", "readout", "preprocess") and variant.critic)
            or (knob in ("negatives", "report_negatives", "shuffle") and not variant.negatives)
        ):
            return f"variant = {self.variant!r}"
        if (knob in _HONEST_ONLY and not self.honest) or (
            knob in ("patience", "max_epochs", "schedule", "averaging")
            and self.protocol == "stream"
        ):
            return f"protocol = {self.protocol!r}"
        if knob == "batch_fraction" and self.batch_size:
            return f"batch_size = {self.batch_size}"
        return None

    def to_dict(self) -> dict[str, Any]:
        """The knobs that have an effect. `Recipe.from_table` reads it back."""
        return {
            knob: value
            for knob, value in asdict(self).items()
            if value is not None and not self.why_unused(knob)
        }

    def to_dict_on(self, task: Task) -> dict[str, Any]:
        """The knobs that have an effect on this task."""
        return {
            k: value for k, value in self.to_dict().items() if k != "contexts" or task.has_contexts
        }

    def override(self, changes: Mapping[str, Any]) -> "Recipe":
        """A copy with a user's changes, refusing any that would be silently ignored."""
        check_keys(changes, KNOBS)
        changed = replace(self, **changes)
        for knob, value in changes.items():
            if cause := changed.why_unused(knob):
                raise UsageError(f"{knob} = {value!r} has no effect with {cause}")
        return changed


KNOBS = tuple(Recipe.__dataclass_fields__)

PAPER = "paper"
HONEST_PAPER = "paper-honest"
AUTO_SETTINGS = Path(__file__).parent / "auto" / "settings.toml"
_AUTO = Recipe.from_table(read_toml(AUTO_SETTINGS)[1])

RECIPES = {
    PAPER: Recipe(protocol="holdout", shuffle="permutation"),
    HONEST_PAPER: Recipe(),
    "demine": Recipe(protocol="split"),
    AUTO: _AUTO,
    "auto-quick": replace(_AUTO, skip="networks", components=8),
    **{name: Recipe(method=name) for name in PLAIN_METHODS},
    **{name: Recipe(variant=name) for name in VARIANTS},
}


def without_defaults(table: Mapping[str, Any]) -> dict[str, Any]:
    return {knob: value for knob, value in table.items() if value != getattr(Recipe, knob)}


def named_recipe(name: str) -> Recipe:
    if TEXT.check("recipe", name) not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    return RECIPES[name]


def recipe_from_table(table: Mapping[str, Any], shared: Mapping[str, Any] = {}) -> Recipe:
    """Knobs laid over the named recipe `base`, and over `shared` ones that it need not use."""
    changes = dict(table)
    base = named_recipe(changes.pop("base", HONEST_PAPER))
    return Recipe.from_table({**asdict(base), **shared}).override(changes)


def load_recipe(name_or_file: str) -> Recipe:
    path = Path(name_or_file)
    if name_or_file in RECIPES or not (path.suffix or path.exists()):
        return named_recipe(name_or_file)
    with located(name_or_file):
        return recipe_from_table(read_toml(path)[1])
