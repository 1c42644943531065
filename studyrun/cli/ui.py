"""`studyrun ui`."""

import time
from contextlib import suppress

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, Port, listening, require_free, say
from studyrun.errors import UsageError


def ui(out: Out = DEFAULT_OUT, port: Port = 5000) -> None:
    """Serve the MLflow UI on this machine, and print a link to each report.

    Example: studyrun ui --port 5001
    """
    from studyrun.reports.tracking import Tracking

    tracking = Tracking.of(out)
    if not tracking.elsewhere and not tracking.database.exists():
        raise UsageError(
            f"{out} holds no MLflow database. Run a study, load the published ones with "
            "`studyrun load` (`make findings`), or check --out"
        )
    if not tracking.server:
        require_free(port)

    from studyrun.reports.experiment import links

    address = tracking.server or f"http://127.0.0.1:{port}"
    lines = []
    for name, runs, report in links(tracking):
        lines += [
            name,
            *[f"  report  {address}{report}"] * bool(report),
            f"  trials  {address}{runs}",
        ]
    if tracking.server:
        print("\n".join(lines))
        return

    say("Starting MLflow.")
    with suppress(KeyboardInterrupt), tracking.serving(port) as server:
        while server.poll() is None and not listening(port):
            time.sleep(0.1)
        if server.poll() is None:
            print("\n".join(lines or [address]), "Ctrl-C stops it.", sep="\n", flush=True)
        if server.wait():
            say(f"MLflow stopped. See {tracking.log}")
            raise typer.Exit(1)
