"""The one exception that stands for a user's mistake, and the wording of its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Literal

_caller: ContextVar[str | None] = ContextVar("caller", default=None)


class UsageError(ValueError):
    """A mistake that the user can mend. The command line prints it with no traceback."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of studyrun's own frames."""
        return [f"UsageError: {self}"]


def require(holds: bool, field: str, rule: str, value: object) -> None:
    """Unless `holds`, raise a `UsageError` that reads "`field` must be `rule`, got `value`"."""
    if not holds:
        raise UsageError(f"{field} must be {rule}, got {value!r}")


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    """Build the error for a name that is not among the `known` ones, suggesting the closest."""
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"unknown {kind} {name!r}.{hint} Known: {', '.join(names)}")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the message of any `UsageError`, to say where the mistake was found."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


@contextmanager
def called_from(caller: Literal["Python", "command line"]) -> Iterator[None]:
    """Within this block, error messages spell arguments for Python or for the command line.

    `argument` does the spelling. Where these blocks are nested, the outermost decides.
    """
    token = _caller.set(_caller.get() or caller)
    try:
        yield
    finally:
        _caller.reset(token)


def argument(name: str, value: object = None) -> str:
    """Spell an argument for an error message: as a command-line flag or a Python keyword.

    Args:
        name: Its name in Python.
        value: A value to show with it. True stands for a flag that takes no value.

    Example:
        >>> argument("in_process", True), argument("n", 100)
        ('--in-process', '--n 100')
        >>> with called_from("Python"):
        ...     argument("in_process", True), argument("out")
        ('in_process=True', '`out`')
    """
    if _caller.get() == "Python":
        return f"`{name}`" if value is None else f"{name}={value!r}"
    flag = f"--{name.replace('_', '-')}"
    return flag if value is None or value is True else f"{flag} {value}"
