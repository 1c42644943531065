"""A knob: one setting of an estimator, a variant or a critic, which a study can search."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

from studyrun.errors import UsageError
from studyrun.estimators.formulas import Formula
from studyrun.registry import Registry
from studyrun.settings import FLAG, TEXT, Rule, number, whole

_LARGEST_WHOLE = 2**53
_PLAIN = Rule(
    "a number, text, true or false", lambda value: isinstance(value, bool | int | float | str)
)


@dataclass(frozen=True)
class Knob:
    """Declares a hyperparameter: its name, its default and the values that it may take.

    A recipe then has it as an attribute. A study file's `[space]` and `--set` accept it.

    Args:
        name: As recipes, reports and MLflow spell it.
        default: Its type is the knob's: `1` makes it a whole number, and `1.0` any number.
        low, high: The least and the most that a number may be.
        choices: All the values that it may take, in place of a range.
        rule: Any other condition on its values, in place of those.
        only_if: For each other knob that can leave this one without effect, a test of that knob's
            value that must hold. A variant or a critic is tested as the object, not by its name.
        parts: Where its values are looked up, if they name parts with knobs of their own.
        limited_at: Which ends of a searched range may not fit a cell, and so are checked first.

    Example:
        >>> Knob("beta", 0.5, low=0, high=1).check(1)
        1.0
    """

    name: str
    default: Any
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    choices: Sequence[Any] | None = None
    rule: Rule | None = None
    only_if: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    parts: Registry[Any] | None = None
    limited_at: Literal["high", "both"] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise UsageError(f"a knob's name must be like a Python variable's, got {self.name!r}")
        self.check(self.default)

    def check(self, value: Any) -> Any:
        """Validate a value for this knob and return it normalised, or raise `UsageError`.

        A number may be a `Formula`, as text. `at` checks what that comes to.
        """
        formula = self.formula(value)
        return str(formula) if formula else self._rule.check(self.name, value)

    def formula(self, value: Any) -> Formula | None:
        """Return the formula that a value of this knob spells, or None for a plain value."""
        takes_numbers = not (self.choices or isinstance(self.default, str | bool))
        formula = Formula.parse(value) if takes_numbers else None
        return formula if formula and not self._rule.holds(value) else None

    def at(self, value: Any, samples: int, n: int | None) -> Any:
        """Return what a value comes to at M = `samples` and N = `n`.

        A formula is rounded to three digits, or for a whole-number knob to at least 1.
        """
        if not (formula := self.formula(value)):
            return value
        exact = formula.at(samples, n)
        whole_number = max(1, round(exact))
        is_whole = self._rule.holds(whole_number) and type(self.check(whole_number)) is int
        rounded = whole_number if is_whole else float(f"{exact:.3g}")
        return self._rule.check(f"{self.name} = {value} at M = {samples:,}", rounded)

    @cached_property
    def _rule(self) -> Rule:
        rule = self.rule or self._rule_of_its_type()
        return rule.or_exactly(None) if self.default is None else rule

    def _rule_of_its_type(self) -> Rule:
        if choices := self.choices:
            text = f"one of {', '.join(map(str, choices))}"
            return Rule(text, lambda value: value in choices, lambda v: choices[choices.index(v)])
        if isinstance(self.default, bool):
            return FLAG
        if isinstance(self.default, str):
            return TEXT
        if self.default is None and self.low is None and self.high is None:
            return _PLAIN
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        if isinstance(self.default, int):
            rule = whole(int(max(low, -_LARGEST_WHOLE)), int(min(high, _LARGEST_WHOLE)))
            if math.isinf(high - low):
                return Rule(
                    f"a whole number{_range(low, high)}, as its default is", rule.holds, int
                )
            return rule
        return number(_range(low, high).strip() or "that is finite", lambda v: low <= v <= high)


def knobs_of(part: Any) -> Sequence[Knob]:
    """Return the knobs that an estimator, a variant or a critic declares."""
    knobs: Sequence[Knob] = part.knobs
    if not (isinstance(knobs, Sequence) and all(isinstance(knob, Knob) for knob in knobs)):
        raise UsageError(f"knobs must be a list like [Knob('beta', 0.5)], got {knobs!r:.80}")
    return knobs


def check_declared(names: Iterable[str], known: Collection[str]) -> None:
    """Raise `UsageError` if any of `names` is not a `known` knob, saying how to declare it."""
    for name in names:
        if name not in known:
            close = get_close_matches(name.lower(), list(known), n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise UsageError(
                f"unknown key {name!r}.{hint} Declare a knob of your own as a keyword "
                f"of your function, or with knobs=[Knob({name!r}, default)] on your variant or "
                f"critic. Known: {', '.join(known)}"
            )


def with_shipped_parts(knobs: Iterable[Knob]) -> Iterator[Knob]:
    """Yield each knob, then the knobs of every built-in part that it can select.

    For example, `variant` can select "smile", which brings the knob `clip`.
    """
    for knob in knobs:
        yield knob
        for part in (knob.parts or {}).values():
            yield from with_shipped_parts(knobs_of(part))


def _range(low: float, high: float) -> str:
    if math.isinf(low):
        return "" if math.isinf(high) else f" of at most {high:g}"
    return f" of at least {low:g}" if math.isinf(high) else f" from {low:g} to {high:g}"
