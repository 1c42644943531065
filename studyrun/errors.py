"""The one exception that stands for a user's mistake."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UsageError(ValueError):
    """A mistake that the user can mend. The command line prints it with no traceback."""


def require(holds: bool, field: str, rule: str, value: object) -> None:
    if not holds:
        raise UsageError(f"{field} must be {rule}, got {value!r}")


def unknown(kind: str, name: object, known: Iterable[str]) -> UsageError:
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"unknown {kind} {name!r}.{hint} Known: {', '.join(names)}")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in the user's input a mistake was found."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None
