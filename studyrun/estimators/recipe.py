"""A recipe: an estimator, with a value for each of its knobs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from studyrun.errors import UsageError, located, unknown
from studyrun.estimators.auto.estimator import Auto
from studyrun.estimators.baselines import GaussianFormula, Ksg
from studyrun.estimators.density.estimator import Density
from studyrun.estimators.estimator import Estimator, Layout, Progress, Sample
from studyrun.estimators.function import as_estimator
from studyrun.estimators.information import Information
from studyrun.estimators.knobs import Knob, check_declared, knobs_of, with_shipped_parts
from studyrun.estimators.training.estimator import Neural
from studyrun.estimators.training.knobs import CONTEXTS
from studyrun.estimators.variants import VARIANTS, Variant
from studyrun.registry import Registry, UserCode
from studyrun.settings import TEXT, read_toml
from studyrun.tasks import Task
from studyrun.tasks.cell import Cell
from studyrun.tasks.given import Given, GivenLearner

ESTIMATORS: Registry[Estimator] = Registry(
    "method",
    Estimator,
    {
        "neural": Neural(),
        "auto": Auto(),
        "ksg": Ksg(),
        "cca": GaussianFormula(),
        "density": Density(),
    },
    adapt=as_estimator,
)
METHOD = Knob("method", "neural", parts=ESTIMATORS)
# Every knob of a shipped estimator, variant or critic. Those of one name have one default.
KNOBS: dict[str, Knob] = {}
for _knob in with_shipped_parts([METHOD]):
    KNOBS.setdefault(_knob.name, _knob)


class Recipe:
    """An estimator with a value for each of its knobs, which are its attributes.

    Its `method` declares knobs, of which `variant` and `critic` declare more. A shipped knob that
    has no effect on this recipe is left out, and reads as its default. A number may be a formula
    in M and N, such as "2*M^0.5". The recipe is then a rule, which `at` works out.

    Args:
        code: Where a user's own parts are found. By default, in the current folder.
        **knobs: The values that differ from the defaults, which are the paper's under the honest
            protocol. `method`, `variant` and `critic` take a name or the object itself.

    Example:
        >>> recipe = Recipe(variant="smile", clip=3)
        >>> recipe.clip, recipe.width, recipe.replace(width=32).width
        (3.0, 100, 32)
    """

    def __init__(self, code: UserCode | None = None, /, **knobs: Any) -> None:
        self.code = code or UserCode()
        self.applied_to: Task = Given()  # see `on`
        self._given = knobs
        self._declared: dict[str, Knob] = {}
        self._parts: dict[str, Any] = {}
        self._causes: dict[str, str] = {}  # for each knob without effect, the knob that makes it so
        self._values = dict(self._resolved([METHOD]))
        check_declared(knobs, {**self._declared, **KNOBS})
        for name in knobs.keys() - self._values.keys():
            self._checked(self._declared.get(name) or KNOBS[name])
        # A copy of a shipped recipe starts afresh, or all its copies would share their objects.
        has_users_parts = any(":" in self[knob] for knob in self._parts)
        self._code_of_copies = self.code if code or has_users_parts else None

    @classmethod
    def from_table(cls, table: Mapping[str, Any], code: UserCode | None = None) -> "Recipe":
        """Build a recipe from a dict of knob values, such as `to_dict` returns."""
        return cls(code, **table)

    def __getitem__(self, knob: str) -> Any:
        if knob in self._values:
            return self._values[knob]
        return (self._declared.get(knob) or KNOBS[knob]).default

    def __getattr__(self, knob: str) -> Any:
        if knob.startswith("_") or not (knob in self._declared or knob in KNOBS):
            raise AttributeError(f"the recipe has no knob {knob!r}. Declare it with Knob")
        return self[knob]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.from_table, (self.to_dict(), self._code_of_copies)

    def __repr__(self) -> str:
        changed = without_defaults(self.to_dict()).items()
        return f"Recipe({', '.join(f'{knob}={value!r}' for knob, value in changed)})"

    @property
    def estimator(self) -> Estimator:
        """The `Estimator` that the recipe's `method` knob selects."""
        estimator: Estimator = self._parts[METHOD.name]
        return estimator

    @property
    def knobs(self) -> dict[str, Knob]:
        """The declarations of the knobs that have an effect, by name."""
        return {name: self._declared[name] for name in self._values}

    def part(self, knob: str) -> Any:
        """The object that a knob such as `variant` names. None if that knob has no effect."""
        return self._parts.get(knob)

    def to_dict(self) -> dict[str, Any]:
        """Return the values of the knobs that have an effect, leaving out any that are None."""
        return {knob: value for knob, value in self._values.items() if value is not None}

    def to_dict_on(self, task: Task) -> dict[str, Any]:
        """Like `to_dict`, but leave out the `contexts` knob if the task has no contexts."""
        table = self.to_dict().items()
        return {
            k: value for k, value in table if task.has_contexts or self._declared[k] != CONTEXTS
        }

    def replace(self, **changes: Any) -> "Recipe":
        """Return a copy with some knobs changed.

        If the variant or the method changes, the knobs that the new one lacks are dropped.
        """
        declared = self._declared_after(changes)
        kept = {
            knob: value
            for knob, value in self._values.items()
            # A user's knob may have a shipped one's name, and another meaning.
            if knob in declared and declared[knob].default == self._declared[knob].default
        }
        return Recipe(self._code_of_copies, **kept | changes)

    @property
    def is_rule(self) -> bool:
        """Whether any knob is a formula in M and N."""
        return any(self._declared[knob].formula(value) for knob, value in self._values.items())

    def at(self, samples: int, n: int | None = None) -> "Recipe":
        """Return the recipe that a rule gives for M = `samples` and N = `n`.

        Example:
            >>> Recipe(batch_size="2*M^0.5").at(2500).batch_size
            100
        """
        if not self.is_rule:
            return self
        values = {k: self._declared[k].at(value, samples, n) for k, value in self._values.items()}
        return self.replace(**values)

    def for_cell(self, cell: Cell) -> "Recipe":
        """Return the recipe that a rule gives for a cell's M and N."""
        return self.at(cell.samples, cell.to_dict().get("n")) if self.is_rule else self

    def on(self, task: Task) -> "Recipe":
        """Return an equal recipe whose parts read the layout of the rows from `Part.task`."""
        recipe = object.__new__(Recipe)
        vars(recipe).update(vars(self), applied_to=task)
        return recipe

    def override(self, changes: Mapping[str, Any], also_known: Iterable[str] = ()) -> "Recipe":
        """Like `replace`, for a user's changes: it refuses any that would be silently ignored.

        `also_known` has further names that a misspelt key may have been meant as.
        """
        check_declared(changes, [*also_known, *self._declared_after(changes) | KNOBS])
        changed = self.replace(**changes)
        for knob, value in changes.items():
            if knob not in changed._values:
                cause = changed._cause(knob)
                raise UsageError(
                    f"{knob} = {value!r} has no effect with {cause} = {changed[cause]!r}"
                )
        return changed

    def varied(self, knob: str, value: Any) -> "Recipe":
        """Like `override` for one knob, but first unset any other that would take its place.

        Example:
            >>> Recipe(batch_size=64).varied("batch_fraction", 0.2).batch_size is None
            True
        """
        changed = self.replace(**{knob: value})
        if knob not in changed._values and knob in changed._causes:
            cause = changed._causes[knob]
            if changed._declared[cause].default is None:
                changed = changed.replace(**{cause: None})
        return changed.override({knob: value})

    def lay_out(self, cell: Cell) -> Layout:
        """Work out the numbers of rows, fits and negatives that this recipe uses on a cell.

        Raises `UsageError`, with the reason, if it cannot run there.
        """
        if missing := self.estimator.needs(self) - cell.task.offers:
            wanted = " and ".join(sorted(need.value for need in missing))
            raise UsageError(f"{self!r} needs {wanted}, which [{cell.key}] lacks")
        return self.estimator.lay_out(cell, self.for_cell(cell))

    def estimate(
        self, sample: Sample, seed: int = 0, on_progress: Progress = lambda share_done: None
    ) -> Information:
        """Estimate I(X; Y) from a sample, without the data checks of `studyrun.estimate`."""
        from studyrun.estimators.torch_state import torch_defaults

        rows, columns = len(sample.x), sample.x.shape[1] + sample.y.shape[1]
        task = sample.task if isinstance(sample.task, GivenLearner) else Given()
        recipe = self.at(rows, task.training_points(sample.x.shape[1]))
        recipe.lay_out(Cell("these data", replace(task, columns=columns), rows))
        with self.code.importable(), torch_defaults():
            self.estimator.check(recipe)
            return self.estimator.estimate(sample, recipe.on(sample.task), seed, on_progress)

    def _declared_after(self, changes: Mapping[str, Any]) -> dict[str, Knob]:
        parts = {knob: self[knob] for knob in self._parts}
        parts |= {k: value for k, value in changes.items() if k in KNOBS and KNOBS[k].parts}
        return Recipe(self._code_of_copies, **parts)._declared

    def _resolved(self, knobs: Iterable[Knob]) -> Iterator[tuple[str, Any]]:
        """Each of the knobs that has an effect, and after it those of the part that it names."""
        by_name = {knob.name: knob for knob in knobs}
        for name, knob in by_name.items():
            if self._declared.setdefault(name, knob) != knob:
                raise UsageError(f"the knob {name!r} is declared twice. Give yours another name")
        for knob in by_name.values():
            if self._has_effect(knob):
                yield knob.name, self._checked(knob)
                if knob.parts is not None:
                    yield from self._resolved(knobs_of(self._value_in_effect(knob)))

    def _has_effect(self, knob: Knob) -> bool:
        for other, holds in knob.only_if.items():
            if not holds(self._value_in_effect(self._declared[other])):
                self._causes[knob.name] = other
                return False
        return True

    def _value_in_effect(self, knob: Knob) -> Any:
        """Of a knob that names a part, the part."""
        if knob.parts is None or not self._has_effect(knob):
            return self._checked(knob) if self._has_effect(knob) else knob.default
        if knob.name not in self._parts:
            self._parts[knob.name] = knob.parts.find(self._checked(knob), self.code)
        return self._parts[knob.name]

    def _checked(self, knob: Knob) -> Any:
        value = self._given.get(knob.name, knob.default)
        return knob.check(value) if knob.parts is None else knob.parts.name_of(value, self.code)

    def _cause(self, name: str) -> str:
        """The knob whose value leaves this one without effect."""
        if name in self._causes:
            return self._causes[name]
        for knob in reversed(self._declared.values()):
            if knob.parts and name in (inner.name for inner in with_shipped_parts([knob])):
                return self._causes.get(knob.name, knob.name)
        return METHOD.name


