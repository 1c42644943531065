"""What to run: a learner under each of its settings, at each N."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from studyrun.errors import UsageError, argument, located, require
from studyrun.estimators.recipe import Recipe, load_recipe
from studyrun.gap_bounds.result import case_title
from studyrun.gap_bounds.weight_bounds import analytic_bounds
from studyrun.generalization.checkpoints import CHECKPOINT, at_checkpoint
from studyrun.generalization.critics import require_usable
from studyrun.generalization.learner import FITS, Learner
from studyrun.generalization.scikit import from_estimator
from studyrun.generalization.shipped import LEARNERS, Shipped
from studyrun.generalization.supersamples import Design
from studyrun.registry import UserCode, files_named
from studyrun.runtime.fingerprint import Fingerprint
from studyrun.seeds import derive_seed
from studyrun.settings import FLAG, Settings, number, setting, whole

# The shipped study, in which two learners lose their stability.
STABILITY = "stability"
_STABILITY_N = 10  # with few weights, small enough for a critic to learn from
_STABILITY_SWEEPS: dict[str, Mapping[str, Any]] = {
    "ridge": {"penalty": [100.0, 10.0, 1.0, 0.1, 0.0], "dimension": 4},
    "sgld": {"noise": [1.0, 0.3, 0.1, 0.03, 0.0], "dimension": 2},
}

_MOST_CASES = 100  # in one report
# The counts behind the bounds take about 700 bytes for each pair of each fit.
_MOST_PAIRS = 5_000_000
_FEWEST_SUPERSAMPLES = 5  # as many as the experiments of Harutyunyan et al. (2021) use
# In place of studyrun's version, so that an upgrade keeps stored fits in use. Change it with
# anything outside `generalization` that changes a fit, such as how seeds are derived.
_SAME_FITS_SINCE = {"studyrun's fitting": "0.2.0"}
# No fit depends on these, so declaring them later costs no new fits.
_READ_AFTERWARDS = "exchangeable noiseless subgaussian proven table_rows fits loss_range"
_UNDECLARED = {name: getattr(Learner, name) for name in _READ_AFTERWARDS.split()}


@dataclass(frozen=True)
class LearnerCase:
    """One experiment: a learner with fixed settings, at one training-set size N.

    `budget` is the number of times that it is to be fitted. A learner with checkpoints has a case
    for each, whose index is `checkpoint`. They share the training of `trained`.
    """

    name: str
    settings: dict[str, Any]
    trained: Learner
    fingerprint: Fingerprint
    design: Design
    budget: int
    checkpoint: int | None = None

    @cached_property
    def learner(self) -> Learner:
        """The learner whose gap is bounded."""
        if self.checkpoint is None:
            return self.trained
        return at_checkpoint(self.trained, self.checkpoint)

    @property
    def training_key(self) -> str:
        """A hash that is equal for cases whose fits come from the same trainings."""
        return f"{derive_seed(self.fingerprint.text, json.dumps(asdict(self.design))):032x}"

    @property
    def key(self) -> str:
        """The hash under which its fits are stored."""
        return self.training_key + ("" if self.checkpoint is None else f"/{self.checkpoint}")

    def by_checkpoint(self) -> list[LearnerCase]:
        """Return a case for each of the learner's checkpoints, or just this if it has none."""
        return [
            replace(self, settings=self.settings | {CHECKPOINT: reached}, checkpoint=index)
            for index, reached in enumerate(self.trained.checkpoints or ())
        ] or [self]

    @property
    def identity(self) -> str:
        """The case's name, settings and design as text. Unlike `key`, it survives code edits."""
        return f"{self}, {self.design}"

    def __str__(self) -> str:
        return case_title(self.name, self.design.n, self.settings)


