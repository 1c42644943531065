"""What `studyrun.bounds` returns, and `--json` prints."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from studyrun.generalization.forms import Form
from studyrun.reporting.numbers import Interval

FORMAT_VERSION = 1


class Kind(StrEnum):
    ANALYTIC = "analytic"
    UPPER = "upper estimate"
    LOWER = "point or lower estimate"
    VACUOUS = "vacuous"
    NOT_APPLICABLE = "not applicable"
    NOT_ESTIMABLE = "not estimable"


@dataclass(frozen=True)
class Evidence:
    """An information, in nats."""

    quantity: str
    value: float
    low: float
    high: float
    floor: float | None  # the same estimate with the masks permuted
    method: str
    at_ceiling: bool = False


@dataclass(frozen=True)
class Bound:
    name: str  # the family's name alone for its first form
    family: str
    kind: Kind
    form: str | None = None
    assumption: str | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    floor: float | None = None  # the same bound with the masks permuted
    information: Evidence | None = None
    note: str = ""


@dataclass(frozen=True)
class Quote:
    value: float
    source: str  # a bound's name, or "measured gap" or "loss range"
    reason: str


@dataclass(frozen=True)
class Result:
    learner: str
    settings: dict[str, Any]
    n: int
    fits: int
    supersamples: int
    masks: int
    seed: int
    population: str
    training_loss: float
    held_out_loss: float
    gap: Interval
    bounds: list[Bound]
    quoted: float
    quoted_from: str
    reason: str
    # A one-sided 95% limit on the gap that rests on the loss's range and on no approximation.
    distribution_free: float | None
    warnings: list[str] = field(default_factory=list)

    def __getitem__(self, name: str) -> Bound:
        return {bound.name: bound for bound in self.bounds}[name]

    def get(self, name: str) -> Bound | None:
        return next((bound for bound in self.bounds if bound.name == name), None)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}


def form_name(family: str, form: Form, forms: list[Form]) -> str:
    return family if form is forms[0] else f"{family}, {form.name}"


def table_of(results: list[Result]) -> dict[str, Any]:
    if len(results) == 1:
        return results[0].to_dict()
    return {"format_version": FORMAT_VERSION, "results": [asdict(own) for own in results]}
