"""`studyrun cluster`."""

import shlex
import signal
from contextlib import suppress
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, Port, require_free
from studyrun.outputs import prepare_folder
from studyrun.reporting.console import say


def cluster(
    out: Out = DEFAULT_OUT,
    port: Port = 8265,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Nodes, of one CPU each.")] = 2,
) -> None:
    """Start a Ray head and workers on this machine, to try job submission on.

    Example: studyrun cluster --workers 2
    """
    from studyrun.runtime.local_cluster import TOKEN_FILE, local_cluster

    require_free(port)
    folder = out / "local-cluster"
    prepare_folder(folder, [], "--out")
    say("Starting Ray.")
    with suppress(KeyboardInterrupt), local_cluster(folder, port, workers) as started:
        token = shlex.quote(str(folder.absolute() / TOKEN_FILE))
        print(
            f"A head and {workers} workers are up, until Ctrl-C. In another terminal:",
            f"  export RAY_ADDRESS={started.url} RAY_AUTH_TOKEN_PATH={token}",
            "  make submit STUDY=quick        # or: studyrun submit quick",
            sep="\n",
            flush=True,
        )
        signal.pause()