@dataclass(frozen=True)
class BoundsRequest(Settings):
    """The arguments of one call of `studyrun.bounds`, which documents them."""

    learner: Any
    n: int | Iterable[int] | None = None
    fits: int | None = None
    _: KW_ONLY
    masks: int = 1
    seed: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    table: Any = None
    target: Any = None
    loss: str | None = None
    indices: int = setting(whole(0, 100_000), 1)
    in_process: bool = setting(FLAG, False)
    gpus: float = setting(number("from 0 to 1", lambda gpus: gpus == 0 or 1e-3 <= gpus <= 1), 0.0)
    refit: bool = setting(FLAG, False)
    reuse: bool = setting(FLAG, False)
    given_name: str | None = None
    wait: bool = setting(FLAG, False)
    code: UserCode = field(default_factory=UserCode)
    recipe: Any = None

    @cached_property
    def loaded_recipe(self) -> Recipe | None:
        """The `Recipe` that `recipe` names, if one was given."""
        return None if self.recipe is None else load_recipe(self.recipe, self.code)

    @property
    def name(self) -> str:
        """The learner's name in reports and in its results folder.

        Unless `given_name` is set, it includes any table file, target and loss that were named, so
        that other data get another folder.
        """
        name = str(getattr(self.learner, "__name__", type(self.learner).__name__))
        if isinstance(self.learner, str | Learner):
            name = PurePath(self.learner).name if isinstance(self.learner, str) else "learner"
        if isinstance(self.table, str | Path):
            name += f" on {PurePath(self.table).name}"
        if isinstance(self.target, str):
            name += f" for {self.target}"
        return self.given_name or (f"{name} with {self.loss} loss" if self.loss else name)

    @property
    def file(self) -> Path | None:
        """The user's file that `learner` names, if it names one."""
        named = files_named([self.learner]) if isinstance(self.learner, str) else ()
        return next(map(self.code.find_file, named), None)

    @cached_property
    def cases(self) -> list[LearnerCase]:
        """A `LearnerCase` for each N and combination of settings. Bad arguments raise here."""
        if isinstance(self.learner, str) and self.learner == STABILITY:
            if self.settings:
                raise UsageError("the study sets its own learners. Sweep one of them instead")
            n = _STABILITY_N if self.n is None else self.n
            return [
                case
                for name, sweep in _STABILITY_SWEEPS.items()
                for case in replace(self, learner=name, n=n, settings=sweep, given_name=name).cases
            ]
        return list({(case.key, str(case)): case for case in self._each_case()}.values())

    def _each_case(self) -> Iterator[LearnerCase]:
        if self.n is None:
            raise UsageError(f"give the number of training points, as in {argument('n', 100)}")
        sizes = self.n if isinstance(self.n, Iterable) else [self.n]
        designs = [Design(n, self.masks, self.seed) for n in sizes]
        values = [given if isinstance(given, list) else [given] for given in self.settings.values()]
        count, rule = len(designs) * math.prod(map(len, values)), f"1 to {_MOST_CASES}"
        require(0 < count <= _MOST_CASES, "the number of N and settings", rule, count)
        source = self.learner
        if isinstance(source, str):
            if source.endswith(".py"):
                raise UsageError(
                    f"say which name in the file is the learner, as in {source}:learner"
                )
            source = LEARNERS.find(source, self.code)
        recipe = self.loaded_recipe
        for chosen in itertools.product(*values):
            settings = dict(zip(self.settings, chosen, strict=True))
            with located(self.name), self.code.importable():
                learner = self._make(source, settings)
                if recipe:
                    require_usable(recipe, learner.exchangeable)
                fitted = replace(learner, **_UNDECLARED)
                # Newer than stored fits, whose keys they change only by changing a fit.
                for newer in ["refits"] if learner.output_noise else ["refits", "output_noise"]:
                    del vars(fitted)[newer]
                if not learner.checkpoints:
                    del vars(fitted)["checkpoints"]
                shipped = ("studyrun.generalization",)
                fingerprint = Fingerprint(fitted, self.file, shipped, _SAME_FITS_SINCE)
                for design in designs:
                    learner.require_enough_rows(design.n)
                    list(analytic_bounds(learner, design.n))  # a mistake there should cost no fits
                    budget = self._budget(learner, design)
                    case = LearnerCase(self.name, settings, learner, fingerprint, design, budget)
                    yield from case.by_checkpoint()

    def _make(self, source: Any, settings: dict[str, Any], called: bool = False) -> Learner:
        if "refits" in settings:  # which every learner has
            others = {name: value for name, value in settings.items() if name != "refits"}
            return replace(self._make(source, others), refits=settings["refits"])
        if isinstance(source, type) and issubclass(source, Shipped):
            source, settings = source.from_table(settings).learner(), {}
        if isinstance(source, Learner):
            if settings:
                raise UsageError(
                    "it has no settings. Name a function that takes them and returns it"
                )
            for name in "table", "target", "loss":
                if getattr(self, name) is not None:
                    raise UsageError(f"{argument(name)} is for a scikit-learn estimator")
            return source
        is_estimator = hasattr(source, "get_params") and not isinstance(source, type)
        if not is_estimator and (called or not callable(source)):
            raise UsageError(
                "a learner must be a Learner, a scikit-learn estimator, or a function that "
                f"returns either, got {type(source).__name__}"
            )
        try:
            if not is_estimator:
                return self._make(source(**settings), {}, called=True)
            from sklearn.base import clone  # type: ignore[import-untyped]

            return from_estimator(clone(source).set_params(**settings), *self._data, self.loss)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(f"making it raised {type(error).__name__}: {error}") from error

    @cached_property
    def _data(self) -> tuple[Any, Any]:
        """A scikit-learn estimator's inputs and target."""
        table, target = self.table, self.target
        if table is None or target is None:
            needed = f"a {argument('table')} and its {argument('target')} column"
            raise UsageError(f"a scikit-learn estimator needs {needed}")
        if isinstance(table, str | Path):
            from studyrun.estimation.reading.tables import read_table

            table = read_table(table)
        if not isinstance(target, str):
            return table, target
        require(hasattr(table, "columns"), "the target", "the values, for an array", target)
        from studyrun.estimation.reading.patterns import select

        names = select([str(name) for name in table.columns], [target])
        require(len(names) == 1, "the target", "one column", names)
        return table.drop(columns=names), table[names[0]]

    def _budget(self, learner: Learner, design: Design) -> int:
        """The number of fits, rounded down to whole supersamples."""
        fits = min(learner.fits, _MOST_PAIRS // design.n) if self.fits is None else self.fits
        fits, fewest = int(FITS.check("fits", fits)), _FEWEST_SUPERSAMPLES * design.masks
        rule = f"at least {fewest:,}, for {_FEWEST_SUPERSAMPLES} supersamples of that many masks"
        require(fits >= fewest, "fits", rule, fits)
        pairs = fits * design.n
        require(pairs <= _MOST_PAIRS, "fits × n", f"at most {_MOST_PAIRS:,}", pairs)
        return fits - fits % design.masks
