"""One launch of a study: start or join Ray, and run what the record lacks."""

import contextlib
import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from studyrun import __version__
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.training.devices import bytes_a_fit
from studyrun.estimators.training.layout import lay_out
from studyrun.runtime.connection import cluster_address, connected
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan.study import Study
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Trial

# Trials share a GPU if this much memory each would do: small fits cannot fill a card alone.
_SMALL_TRIAL_BYTES = 2**31
_TRIALS_A_GPU = 4


def launch(
    scheduler: Scheduler, listener: Callable[[Trial, int], None], wait: bool = False
) -> None:
    """With `wait`, a request that no node can meet is left for an autoscaler, not refused."""
    launched = time.time()
    study, record = scheduler.study, scheduler.record
    libraries = {name: version(name) for name in ("ray", "optuna", "mlflow", "numpy")}
    software = {"studyrun": __version__, "python": platform.python_version(), **libraries}
    if software not in (known := record.header.get("software", [])):
        record.note("software", [*known, software])
    started_in, address = Path.cwd(), cluster_address()
    # Once connected, another node on this machine may delete a job's folder to unpack it anew.
    # So import first, and leave that folder.
    from studyrun.runtime.placement import Placement
    from studyrun.tuning.search.dispatcher import run_scheduler

    with contextlib.chdir(record.folder), connected(address) as uploaded:
        sharing = _TRIALS_A_GPU if largest_trial_bytes(study) <= _SMALL_TRIAL_BYTES else 1
        resources = study.resources
        placement = Placement.choose(resources.cpus, resources.gpus, sharing, scheduler.left, wait)
        folder = study.path.parent
        if uploaded and folder.is_relative_to(started_in):
            folder = folder.relative_to(started_in)
        run_scheduler(scheduler, placement, str(folder), listener, launched)


def largest_trial_bytes(study: Study) -> int:
    """With all the replicates of a cell in one stack."""

    def needed(cell: Cell, recipe: Recipe, replicates: int) -> int:
        layout = lay_out(cell, recipe)
        return replicates * layout.fits * bytes_a_fit(cell, recipe, layout)

    searches = (
        needed(regime.seen[0], recipe, study.budget.confirmation_replicates)
        for regime in study.regimes
        for recipe in regime.space.corners(regime.seen[0].samples)
    )
    grids = (
        needed(max(grid.cells, key=lambda cell: cell.samples), recipe, grid.replicates)
        for grid in study.grids
        for recipe in grid.recipes.values()
    )
    return max([*searches, *grids])
