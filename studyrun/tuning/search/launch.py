"""One launch of a study: start or join Ray, and run what the record lacks."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from studyrun import __version__
from studyrun.runtime.session import ray_session
from studyrun.tuning.plan.study import Study
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Trial

# Trials share a GPU if this much memory each would do: small fits cannot fill a card alone.
_SMALL_TRIAL_BYTES = 2**31
_TRIALS_A_GPU = 4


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
        from studyrun.runtime.placement import Placement
        from studyrun.tuning.search.dispatcher import run_trials

        sharing = _TRIALS_A_GPU if largest_trial_bytes(study) <= _SMALL_TRIAL_BYTES else 1
        resources = study.resources
        placement = Placement.choose(resources.cpus, resources.gpus, sharing, scheduler.left, wait)
        [folder] = study.code.folders
        if uploaded and folder.is_relative_to(started_in):
            folder = folder.relative_to(started_in)
        run_trials(scheduler, placement, str(folder), listener, launched)


def largest_trial_bytes(study: Study) -> int:
    """Estimate the memory of the study's largest trial, if a cell's replicates train together."""
    searches = (
        recipe.estimator.memory(regime.seen[0], recipe, study.budget.confirmation_replicates)
        for regime in study.regimes
        for recipe in regime.space.corners(regime.seen[0].samples)
    )
    grids = (
        recipe.estimator.memory(max(grid.cells, key=lambda c: c.samples), recipe, grid.replicates)
        for grid in study.grids
        for recipe in grid.recipes.values()
    )
    return max([*searches, *grids])
