"""Writing a file at a path that the user chose."""

import os
from itertools import chain, count
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.files import replacing


def check_writable(path: Path, option: str, suffix: str) -> None:
    """Before the work. The suffix also keeps a slip from overwriting the data."""
    fits = path.suffix.lower() == suffix and not path.is_dir()
    require(fits, option, f"a file that ends in {suffix}", str(path))
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{option}: there is no folder {path.parent} that can be written in")


def save(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def unused(path: Path, text: str) -> Path:
    """The path, or the first numbered one like it, where writing this text loses nothing."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(
        own
        for own in chain([path], numbered)
        if not own.exists() or (own.is_file() and own.read_bytes() == text.encode())
    )
