"""`studyrun init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from studyrun.errors import UsageError


def init(
    folder: Annotated[
        Path, typer.Argument(help="The folder to write in. The study takes its name.")
    ] = Path("my-study"),
) -> None:
    """Write a commented study file and a small task, which run as they are.

    Example: studyrun init my-study
    """
    if folder.suffix == ".toml":
        study = folder
    else:
        study = folder / f"{folder.resolve().name or 'my-study'}.toml"
    task = study.with_name("task.py")
    for path in (study, task):
        if path.exists():
            raise UsageError(f"{path} already exists, and is left as it is. Name another folder")
    templates = files("studyrun.tuning.plan") / "templates"
    try:
        study.parent.mkdir(parents=True, exist_ok=True)
        study.write_bytes((templates / "study.toml").read_bytes())
        task.write_bytes((templates / "task.py.txt").read_bytes())
    except OSError as error:
        raise UsageError(f"cannot write in {study.parent}: {error.strerror}") from None
    print(f"Wrote {study} and {task}. To run them:\n  studyrun run {shlex.quote(str(study))}")
