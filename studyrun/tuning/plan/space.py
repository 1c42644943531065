"""A search space over recipes. It is conditional: a knob is drawn only where it has an effect."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import TYPE_CHECKING, Any

from studyrun.errors import located, require
from studyrun.estimators.formulas import Formula
from studyrun.estimators.knobs import Knob, check_declared, knobs_of
from studyrun.estimators.recipe import KNOBS, METHOD, Recipe
from studyrun.estimators.training.protocols import HONEST_PROTOCOLS
from studyrun.registry import UserCode
from studyrun.settings import FLAG, POSITIVE, check_keys, whole

if TYPE_CHECKING:
    from optuna.trial import BaseTrial

_DIGITS = 3


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, drawn evenly or on a log scale.

    Attributes:
        times: A formula in M and N, such as "M^0.5", by which each number is multiplied.
        digits: The significant digits to which a draw is rounded. By default a whole number is
            left as it is, and any other keeps three.
    """

    low: float
    high: float
    log: bool
    times: str | None = None
    digits: int | None = None

    def value(self, drawn: float) -> float | str:
        """Return the knob's value for a number that was drawn."""
        # Rounded before it runs, so that a guideline quotes exactly what was measured.
        if self.digits or isinstance(drawn, float):
            drawn = type(drawn)(float(f"{drawn:.{self.digits or _DIGITS}g}"))
        return self._scaled(min(max(drawn, self.low), self.high))

    @property
    def ends(self) -> list[float | str]:
        """The knob's values at `low` and at `high`."""
        return [self._scaled(self.low), self._scaled(self.high)]

    def number_for(self, value: Any) -> float | None:
        """Return the number to draw for a value of the knob. None if there is none."""
        formula = Formula.parse(value)
        number = formula.factor if formula else value
        within = isinstance(number, int | float) and self.low <= number <= self.high
        return number if within and self._scaled(number) == value else None

    def _scaled(self, number: float) -> float | str:
        unit = Formula.parse(self.times)
        return str(replace(unit, factor=number * unit.factor)) if unit else number


Values = Range | list[Any]


