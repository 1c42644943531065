"""`studyrun unpack`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, out_flag
from studyrun.errors import UsageError, unknown


def unpack(
    study: Annotated[
        str, typer.Argument(help="A folder that `studyrun publish` wrote, or a shipped study.")
    ],
    out: Out = DEFAULT_OUT,
) -> None:
    """Restore a published study's record, to rebuild its report or to run it further.

    Example: studyrun unpack guidelines
    """
    from studyrun.runtime.folders import results_folder
    from studyrun.tuning import archive
    from studyrun.tuning.advice.published import guidelines_path, shipped_findings
    from studyrun.tuning.folder import DATABASE

    if not Path(study).exists() and study not in shipped_findings():
        raise unknown("published study", study, shipped_findings())
    published = guidelines_path(study).absolute().parent
    archive.require_archive(published)
    with results_folder(out, published.name, []) as folder:
        if (folder / DATABASE).exists():
            raise UsageError(f"{folder} already holds a study. Choose another --out")
        archive.unpack(published, folder)
    print(f"Restored {folder}. `studyrun report {folder.name}{out_flag(out)}` writes its report.")