def without_defaults(table: Mapping[str, Any]) -> dict[str, Any]:
    """Return a dict of knob values without the entries that equal their built-in default.

    If `method` is a user's estimator, every entry is kept. No user code is loaded.
    """
    if table.get(METHOD.name, METHOD.default) not in ESTIMATORS:
        return dict(table)  # its knobs may have the names of shipped ones, but not their defaults
    return {k: value for k, value in table.items() if k not in KNOBS or value != KNOBS[k].default}


PAPER, HONEST_PAPER, AUTO = "paper", "paper-honest", "auto"
PLAIN_METHODS = ("ksg", "cca")
AUTO_SETTINGS = Path(__file__).parent / "auto" / "settings.toml"
_AUTO = Recipe.from_table(read_toml(AUTO_SETTINGS)[1])

RECIPES = {
    PAPER: Recipe(protocol="holdout", shuffle="permutation"),
    HONEST_PAPER: Recipe(),
    "demine": Recipe(protocol="split"),
    AUTO: _AUTO,
    "auto-quick": _AUTO.replace(skip="networks", components=8),
    "density": Recipe(method="density"),
    **{name: Recipe(method=name) for name in PLAIN_METHODS},
    **{name: Recipe(variant=name) for name in VARIANTS},
}


def recipe_from_table(
    table: Mapping[str, Any], code: UserCode, shared: Mapping[str, Any] = {}
) -> Recipe:
    """Build a recipe from a dict of knob values, starting from a named recipe.

    Start from the recipe named by `table["base"]`, by default "paper-honest". Then apply `shared`,
    then the rest of `table`.

    Args:
        table: Knob values. One that would have no effect raises `UsageError`.
        code: Where a user's own parts are found.
        shared: Knob values common to several recipes. One that this recipe does not use is ignored.
    """
    changes = dict(table)
    name = TEXT.check("recipe", changes.pop("base", HONEST_PAPER))
    if name not in RECIPES:
        raise unknown("recipe", name, RECIPES)
    base = Recipe(code, **RECIPES[name].to_dict())
    declared = base._declared_after({**shared, **changes})
    used = {knob: value for knob, value in shared.items() if knob in declared or knob in KNOBS}
    return base.replace(**used | changes).override(changes)


def load_recipe(given: Any, code: UserCode | None = None) -> Recipe:
    """Build a `Recipe` from any of the ways in which a user may specify one.

    Args:
        given: A `Recipe`, a recipe's name, a recipe file, a dict of knobs, a `Variant`, or an
            estimator as a function, an object or `file.py:name`.
        code: Where a user's own parts are found. By default, in the current folder.
    """
    code = code or UserCode()
    if isinstance(given, Recipe):
        return given
    if isinstance(given, Mapping):
        return recipe_from_table(given, code)
    if not isinstance(given, str | Path):
        return Recipe(code, **{"variant" if isinstance(given, Variant) else "method": given})
    path = Path(given)
    if ":" in path.name and not path.exists():
        return Recipe(code, method=str(given))
    if given in RECIPES or not (path.suffix or path.exists()):
        return recipe_from_table({"base": str(given)}, code)
    with located(str(given)):
        return recipe_from_table(read_toml(path)[1], code)
