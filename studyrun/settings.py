"""Frozen dataclasses whose fields carry their own rules.

Tasks, recipes and study files all use these, so a rule is stated once and every interface
refuses a bad value in the same words. The numerical core cannot depend on pydantic.
"""

import json
import math
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

from studyrun.errors import UsageError, require, unknown

MAX_FILE_BYTES = 1_000_000
MAX_NESTING = 20


@dataclass(frozen=True)
class Rule:
    """A condition on a setting's value.

    Attributes:
        text: The condition in words, as they follow "must be" in a message.
        holds: Whether a value meets it.
        normalise: Gives the one spelling of a value that does.
    """

    text: str
    holds: Callable[[Any], bool]
    # Equal settings must be spelt alike (0 and 0.0), since seeds are hashed from them.
    normalise: Callable[[Any], Any] = lambda value: value

    def check(self, name: str, value: Any) -> Any:
        """Validate the setting `name` and return its normalised value, or raise `UsageError`."""
        require(self.holds(value), name, self.text, value)
        return self.normalise(value)

    def or_exactly(self, word: str | int | None) -> "Rule":
        """Return a rule that accepts `word` as well as all that this rule accepts."""
        return Rule(
            self.text if word is None else f"{self.text}, or {word!r}",
            lambda value: value == word or self.holds(value),
            lambda value: value if value == word else self.normalise(value),
        )


def _is_number(value: object) -> bool:
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # a whole number of hundreds of digits
        return False


def number(text: str, holds: Callable[[float], bool]) -> Rule:
    """Build a rule that accepts finite numbers for which `holds` is true.

    `text` describes the condition in error messages, as in "above 0".
    """
    return Rule(f"a number {text}", lambda value: _is_number(value) and holds(value), float)


def whole(low: int, high: int) -> Rule:
    """Build a rule that accepts whole numbers from `low` to `high`, both included."""

    def holds(value: Any) -> bool:
        is_whole = _is_number(value) and (isinstance(value, Integral) or value == int(value))
        return is_whole and low <= value <= high

    return Rule(f"a whole number from {low:,} to {high:,}", holds, int)


def one_of(choices: Collection[str]) -> Rule:
    """Build a rule that accepts only the strings in `choices`."""
    return Rule(
        f"one of {', '.join(choices)}", lambda value: isinstance(value, str) and value in choices
    )


POSITIVE = number("above 0", lambda value: value > 0)
FLAG = Rule("true or false", lambda value: isinstance(value, bool))
TEXT = Rule("text", lambda value: isinstance(value, str))
TABLE = Rule("a table", lambda value: isinstance(value, dict))
SEED = whole(0, 2**63 - 1)


def setting(rule: Rule, default: Any = MISSING) -> Any:
    """A dataclass field whose value must meet a rule.

    Example:
        >>> @dataclass(frozen=True)
        ... class Channel(Settings):
        ...     noise: float = setting(POSITIVE, 1.0)
        >>> Channel(noise=2).noise
        2.0
    """
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    """A frozen dataclass that checks each field that was declared with `setting`."""

    def __post_init__(self) -> None:
        for item in fields(self):
            if rule := item.metadata.get("rule"):
                object.__setattr__(self, item.name, rule.check(item.name, getattr(self, item.name)))

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Self:
        """Build the settings from a dict. An unknown or missing key raises `UsageError`."""
        required = [
            item.name
            for item in fields(cls)
            if item.default is MISSING and item.default_factory is MISSING
        ]
        check_keys(table, [item.name for item in fields(cls)], required)
        return cls(**table)


def check_keys(
    table: Mapping[str, Any], known: Collection[str], required: Collection[str] = ()
) -> None:
    """Raise `UsageError` if `table` has a key outside `known`, or lacks a `required` one."""
    for key in table:
        if key not in known:
            raise unknown("key", key, known)
    for key in required:
        if key not in table:
            raise UsageError(f"{key} is required")


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """Read a TOML file, and return its text and its parsed contents."""
    try:
        size = path.stat().st_size
        require(size <= MAX_FILE_BYTES, "the size", f"at most {MAX_FILE_BYTES:,} bytes", size)
        text = path.read_text(encoding="utf-8-sig")
        return text, parse_toml(text)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError("is not UTF-8 text. Save it as UTF-8, which TOML requires") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML text. Raise `UsageError` if it is invalid or too deeply nested."""
    too_deep = UsageError(f"is nested more than {MAX_NESTING} levels deep. Flatten it")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:  # also for a number with thousands of digits
        raise UsageError(f"is not valid TOML: {error}") from None
    if _deeper_than(MAX_NESTING, table):
        raise too_deep
    return table


def _deeper_than(levels: int, value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return False
    return levels == 0 or any(_deeper_than(levels - 1, item) for item in value)


def as_toml(table: Mapping[str, Any]) -> str:
    """Format a flat dict as TOML. Its values must be ones that JSON and TOML spell alike."""
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items()
    )
