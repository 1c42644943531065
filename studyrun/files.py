"""Writing files: whole or not at all, and in formats that other programs accept."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write a file atomically: yield a temporary path, and rename it to `path` on success.

    Only one process may write `path` at a time. Any existing file is overwritten, so use
    `outputs.save` where that file could be the user's.
    """
    draft = path.with_name(f".{path.name}.studyrun-draft")
    # A killed writer may have left a draft, and SQLite's journal of it.
    for leftover in draft, draft.with_name(f"{draft.name}-journal"):
        leftover.unlink(missing_ok=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def strict_json(value: Any, indent: int = 2) -> str:
    """`value` as indented JSON. JSON has no infinity and no NaN, so they become null."""
    finite = json.loads(json.dumps(value), parse_constant=lambda constant: None)
    return json.dumps(finite, indent=indent, ensure_ascii=False)
