"""What the commands share: their common options, and how they print."""

import os
import shlex
import shutil
import socket
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from studyrun.errors import UsageError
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
    typer.Option(help="cpu or cuda. By default a GPU, if there is one.", show_default=False),
]
DEFAULT_OUT = Path("results")


def study_folder(out: Path, study: str) -> Path:
    """Where a study's record is, given its name or its file."""
    return out / (Path(study).name if (out / Path(study).name).is_dir() else Path(study).stem)


def assignments(texts: Iterable[str] | None) -> dict[str, Any]:
    """Of `--set KEY=VALUE`, with values as in TOML."""
    return dict(map(_assignment, texts or []))


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise UsageError(f"--set must be KEY=VALUE, got {text!r}")
    try:
        return key.replace("-", "_"), parse_toml(f"value = {value}")["value"]
    except UsageError:
        return key.replace("-", "_"), value  # a bare word


def out_flag(out: Path) -> str:
    return "" if out == DEFAULT_OUT else f" --out {shlex.quote(str(out))}"


def ui_command(out: Path) -> str:
    if "MAKELEVEL" in os.environ:
        return f"make ui{out_flag(out).replace('--out ', 'OUT=')}"
    return f"studyrun ui{out_flag(out)}"


def paragraph(text: str, indent: str = "  ") -> None:
    width = min(100, shutil.get_terminal_size().columns)
    hanging = " " * len(indent)
    print(textwrap.fill(text, width, initial_indent=indent, subsequent_indent=hanging))


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def require_free(port: int) -> None:
    if listening(port):
        raise UsageError(f"port {port} is in use. Choose another with --port (with make, PORT=)")
