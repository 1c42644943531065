"""`studyrun ui`."""

import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, say
from studyrun.errors import UsageError


def ui(
    out: Out = DEFAULT_OUT,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the MLflow UI on this machine, and print a link to each report.

    Example: studyrun ui --port 5001
    """
    from studyrun.reports.tracking import Tracking

    tracking = Tracking.of(out)
    if not tracking.elsewhere and not tracking.database.exists():
        raise UsageError(f"{out} holds no MLflow database. Run a study first, or check --out")
    if not tracking.server and _listening(port):
        raise UsageError(f"port {port} is in use. Choose another with --port (make ui PORT=…)")

    from studyrun.reports.mirror import links

    address = tracking.server or f"http://127.0.0.1:{port}"
    lines = []
    for name, runs, report in links(tracking.client()):
        lines += [
            name,
            *[f"  report  {address}{report}"] * bool(report),
            f"  trials  {address}{runs}",
        ]
    if tracking.server:
        print("\n".join(lines))
        return

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    say("Starting MLflow.")
    with suppress(KeyboardInterrupt), tracking.serving(port) as server:
        while server.poll() is None and not _listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            print("\n".join(lines or [address]), "Ctrl-C stops it.", sep="\n", flush=True)
        if server.wait():
            say(f"MLflow stopped. See {tracking.log}")
            raise typer.Exit(1)


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
