"""A study as a job for a cluster."""

from collections.abc import Sequence
from pathlib import Path

from studyrun.errors import require
from studyrun.remote import Submission
from studyrun.runtime.upload import within
from studyrun.tuning.folder import DATABASE
from studyrun.tuning.plan.study import Study


def submission(study: Study, flags: Sequence[str]) -> Submission:
    """Package a study and its files as a cluster job that calls `studyrun run` with `flags`."""
    assert study.path
    for name in study.files:
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        require(inside, "a file to upload", "named from within the study file's folder", name)
    # A file with no suffix would be taken for the name of a shipped study.
    files = {f"{study.name}.toml": study.path, **within(study.path.parent, study.files)}
    arguments = ["run", f"./{study.name}.toml", *flags]
    return Submission(study.name, arguments, files, study.digest(), DATABASE, study.views)
