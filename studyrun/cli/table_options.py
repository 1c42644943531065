"""The options of the commands that read a table, and their names in messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from studyrun.errors import UsageError

# The messages of `studyrun.estimate` name its arguments.
_FLAGS = {
    "`independent_rows=True`": "--independent-rows",
    "`groups`": "--groups",
    "`given`": "--given",
    "`regime`": "--regime",
    "`seconds`": "--seconds",
}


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


def with_flags(message: str) -> str:
    """Name the flags in a message, in place of the arguments in Python."""
    for argument, flag in _FLAGS.items():
        message = message.replace(argument, flag)
    return message


@contextmanager
def naming_flags() -> Iterator[None]:
    """Apply `with_flags` to the message of any mistake within a block."""
    try:
        yield
    except UsageError as error:
        raise UsageError(with_flags(str(error))) from None
