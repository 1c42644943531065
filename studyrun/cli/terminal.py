"""What the commands share: their common options, and how they print."""

import ast
import contextlib
import os
import shlex
import socket
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from studyrun.errors import UsageError, require
from studyrun.settings import parse_toml

StudyName = Annotated[
    str, typer.Argument(metavar="STUDY", help="A study file, or the name of a shipped study.")
]
Out = Annotated[
    Path, typer.Option(metavar="DIR", file_okay=False, help="The folder that holds the results.")
]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")]
Device = Annotated[
    str | None,
    typer.Option(help="cpu or cuda. By default a neural recipe takes any GPU.", show_default=False),
]
RemoteOut = Annotated[
    str, typer.Option(metavar="DIR", help="The results on the head. If relative, under ~/studyrun.")
]
DEFAULT_OUT = Path("results")
_NEVER_SENT = ("address", "out", "remote_out")


def study_folder(out: Path, study: str) -> Path:
    """Return a study's folder under `out`, given the study's name or the path of its file."""
    return out / (Path(study).name if (out / Path(study).name).is_dir() else Path(study).stem)


def assignments(texts: Iterable[str] | None) -> dict[str, Any]:
    """Parse `--set KEY=VALUE` options into a dict. Comma-separated values become a list.

    Example:
        >>> assignments(["follow-ups=false", "kernel=rbf", "noise=1,0.1", "layers=(32, 32)"])
        {'follow_ups': False, 'kernel': 'rbf', 'noise': [1, 0.1], 'layers': (32, 32)}
    """
    found = {}
    for text in texts or []:
        key, equals, given = (part.strip() for part in text.partition("="))
        require(bool(key and equals), "--set", "KEY=VALUE", text)
        parsed = values(given)
        found[key.replace("-", "_")] = parsed if len(parsed) > 1 else parsed[0]
    return found


def values(text: str) -> list[Any]:
    """Parse comma-separated values. Each is read as TOML, a Python literal, or else a string."""
    with contextlib.suppress(UsageError):
        return parse_toml(f"values = [{text}]")["values"] or [text]
    with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return list(ast.literal_eval(f"[{text}]")) or [text]
    if "," not in text:
        return [text]
    return [value for part in text.split(",") for value in values(part.strip())]


def job_flags(context: typer.Context, *staying: str) -> list[str]:
    """Turn a command's parsed options back into flags, to run the command on a cluster.

    `--address`, `--out`, `--remote-out` and the parameters named in `staying` are left out.
    """
    flags = []
    for option in context.command.params:
        given = context.params[option.name or ""]
        if option.opts[0].startswith("--") and option.name not in (*_NEVER_SENT, *staying):
            for value in given if isinstance(given, tuple | list) else [given]:
                if value is not None and value is not False:
                    flags.append(option.opts[0] if value is True else f"{option.opts[0]}={value}")
    return flags


@contextlib.contextmanager
def printing_to_stderr() -> Iterator[None]:
    """Send standard output to standard error, even from C, so that it spoils no JSON."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)


def out_flag(out: Path) -> str:
    """Return ` --out DIR` to append to a suggested command, or "" for the default folder."""
    return "" if out == DEFAULT_OUT else f" --out {shlex.quote(str(out))}"


def ui_command(out: Path) -> str:
    """Return the command that opens `out` in MLflow: `make ui` under make, else `studyrun ui`."""
    if "MAKELEVEL" in os.environ:
        return f"make ui{out_flag(out).replace('--out ', 'OUT=')}"
    return f"studyrun ui{out_flag(out)}"


def listening(port: int) -> bool:
    """Whether a program takes connections on this port of 127.0.0.1."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require_free(port: int) -> None:
    """Raise `UsageError` if a program listens on the port."""
    if listening(port):
        raise UsageError(f"port {port} is in use. Choose another with --port (with make, PORT=)")
