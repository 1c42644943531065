"""Running one job, wherever it was placed. It writes nothing and returns plain data."""

import os
import socket
import time
import traceback
from typing import Any

import torch

from studyrun.errors import UsageError
from studyrun.estimators.devices import choose_device, cpu_name
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure_cells
from studyrun.registry import UserCode
from studyrun.tasks.cell import Cell
from studyrun.tuning.search.racing import has_lost, rounds
from studyrun.tuning.trial import Job, Outcome


class TooCostlyError(Exception):
    """A proposal has used up its `proposal_seconds`."""


def measure_job(
    job: Job, code: UserCode, device: str | None = None, gpu_share: float = 1.0
) -> list[Measurement]:
    """Run a job's recipe on its cells, and return one measurement for each cell.

    A proposal that races the best recipe so far runs in rounds, and stops early once it has lost.
    """
    recipe = Recipe.from_table(job.recipe, code)
    cells = [Cell.from_table(cell, code, tried=True) for cell in job.cells]
    found: list[Measurement] = []
    for numbers in rounds(job.replicates) if job.rival else [range(job.replicates)]:
        more = measure_cells(
            cells, recipe, numbers, job.seed, job.seed_stage, device=device, gpu_share=gpu_share
        )
        found = list(map(Measurement.extended, found, more, strict=True)) if found else more
        if job.rival and has_lost(found, job.rival):
            break
    return found


def run_job(job: Job, code: UserCode, threads: int, gpu_share: float) -> Outcome:
    """Run a job on `threads` CPU threads and a share of a GPU, and return its outcome.

    An exception becomes a failed outcome, so that Ray does not retry it. Only GPU faults and
    `UsageError` are raised, since another process or node may not have them.
    """
    torch.set_num_threads(threads)
    uses_gpu = Recipe.from_table(job.recipe, code).estimator.uses_gpu
    device = None if gpu_share and uses_gpu else "cpu"
    start = time.perf_counter()
    try:
        found: dict[str, Any] = {"measurements": measure_job(job, code, device, gpu_share)}
    except torch.AcceleratorError, UsageError:
        # Another process may do after a spoilt GPU context, or on a node that lacks a module.
        # A task that is at fault stops the whole study.
        raise
    except TooCostlyError:
        found = {"too_costly": True}
    except Exception as error:
        found = {"failure": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    return Outcome(**found, seconds=time.perf_counter() - start, place=_place(device))


def _place(device_name: str | None) -> dict[str, Any]:
    device = choose_device(device_name)
    return {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "device": device.type,
        "processor": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "visible_gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
