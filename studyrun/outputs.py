"""Writing results without losing a user's file.

studyrun replaces or deletes only what it wrote. It tells such a file by its content, so the file
is still known after it was moved, committed or fetched from a cluster.
"""

import lzma
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from studyrun.errors import UsageError
from studyrun.files import replacing

# A pattern with a version beside it is for files that bear no mark. It must never change.
_SIGNATURES = {
    ".html": (
        rb'<meta name="generator" content="studyrun">',
        rb"<style>:root \{ color-scheme: light; --ink: #1d2329; --soft: #59636e;",  # 0.4.0
    ),
    ".md": (
        rb"\A(# .*\s+)?<!-- Written by `studyrun \w+`\. -->",
        rb"(?s)\A# .*\n## Reproducing this\s.*\| command \| studyrun .*</details>\s*\Z",  # 0.4.0
    ),
    ".svg": (
        rb"<dc:title>studyrun</dc:title>",
        rb"\*\{stroke-linejoin: round; stroke-linecap: butt\}\.s0\{",  # 0.4.0
    ),
    ".json": (rb'\A\{\s*"format_version": \d+,\s*"(study|learner|results)":',),
    ".parquet": (rb'(?s)PANDAS_ATTRS.{1,4}\{"format_version": \d+\}',),
    ".xz": (rb"(?s)\ASQLite format 3\0.*CREATE TABLE study_user_attributes",),
    ".csv": (
        rb"\Aestimator,settings,(error_percent,error_low|other_estimator,other_settings),",
        rb"\Acolumn,(other,)?information,low,high,p_value,rows,q_value,correlation,empty\b",
    ),
    ".tex": (rb"\A% Written by `studyrun \w+`\.",),
    ".pdf": (rb"/Creator \(studyrun\)",),
    ".png": (rb"tEXtSoftware\0studyrun",),
    ".toml": (rb"""\A# The guideline ['"].*['"] of ['"].*['"]\.""",),
}


def written_by_studyrun(path: Path) -> bool:
    """Whether a file is one of studyrun's outputs. A link never is, whatever it leads to."""
    if path.is_symlink() or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    content = _start_unpacked(path) if path.suffix == ".xz" else path.read_bytes()
    return any(re.search(pattern, content) for pattern in _SIGNATURES.get(path.suffix.lower(), ()))


def _start_unpacked(path: Path) -> bytes:
    """Enough of a compressed SQLite file to hold its schema."""
    with suppress(lzma.LZMAError, EOFError), lzma.open(path) as unpacked:
        return unpacked.read(2**20)
    return b""


def require_replaceable(paths: Iterable[Path], option: str | None = None) -> None:
    """Raise `UsageError` if writing any of these paths would overwrite a user's file.

    A path may be absent, an empty file or an earlier output. Call this before the work starts.

    Args:
        paths: All the files that a command is going to write.
        option: What the user can change to have them written elsewhere, such as `--to`.
    """
    for path in paths:
        is_empty = path.is_file() and not path.lstat().st_size  # as from `mktemp`
        if os.path.lexists(path) and not (is_empty or written_by_studyrun(path)):
            remedy = f"Move it, or choose another {option}" if option else "Move it"
            raise UsageError(f"{path} would be replaced, and studyrun did not write it. {remedy}")


def require_writable(paths: Iterable[Path], option: str) -> None:
    """Raise `UsageError` if any of these files or folders exists and is read-only.

    Args:
        paths: The folders that get new files, and the files that are changed in place.
        option: What the user can change to write elsewhere.
    """
    for path in paths:
        if path.exists() and not os.access(path, os.W_OK):
            raise UsageError(f"{path} is read-only. Make it writable, or choose another {option}")


def prepare_folder(folder: Path, names: Iterable[str], option: str) -> None:
    """Create a folder if need be, and refuse unless the named outputs can be written in it.

    Args:
        folder: Where the outputs go.
        names: Their file names.
        option: What the user can change to choose another folder.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot create {folder}: {error.strerror}. Choose another {option}"
        ) from None
    require_writable([folder], option)
    require_replaceable([folder / name for name in names], option)


def save(path: Path, content: str | bytes) -> None:
    """Write an output file atomically, with text as UTF-8. Never overwrite a user's file."""
    require_replaceable([path])  # again, since the work may have taken hours
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
