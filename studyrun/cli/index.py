"""`studyrun index`."""

from pathlib import Path
from typing import Annotated

import typer


def index(
    folder: Annotated[
        Path, typer.Argument(help="Where auto, wide, guidelines and paper are published.")
    ] = Path("dashboards"),
) -> None:
    """Write the page that says which estimator to use, from the published studies.

    Example: studyrun index dashboards
    """
    from studyrun.tuning.report.index import write_index

    print(write_index(folder))
