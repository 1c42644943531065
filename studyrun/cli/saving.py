"""Writing a file at a path that the user chose."""

import os
from itertools import chain, count
from pathlib import Path

from studyrun.errors import UsageError, require
from studyrun.outputs import require_replaceable, written_by_studyrun


def check_writable(path: Path, option: str, suffix: str) -> None:
    """Raise `UsageError` if an output cannot be saved at `path`. Call it before any long work.

    Args:
        path: The output file that the user named.
        option: The command-line flag that named it, for the error message.
        suffix: What the name must end in, such as `.html`.
    """
    fits = path.suffix.lower() == suffix and not path.is_dir()
    require(fits, option, f"a file that ends in {suffix}", str(path))
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{option}: there is no folder {path.parent} that can be written in")
    require_replaceable([path], option)


def unused(path: Path, text: str) -> Path:
    """Return a path at which `text` can be saved without overwriting anything different.

    It tries `path`, then numbered names such as `recipe-2.toml`. A file that studyrun wrote with
    the same text counts as free.
    """
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(
        candidate
        for candidate in chain([path], numbered)
        if not os.path.lexists(candidate)
        or (written_by_studyrun(candidate) and candidate.read_bytes() == text.encode())
    )
