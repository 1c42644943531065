"""A search space over recipes. It is conditional: a knob is drawn only where it has an effect."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

from studyrun.errors import located, require
from studyrun.estimators.recipe import KNOBS, Recipe
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS
from studyrun.settings import FLAG, check_keys

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

# These decide which other knobs have an effect, so they are drawn first.
_DECIDING = ("method", "variant", "protocol", "batch_size", "critic", "stopping", "skip")
_SIZING = (
    *_DECIDING,
    *("batch_fraction", "contexts", "negatives", "width", "depth", "folds", "ensemble"),
    *("embedding", "neighbours"),
)


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool


Values = Range | list[Any]


@dataclass(frozen=True)
class Space:
    knobs: dict[str, Values]

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Space:
        check_keys(table, KNOBS)
        ordered = sorted(table, key=lambda knob: (knob not in _DECIDING, KNOBS.index(knob)))
        space = cls({knob: _values(knob, table[knob]) for knob in ordered})
        for protocol in space.extremes("protocol"):
            rule = f"{' or '.join(HONEST_PROTOCOLS)} in a search, which would exploit any other"
            require(protocol in HONEST_PROTOCOLS, "protocol", rule, protocol)
        return space

    def to_dict(self) -> dict[str, Any]:
        return {
            knob: asdict(values) if isinstance(values, Range) else values
            for knob, values in self.knobs.items()
        }

    @property
    def varies(self) -> bool:
        return any(len(self.extremes(knob)) > 1 for knob in self.knobs)

    def without(self, knob: str) -> Space:
        return Space({name: values for name, values in self.knobs.items() if name != knob})

    def extremes(self, knob: str) -> list[Any]:
        values = self.knobs.get(knob, [getattr(Recipe, knob)])
        return [values.low, values.high] if isinstance(values, Range) else values

    def corners(self, samples: int) -> Iterator[Recipe]:
        """Recipes at the extremes of the knobs that can make one unfit for a cell."""
        knobs = {knob: self.extremes(knob) for knob in self.knobs if knob in _SIZING}
        for knob in knobs.keys() & {"width", "depth", "embedding", "negatives", "ensemble"}:
            knobs[knob] = knobs[knob][-1:]
        # Just past M/2, M0 leaves one mask for each supersample, and so the fewest rows.
        contexts, wasteful = self.knobs.get("contexts"), samples // 2 + 1
        if isinstance(contexts, Range) and contexts.low < wasteful < contexts.high:
            knobs["contexts"].append(wasteful)
        for corner in product(*knobs.values()):
            yield Recipe(**dict(zip(knobs, corner, strict=True)))

    def suggest(self, trial: BaseTrial) -> Recipe:
        recipe = Recipe()
        for knob, values in self.knobs.items():
            if not recipe.why_unused(knob):
                recipe = replace(recipe, **{knob: _suggest(trial, knob, values)})
        return recipe


def _suggest(trial: BaseTrial, knob: str, values: Values) -> Any:
    if not isinstance(values, Range):
        return trial.suggest_categorical(knob, values) if len(values) > 1 else values[0]
    if isinstance(values.low, int):
        return trial.suggest_int(knob, values.low, int(values.high), log=values.log)
    drawn = trial.suggest_float(knob, values.low, values.high, log=values.log)
    # Rounded before it runs, so that a guideline quotes exactly what was measured.
    return min(max(float(f"{drawn:.3g}"), values.low), values.high)


def _values(knob: str, given: Any) -> Values:
    def checked(value: Any) -> Any:
        return getattr(Recipe(**{knob: value}), knob)

    if not isinstance(given, dict):
        choices = given if isinstance(given, list) else [given]
        require(bool(choices), knob, "a value, a list of choices or a range", given)
        # Sorted, so that reordering a list does not change what the study means.
        return sorted({checked(choice) for choice in choices}, key=lambda v: (type(v) is str, v))
    with located(knob):
        check_keys(given, ["low", "high", "log"], required=["low", "high"])
        log = FLAG.check("log", given.get("log", False))
    low, high = checked(given["low"]), checked(given["high"])
    numeric = not isinstance(low, str) and not isinstance(high, str)
    require(numeric and low < high, knob, "a range of numbers with low < high", given)
    require(not log or low > 0, knob, "above 0 on a log scale", given)
    return Range(low, high, log)
