"""Writing files: whole or not at all, and in formats that other programs accept."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which then takes the path's place. One writer at a time."""
    draft = path.with_name(f".{path.name}.draft")
    # A killed writer may have left a draft, and SQLite's journal of it.
    for leftover in path.parent.glob(f"{draft.name}*"):
        leftover.unlink()
    yield draft
    draft.replace(path)


def strict_json(value: Any) -> str:
    """JSON has no infinity and no NaN, so they become null."""
    finite = json.loads(json.dumps(value), parse_constant=lambda constant: None)
    return json.dumps(finite, indent=2, ensure_ascii=False)
