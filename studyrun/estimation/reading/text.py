"""From a file to its text, whatever its compression and its encoding."""

import bz2
import gzip
import lzma
import math
from collections.abc import Callable
from compression import zstd
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from charset_normalizer import from_bytes

from studyrun.errors import UsageError
from studyrun.estimation.reading.limits import check_size

_BLOCK_BYTES = 1 << 20


def _unzip(path: Path, mode: str) -> Any:
    with ZipFile(path) as archive:
        # macOS adds a hidden file for each one that it packs.
        files = [name for name in archive.namelist() if not name.endswith("/") and "/." not in name]
        if len(files) != 1:
            raise UsageError(f"holds {len(files):,} files. Unpack it, and name the table")
        try:
            return archive.open(files[0])
        except RuntimeError as error:  # a password, or a method that zipfile lacks
            raise UsageError(f"cannot be read: {error}. Unpack it first") from None


DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
    ".zip": _unzip,
}


def open_text(path: Path) -> TextIOWrapper:
    """Decompress and decode a file, and return its text as a stream in memory.

    Raises:
        UsageError: If it is too large, or is not in UTF-8, UTF-16 or Windows-1252.
    """
    content = _unpacked(path)
    # Scoring how much the text looks like prose takes some UTF-8 tables for Windows-1252. With
    # next to nothing scored, the first of these that can decode the whole file is chosen.
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None or (match.encoding != "utf_16" and b"\0" in content):
        raise UsageError("is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding  # drops a leading BOM
    return TextIOWrapper(BytesIO(content), encoding)


def _unpacked(path: Path) -> bytes:
    """Measured before it is kept, since a small file can unpack to far more than the limits."""
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
        lines = 0
        while block := file.read(_BLOCK_BYTES):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            check_size(rows=lines - 1, size=file.tell())
        size = file.tell()
        file.seek(0)
        return bytes(file.read(size))
