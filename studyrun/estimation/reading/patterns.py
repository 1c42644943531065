"""Choosing columns by name: `height`, `height,weight`, `gene_*` or `*,!target`."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from studyrun.errors import UsageError

type Patterns = str | Sequence[str]

_MOST_LISTED = 20


def select(names: Sequence[str], patterns: Patterns) -> list[str]:
    """Return the column `names` that match `patterns`, in the order of the patterns.

    A pattern that starts with ! removes columns that earlier ones chose.

    Example:
        >>> select(["a", "b", "target"], "*,!target")
        ['a', 'b']
    """
    chosen: dict[str, None] = {}
    for pattern in split(names, patterns):
        if pattern.startswith("!") and pattern not in names:
            unwanted = set(_matches(names, pattern[1:]))
            chosen = {name: None for name in chosen if name not in unwanted}
        else:
            chosen |= dict.fromkeys(_matches(names, pattern))
    if not chosen:
        raise UsageError(f"{patterns!r} leaves no column. Name at least one")
    return list(chosen)


def named(names: Sequence[str], patterns: Patterns) -> list[str]:
    """Return the column `names` that `patterns` give in full, and not through a wildcard."""
    spelt_out = [
        pattern
        for pattern in split(names, patterns)
        if pattern in names or not re.search(r"^!|[*?]", pattern)
    ]
    return [name for pattern in spelt_out for name in _matches(names, pattern)]


def split(names: Sequence[str], patterns: Patterns) -> list[str]:
    """Split comma-separated `patterns` into single ones. One of the column `names` stays whole."""
    known = set(map(plain_name, names))
    return [
        part.strip()
        for text in ([patterns] if isinstance(patterns, str) else patterns)
        for part in ([text] if plain_name(text) in known else text.split(","))
        if part.strip()
    ]


def plain_name(name: str) -> str:
    """Normalise a column name for matching: ignore its case, its spacing and a leading #."""
    name = re.sub(r"^#\s*(?=\w)", "", unicodedata.normalize("NFKC", name).strip())
    return re.sub(r"[\s_]+", " ", name).casefold()


def _matches(names: Sequence[str], pattern: str) -> list[str]:
    wanted = plain_name(pattern)
    same = [name for name in names if name == pattern] or [
        name for name in names if plain_name(name) == wanted
    ]
    wild = re.escape(wanted).replace(r"\*", ".*").replace(r"\?", ".")
    # An array's name stands for all its columns.
    found = same or [name for name in names if re.fullmatch(rf"{wild}(\[\d+\])?", plain_name(name))]
    if len(same) > 1 or len(set(found)) < len(found):
        twice = pattern if same else max(found, key=found.count)
        raise UsageError(f"several columns are named {twice!r}. Give them different names")
    if not found:
        raise _no_column(names, pattern)
    return sorted(found, key=natural_order)  # so that the file's order changes nothing


def natural_order(name: str) -> str:
    """A sort key that puts `g2` before `g10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), plain_name(name))


def _no_column(names: Sequence[str], pattern: str) -> UsageError:
    by_plain_name = {plain_name(name): name for name in names}
    close = get_close_matches(plain_name(pattern), by_plain_name, n=1)
    hint = f" Did you mean {by_plain_name[close[0]]!r}?" if close else ""
    if all(name.isdigit() for name in names):
        hint = " No row of names was found above the data, so columns go by number."
    listed = ", ".join(map(repr, names[:_MOST_LISTED]))
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return UsageError(f"no column matches {pattern!r}.{hint} The columns are {listed}{more}")
