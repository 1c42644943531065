"""Finding and opening a study's guidelines.json."""

from importlib.resources import files
from pathlib import Path

from studyrun.errors import UsageError, located, require
from studyrun.tuning.analysis.guidelines import GuidelinesFile
from studyrun.tuning.folder import GUIDELINES

_MAX_BYTES = 200_000_000  # a hundred times the largest published one. More is some other file


def findings_in(folder: Path) -> dict[str, Path]:
    """The guidelines.json of each study that is published in a folder, by the study's name."""
    return {path.parent.name: path for path in sorted(folder.glob(f"*/{GUIDELINES}"))}


def shipped_findings() -> dict[str, Path]:
    """The guidelines.json of each study whose findings come with studyrun, by the study's name."""
    return findings_in(Path(str(files("studyrun.dashboards"))))


def guidelines_path(source: str | Path) -> Path:
    """Return the path of a guidelines.json, given that, its folder or a shipped study's name."""
    path = Path(source)
    if not path.exists():
        path = shipped_findings().get(str(source), path)
    return path / GUIDELINES if path.is_dir() else path


def read_guidelines(source: str | Path) -> GuidelinesFile:
    """Open a guidelines.json, given its path, the folder that holds it or a shipped study's name.

    Example:
        >>> read_guidelines("auto").guidelines[0].verdict
        'better'
    """
    path = guidelines_path(source)
    with located(str(path)):
        try:
            size = path.stat().st_size
            require(size <= _MAX_BYTES, "the size", f"at most {_MAX_BYTES:,} bytes", size)
            return GuidelinesFile.from_json(path.read_bytes())
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}") from None
