"""The `studyrun` command. Each subcommand imports the heavy libraries only once it needs them."""

import atexit
import errno
import gc
import io
import os
import sqlite3
import sys

import typer

from studyrun.cli import (
    advise,
    bounds,
    cluster,
    compare,
    estimate,
    index,
    init,
    load,
    measure,
    publish,
    rank,
    report,
    rerun,
    run,
    status,
    submit,
    ui,
    unpack,
)
from studyrun.errors import UsageError, called_from
from studyrun.reporting.console import say

_DISK_FULL = ("ENOSPC", "EDQUOT", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")
_READ_ONLY = ("EACCES", "EROFS", "SQLITE_READONLY")

app = typer.Typer(
    help="Find out which settings of neural mutual information estimators work.",
    epilog="Example: studyrun run quick",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
_JOBS = {
    "Tune an estimator": (init.init, run.run, status.status, measure.measure, rerun.rerun),
    "Compare estimators": (compare.compare,),
    "Read what studies found": (advise.advise, ui.ui, report.report, load.load),
    "Estimate on your own data": (estimate.estimate, rank.rank),
    "Bound a learner's generalization gap": (bounds.bounds,),
    "Run on a cluster": (submit.submit, cluster.cluster),
    "Publish findings": (publish.publish, index.index, unpack.unpack),
}
for job, commands in _JOBS.items():
    for command in commands:
        # Without its own short help, the manual's list would cut each summary off.
        summary = (command.__doc__ or "").partition("\n")[0]
        app.command(rich_help_panel=job, short_help=summary)(command)


def main() -> None:
    """Run the command line. A user's mistake ends it with one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal without Greek still gets its result
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unless told before it is imported, torch's idle threads spin, and starve a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The libraries make a great many lasting objects. Searching them for garbage, as they load
    # and again at the exit, would take over a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with called_from("command line"):
            app(prog_name="studyrun")
    except UsageError as error:
        say(f"error: {error}")
        sys.exit(2)
    except Exception as error:
        if cause := _storage_fault(error, _READ_ONLY):
            say(f"error: {cause}. Change its permissions, or work on a copy that you can write to")
            sys.exit(2)
        if cause := _storage_fault(error, _DISK_FULL):
            say(f"error: cannot write: {cause}. Make room on the disk, and run this again to go on")
            sys.exit(1)
        raise


def _storage_fault(error: BaseException | None, codes: tuple[str, ...]) -> BaseException | None:
    """The fault of the disk behind an exception, which Optuna and Ray each wrap in their own."""
    if isinstance(error, OSError) and errno.errorcode.get(error.errno or 0) in codes:
        return error
    if isinstance(error, sqlite3.Error) and error.sqlite_errorname.startswith(codes):
        return error
    return error and _storage_fault(error.__cause__ or error.__context__, codes)
