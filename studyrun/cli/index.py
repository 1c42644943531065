"""`studyrun index`."""

from pathlib import Path
from typing import Annotated

import typer


def index(
    folder: Annotated[Path, typer.Argument(help="Where `studyrun publish` wrote.")] = Path(
        "dashboards"
    ),
) -> None:
    """Write the page that says which estimator to use, from whichever studies are published.

    Example: studyrun index dashboards
    """
    from studyrun.tuning.report.index import write_index

    print(write_index(folder))
