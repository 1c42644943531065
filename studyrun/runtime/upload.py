"""What goes to a cluster with a job: this package, the files that the job needs, and no more."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import studyrun
from studyrun.errors import UsageError

_MIB = 2**20
MAX_BYTES = 100 * _MIB  # that Ray's Jobs API takes. It zips them without compression
_ZIP_BYTES_A_FILE = 1024  # an allowance for its headers


def within(folder: Path, files: Mapping[str, Path]) -> dict[str, Path]:
    """Keep only the entries of `files` whose name is a path that exists in `folder`.

    A part of a package from elsewhere would hide the whole one that the nodes have installed.
    """
    return {name: path for name, path in files.items() if (folder / name).exists()}


def require_small_enough(files: Mapping[str, Path]) -> None:
    """Raise `UsageError` if these files and this package exceed Ray's limit on uploads."""
    sizes = {name: path.stat().st_size for name, path in _with_package(files).items()}
    total = sum(sizes.values()) + _ZIP_BYTES_A_FILE * len(sizes)
    if total > MAX_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise UsageError(
            f"the upload is {total / _MIB:,.1f} MiB, of which {largest} is "
            f"{sizes[largest] / _MIB:,.1f}, and Ray takes at most {MAX_BYTES // _MIB}. Make that "
            "file smaller, or copy your files to every node and run the command on the head"
        )


@contextmanager
def staged(files: Mapping[str, Path]) -> Iterator[Path]:
    """A temporary folder that holds this package, and each of `files` under its name."""
    with tempfile.TemporaryDirectory(prefix="studyrun-job-") as folder:
        for name, path in _with_package(files).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, Path(folder, name))
        yield Path(folder)


def _with_package(files: Mapping[str, Path]) -> dict[str, Path]:
    package = Path(studyrun.__file__).parent
    found = {}
    for path in package.rglob("*"):
        name = path.relative_to(package.parent)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            found[str(name)] = path
    return {**found, **files}