@dataclass(frozen=True)
class Space:
    """The search space: the choices or the range that each knob may take.

    Attributes:
        knobs: Each knob's values, in the order in which they are drawn.
        declared: The knobs of every estimator, variant and critic among its choices.
        code: Where a user's own parts are found.

    Example:
        >>> Space.from_table({"variant": "smile", "clip": {"low": 1, "high": 5}}).extremes("clip")
        [1.0, 5.0]
    """

    knobs: dict[str, Values]
    declared: list[Knob] = field(compare=False)
    code: UserCode = field(compare=False)

    @classmethod
    def from_table(cls, table: Mapping[str, Any], code: UserCode | None = None) -> Space:
        """Build and check a search space from a study file's `[space]` table.

        Each knob maps to a value, a list of choices, or a range: `low`, `high` and optional `log`.
        """
        code = code or UserCode()
        declared = list(_declared([METHOD], table, code))
        known = list(dict.fromkeys([*KNOBS, *(knob.name for knob in declared)]))
        check_declared(table, known)
        # Those that decide which others have an effect are drawn first.
        deciding = _deciding(declared)
        knobs = {}
        for name in sorted(table, key=lambda name: (name not in deciding, known.index(name))):
            for knob in [knob for knob in declared if knob.name == name] or [KNOBS[name]]:
                knobs[name] = _values(knob, table[name])
        space = cls(knobs, declared, code)
        if KNOBS["protocol"] in declared:
            rule = f"{' or '.join(HONEST_PROTOCOLS)} in a search, which would exploit any other"
            for protocol in space.extremes("protocol"):
                require(protocol in HONEST_PROTOCOLS, "protocol", rule, protocol)
        return space

    def to_dict(self) -> dict[str, Any]:
        """Return the space as a dict that `from_table` accepts."""

        def given(values: Range) -> dict[str, Any]:
            return {key: value for key, value in asdict(values).items() if value is not None}

        return {
            knob: given(values) if isinstance(values, Range) else values
            for knob, values in self.knobs.items()
        }

    @property
    def varies(self) -> bool:
        """Whether any knob can take more than one value."""
        return any(len(self.extremes(knob)) > 1 for knob in self.knobs)

    @property
    def part_names(self) -> list[str]:
        """The names of all the estimators, variants and critics that the search may choose."""
        return [name for knob in self.declared if knob.parts for name in self.extremes(knob.name)]

    def without(self, knob: Knob) -> Space:
        """Return the space with `knob` removed, so that it keeps its default.

        Nothing is removed if a user's estimator, variant or critic has a knob of the same name.
        """
        if any(other.name == knob.name and other is not knob for other in self.declared):
            return self
        return replace(
            self, knobs={k: values for k, values in self.knobs.items() if k != knob.name}
        )

    def extremes(self, knob: str) -> list[Any]:
        """Return a knob's choices, or the two ends of its range, or else its default in a list."""
        values = self.knobs[knob] if knob in self.knobs else [KNOBS[knob].default]
        return values.ends if isinstance(values, Range) else values

    def parameters(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return what Optuna must draw to give these knobs their `values`.

        Raises `UsageError` if the search could not draw one of them itself.
        """
        check_keys(values, self.knobs)
        drawn = {}
        for knob in (knob for knob in self.declared if knob.name in values):
            value, allowed = knob.check(values[knob.name]), self.knobs[knob.name]
            if isinstance(allowed, Range):
                drawn[knob.name] = allowed.number_for(value)
                rule = "from {} to {}, as in space".format(*allowed.ends)
                require(drawn[knob.name] is not None, knob.name, rule, value)
            else:
                require(value in allowed, knob.name, f"one of {allowed}, as in space", value)
                drawn[knob.name] = value
        return drawn

    def corners(self, samples: int) -> Iterator[Recipe]:
        """Yield the space's extreme recipes, to check that they can run at M = `samples`.

        Only the knobs that can make a recipe invalid, or that switch other knobs on, are varied.
        """
        ends = {knob.name: knob.limited_at for knob in self.declared if knob.limited_at}
        deciding = _deciding(self.declared)
        knobs = {name: self.extremes(name) for name in self.knobs if name in {*ends, *deciding}}
        for name in knobs:
            if ends.get(name) == "high":
                knobs[name] = knobs[name][-1:]
        # Just past M/2, M₀ leaves one mask for each supersample, and so the fewest rows.
        contexts, wasteful = self.knobs.get("contexts"), samples // 2 + 1
        if "contexts" in knobs and isinstance(contexts, Range) and not contexts.times:
            knobs["contexts"] += [wasteful] if contexts.low < wasteful < contexts.high else []
        for corner in product(*knobs.values()):
            yield self._recipe(knobs, dict(zip(knobs, corner, strict=True)).__getitem__)

    def suggest(self, trial: BaseTrial) -> Recipe:
        """Draw a recipe through an Optuna trial, asking only for the knobs that have an effect."""
        return self._recipe(self.knobs, lambda knob: _suggest(trial, knob, self.knobs[knob]))

    def _recipe(self, knobs: Iterable[str], value_of: Callable[[str], Any]) -> Recipe:
        """Asks for a knob's value only if, after those before it, the knob has an effect."""
        values: dict[str, Any] = {}
        recipe = self._recipe_of()
        for knob in knobs:
            if knob in recipe.knobs:
                values[knob] = value_of(knob)
                recipe = self._recipe_of(**values)
        return recipe

    @cached_property
    def _recipe_of(self) -> Callable[..., Recipe]:
        """Thousands of corners begin with the same few values, so recent recipes are kept."""
        return lru_cache(maxsize=256, typed=True)(partial(Recipe, self.code))


def _declared(knobs: Iterable[Knob], table: Mapping[str, Any], code: UserCode) -> Iterator[Knob]:
    for knob in knobs:
        yield knob
        if knob.parts is not None:
            for name in _choices(knob, table.get(knob.name, knob.default)):
                yield from _declared(knobs_of(knob.parts.find(name, code)), table, code)


def _deciding(knobs: list[Knob]) -> set[str]:
    naming_parts = {knob.name for knob in knobs if knob.parts}
    return naming_parts.union(*(knob.only_if for knob in knobs))


def _suggest(trial: BaseTrial, knob: str, values: Values) -> Any:
    if not isinstance(values, Range):
        return trial.suggest_categorical(knob, values) if len(values) > 1 else values[0]
    if isinstance(values.low, int):
        return values.value(trial.suggest_int(knob, values.low, int(values.high), log=values.log))
    return values.value(trial.suggest_float(knob, values.low, values.high, log=values.log))


def _choices(knob: Knob, given: Any) -> list[Any]:
    choices = given if isinstance(given, list) else [given]
    require(bool(choices), knob.name, "a value, a list of choices or a range", given)
    # Sorted, so that reordering a list does not change what the study means.
    return sorted(set(map(knob.check, choices)), key=lambda value: (type(value) is str, value))


def _values(knob: Knob, given: Any) -> Values:
    if not isinstance(given, dict):
        return _choices(knob, given)
    with located(knob.name):
        check_keys(given, ["low", "high", "log", "times", "digits"], required=["low", "high"])
        log = FLAG.check("log", given.get("log", False))
        digits = whole(1, 6).or_exactly(None).check("digits", given.get("digits"))
        if (times := given.get("times")) is not None:
            unit = knob.formula(times)
            rule = 'a power of M and N, such as "M^0.5" or "M/N", on a numeric knob'
            require(unit is not None and unit.factor == 1, "times", rule, times)
            low, high = (POSITIVE.check(end, given[end]) for end in ("low", "high"))
    if times is None:
        low, high = knob.check(given["low"]), knob.check(given["high"])
    numeric = not isinstance(low, str | bool) and not isinstance(high, str | bool)
    require(numeric and low < high, knob.name, "a range of numbers with low < high", given)
    require(not log or low > 0, knob.name, "above 0 on a log scale", given)
    return Range(low, high, log, times, digits)
