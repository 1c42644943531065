"""The options of the commands that read a table."""

from pathlib import Path
from typing import Annotated, Any

import typer


def columns_option(name: str, help: str) -> Any:
    """Declare an option that takes names or patterns of columns."""
    return typer.Option(name, metavar="COLS", help=help, show_default=False)


TableFile = Annotated[Path, typer.Argument(help="A text, Parquet, Excel or NumPy file.")]
Categorical = Annotated[
    list[str] | None, columns_option("--categorical", "Columns whose numbers are only labels.")
]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook with several tables.")]
IndependentRows = Annotated[
    bool, typer.Option("--independent-rows", help="Skip the checks for copies and series.")
]
Bits = Annotated[bool, typer.Option("--bits", help="In bits, and not nats.")]
