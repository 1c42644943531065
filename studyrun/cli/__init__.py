"""The `studyrun` command. Each subcommand imports the heavy libraries only once it needs them."""

import errno
import io
import sqlite3
import sys

import typer

from studyrun.cli import (
    advise,
    bounds,
    cluster,
    estimate,
    index,
    init,
    load,
    measure,
    publish,
    report,
    rerun,
    run,
    status,
    submit,
    ui,
)
from studyrun.cli.terminal import say
from studyrun.errors import UsageError

_DISK_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")

app = typer.Typer(
    help="Find out which settings of neural mutual information estimators work.",
    epilog="Example: studyrun run quick",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    ui.ui,
    estimate.estimate,
    bounds.bounds,
    advise.advise,
    init.init,
    measure.measure,
    status.status,
    report.report,
    publish.publish,
    index.index,
    load.load,
    rerun.rerun,
    submit.submit,
    cluster.cluster,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal without Greek still gets its result
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="studyrun")
    except UsageError as error:
        say(f"error: {error}")
        sys.exit(2)
    except Exception as error:
        if not (cause := _storage_fault(error)):
            raise
        say(f"error: cannot write: {cause}. Make room on the disk, then run this again to go on.")
        sys.exit(1)


def _storage_fault(error: BaseException | None) -> BaseException | None:
    """The fault of the disk behind an exception, which Optuna and Ray each wrap in their own."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return error
    if isinstance(error, sqlite3.Error) and error.sqlite_errorname.startswith(_DISK_FAULTS):
        return error
    return error and _storage_fault(error.__cause__ or error.__context__)
