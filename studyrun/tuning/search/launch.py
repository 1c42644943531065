"""One launch of a study: start or join Ray, and run what the record lacks."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from studyrun import __version__
from studyrun.runtime.session import ray_session
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Trial


def launch(
    scheduler: Scheduler, listener: Callable[[Trial, int], None], wait: bool = False
) -> None:
    """Start or join Ray, and run the study's remaining trials.

    Args:
        scheduler: Chooses each trial, and holds the study and its record.
        listener: Called with each finished trial, and how many trials can run at once.
        wait: If no node can run a trial, wait for an autoscaler instead of raising an error.
    """
    launched = time.time()
    study, record = scheduler.study, scheduler.record
    libraries = {name: version(name) for name in ("ray", "optuna", "mlflow", "numpy")}
    software = {"studyrun": __version__, "python": platform.python_version(), **libraries}
    if software not in (known := record.header.get("software", [])):
        record.note("software", [*known, software])
    started_in = Path.cwd()
    with ray_session(["studyrun.tuning.search.dispatcher"]) as uploaded:
        from studyrun.tuning.search.dispatcher import run_trials

        [folder] = study.code.folders
        if uploaded and folder.is_relative_to(started_in):
            folder = folder.relative_to(started_in)
        run_trials(scheduler, str(folder), listener, launched, wait)
