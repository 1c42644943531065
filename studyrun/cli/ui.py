"""`studyrun ui`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Out, Port, listening, require_free
from studyrun.errors import UsageError
from studyrun.gap_bounds.folder import FITS, RESULTS
from studyrun.reporting.console import say
from studyrun.tuning.folder import DATABASE

if TYPE_CHECKING:
    from studyrun.reporting.tracking import Tracking


def ui(out: Out = DEFAULT_OUT, port: Port = 5000) -> None:
    """Serve the MLflow UI on this machine, and print a link to each report.

    Example: studyrun ui --port 5001
    """
    from studyrun.reporting.tracking import Tracking
    from studyrun.reporting.tracking_uri import is_service

    tracking = Tracking.of(out)
    if is_service(tracking.uri) and not tracking.server:
        raise UsageError(
            "MLFLOW_TRACKING_URI names a hosted MLflow. Open that service's own pages, or unset "
            f"it to serve the studies in {out}"
        )
    if not (tracking.elsewhere or tracking.database.exists() or any(out.glob(f"*/{DATABASE}"))):
        raise UsageError(
            f"{out} holds no MLflow database. Run a study, load the published ones with "
            "`studyrun load` (`make findings`), or check --out"
        )
    if not tracking.server:
        require_free(port)

    from studyrun.reporting.experiment import links

    if not tracking.elsewhere:
        _restore(tracking)
    address = tracking.server or f"http://127.0.0.1:{port}"
    lines = []
    # The index, which has no trials, comes first.
    for name, trials, report in sorted(links(tracking), key=lambda found: bool(found.trials)):
        lines.append(name)
        if report:
            lines.append(f"  report  {address}{report}")
        if trials:
            lines.append(f"  trials  {address}{trials}")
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


def _restore(tracking: Tracking) -> None:
    """Add what MLflow's database lacks: the index, and any study that was lost with it."""
    from studyrun.reporting.experiment import mirrored_records
    from studyrun.tuning.advice.published import shipped_findings
    from studyrun.tuning.report.live_mirror import restore
    from studyrun.tuning.report.loading import mirror_index

    mirror_index(tracking, shipped_findings())
    mirrored = mirrored_records(tracking)
    restore(tracking, mirrored, say)
    for results in sorted(tracking.out.glob(f"*/{RESULTS}")):
        if results.parent.name not in mirrored and results.with_name(FITS).exists():
            say(f"{results.parent.name} is not in MLflow. Its `studyrun bounds` command adds it.")
