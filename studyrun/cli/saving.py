"""Writing a file at a path that the user chose."""

import os
from itertools import chain, count
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.outputs import require_replaceable, written_by_studyrun


def check_writable(path: Path, option: str, suffix: str) -> None:
    """Refuse a path that cannot take an output, before the work.

    Args:
        path: What the user gave.
        option: The flag that they gave it to.
        suffix: What the name must end in, such as `.html`.
    """
    fits = path.suffix.lower() == suffix and not path.is_dir()
    require(fits, option, f"a file that ends in {suffix}", str(path))
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{option}: there is no folder {path.parent} that can be written in")
    require_replaceable([path], option)


def unused(path: Path, text: str) -> Path:
    """The path, or the first numbered one like it, where writing this text loses nothing."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(
        candidate
        for candidate in chain([path], numbered)
        if not os.path.lexists(candidate)
        or (written_by_studyrun(candidate) and candidate.read_bytes() == text.encode())
    )
