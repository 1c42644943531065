"""What to run: a learner under each of its settings, at each N."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from studyrun.errors import UsageError, located, require
from studyrun.gap_bounds.weight_bounds import analytic_bounds
from studyrun.generalization.learner import FITS, Learner
from studyrun.generalization.scikit import from_estimator
from studyrun.generalization.shipped import LEARNERS, Shipped
from studyrun.generalization.supersamples import Design
from studyrun.registry import UserCode, files_named
from studyrun.reporting.numbers import format_value
from studyrun.runtime.fingerprint import Fingerprint
from studyrun.seeds import derive_seed

MOST_CASES = 100
# The counts behind the bounds take about 700 bytes for each pair of each fit.
MOST_PAIRS = 5_000_000
_FEWEST_SUPERSAMPLES = 5
# No fit depends on these, so declaring them later costs no new fits.
_READ_AFTERWARDS: dict[str, Any] = {
    "exchangeable": False,
    "noiseless": False,
    "subgaussian": None,
    "proven": None,
    "table_rows": None,
    "fits": Learner.fits,
    "loss_range": Learner.loss_range,
}


@dataclass(frozen=True)
class Data:
    """What a scikit-learn estimator needs to be a learner."""

    table: Any = None  # a file, a data frame or an array
    target: Any = None  # a column's name, or the values
    loss: str | None = None

    @cached_property
    def inputs_and_target(self) -> tuple[Any, Any]:
        if self.table is None or self.target is None:
            raise UsageError("a scikit-learn estimator needs a --table and its --target column")
        table = self.table
        if isinstance(table, str | Path):
            from studyrun.estimation.reading.tables import read_table

            table = read_table(table)
        if not isinstance(self.target, str):
            return table, self.target
        require(hasattr(table, "columns"), "the target", "the values, for an array", self.target)
        from studyrun.estimation.reading.patterns import select

        names = select([str(name) for name in table.columns], [self.target])
        require(len(names) == 1, "the target", "one column", names)
        return table.drop(columns=names), table[names[0]]


@dataclass(frozen=True)
class Case:
    name: str
    settings: dict[str, Any]
    learner: Learner
    fingerprint: Fingerprint
    design: Design
    budget: int
    code: UserCode = field(default_factory=UserCode, compare=False)

    @property
    def key(self) -> str:
        return f"{derive_seed(self.fingerprint.text, json.dumps(asdict(self.design))):032x}"

    @property
    def identity(self) -> str:
        """What was asked for. Unlike the key, it stays the same when the learner is edited."""
        return f"{self}, {self.design}"

    def __str__(self) -> str:
        return case_title(self.name, self.design.n, self.settings)


def case_title(name: str, n: int, settings: Mapping[str, Any]) -> str:
    given = "".join(f", {key} = {format_value(value)}" for key, value in settings.items())
    return f"{name} at N = {n:,}{given}"


def name_of(learner: Any, data: Data) -> str:
    """With the file, target and loss that were named, so that other data get another folder."""
    name = str(getattr(learner, "__name__", type(learner).__name__))
    if isinstance(learner, str | Learner):
        name = PurePath(learner).name if isinstance(learner, str) else "learner"
    if isinstance(data.table, str | Path):
        name += f" on {PurePath(data.table).name}"
    if isinstance(data.target, str):
        name += f" for {data.target}"
    return f"{name} with {data.loss} loss" if data.loss else name


def plan_cases(
    learner: Any,
    designs: Sequence[Design],
    fits: int | None,
    settings: Mapping[str, Any],
    data: Data,
    name: str,
) -> list[Case]:
    """A setting that is a list takes each of its values in turn."""
    values = [given if isinstance(given, list) else [given] for given in settings.values()]
    count = len(designs) * math.prod(map(len, values))
    require(0 < count <= MOST_CASES, "the number of N and settings", f"1 to {MOST_CASES}", count)
    if isinstance(learner, str) and learner.endswith(".py"):
        raise UsageError(f"say which name in the file is the learner, as in {learner}:learner")
    code = UserCode()
    source = LEARNERS.find(learner, code) if isinstance(learner, str) else learner
    named = [*files_named([learner])] if isinstance(learner, str) else []
    file = code.find_file(named[0]) if named else None
    cases = []
    for chosen in itertools.product(*values):
        own = dict(zip(settings, chosen, strict=True))
        with located(name), code.importable():
            made = _make(source, own, data)
            fingerprint = Fingerprint(replace(made, **_READ_AFTERWARDS), file)
            for design in designs:
                made.require_enough_rows(design.n)
                list(analytic_bounds(made, design.n))  # a mistake in it should cost no fits
                budget = _budget(
                    min(made.fits, MOST_PAIRS // design.n) if fits is None else fits, design
                )
                cases.append(Case(name, own, made, fingerprint, design, budget, code))
    return list({(case.key, str(case)): case for case in cases}.values())


def _make(source: Any, settings: dict[str, Any], data: Data, called: bool = False) -> Learner:
    if isinstance(source, type) and issubclass(source, Shipped):
        source, settings = source.from_table(settings).learner(), {}
    if isinstance(source, Learner):
        if settings:
            raise UsageError("it has no settings. Name a function that takes them and returns it")
        if any(given is not None for given in (data.table, data.target, data.loss)):
            raise UsageError("--table, --target and --loss are for a scikit-learn estimator")
        return source
    is_estimator = hasattr(source, "get_params") and not isinstance(source, type)
    if not is_estimator and (called or not callable(source)):
        raise UsageError(
            "a learner must be a Learner, a scikit-learn estimator, or a function that returns "
            f"either, got {type(source).__name__}"
        )
    try:
        if not is_estimator:
            return _make(source(**settings), {}, data, called=True)
        from sklearn.base import clone  # type: ignore[import-untyped]

        estimator = clone(source).set_params(**settings)
        return from_estimator(estimator, *data.inputs_and_target, data.loss)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"making it raised {type(error).__name__}: {error}") from error


def _budget(fits: int, design: Design) -> int:
    """Rounded down to whole supersamples."""
    supersamples = int(FITS.check("fits", fits)) // design.masks
    fewest = _FEWEST_SUPERSAMPLES * design.masks
    rule = f"at least {fewest:,}, for {_FEWEST_SUPERSAMPLES} supersamples of that many masks"
    require(supersamples >= _FEWEST_SUPERSAMPLES, "fits", rule, fits)
    require(fits * design.n <= MOST_PAIRS, "fits × n", f"at most {MOST_PAIRS:,}", fits * design.n)
    return supersamples * design.masks
