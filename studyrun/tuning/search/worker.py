"""Running one job, wherever it was placed. It writes nothing and returns plain data."""

import os
import socket
import time
import traceback
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch

from studyrun.errors import UsageError
from studyrun.estimators.devices import choose_device, cpu_name, gpu_bytes, is_out_of_memory
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure_cells
from studyrun.registry import UserCode
from studyrun.tasks.cell import Cell
from studyrun.tuning.search.demand import stacked_seconds
from studyrun.tuning.search.racing import has_lost, rounds, widest_first_round
from studyrun.tuning.trial import Job, Outcome


class TooCostlyError(Exception):
    """A proposal has used up its `proposal_seconds`."""


class ShareTooSmallError(Exception):
    """A trial ran out of memory on a GPU that it shared, which says nothing of its recipe."""


def open_gpu() -> int:
    """Start CUDA on this process's GPU, and return its memory in bytes. Or raise `NoGpuError`."""
    device = choose_device("cuda")
    torch.zeros(1, device=device)  # the first tensor creates the context
    return gpu_bytes(device)


def measure_job(
    job: Job, code: UserCode, device: str | None = None, gpu_share: float = 1.0
) -> list[Measurement]:
    """Run a job's recipe on its cells, and return one measurement for each cell.

    A proposal that races the best recipe so far runs in rounds, and stops early once it has lost.
    """
    recipe = Recipe.from_table(job.recipe, code)
    cells = [Cell.from_table(cell, code, tried=True) for cell in job.cells]
    found: list[Measurement] = []
    for numbers in _rounds(job, cells, recipe, device):
        more = measure_cells(
            cells, recipe, numbers, job.seed, job.seed_stage, device=device, gpu_share=gpu_share
        )
        found = list(map(Measurement.extended, found, more, strict=True)) if found else more
        if job.rival and has_lost(found, job.rival):
            break
    return found


def _rounds(job: Job, cells: Sequence[Cell], recipe: Recipe, device: str | None) -> Iterable[range]:
    if not job.rival:
        return [range(job.replicates)]
    if recipe.estimator.uses_gpu and choose_device(device).type == "cuda":
        seconds = partial(stacked_seconds, cells, recipe, on_gpu=True)
        return rounds(job.replicates, widest_first_round(job.replicates, seconds))
    return rounds(job.replicates)


def run_job(job: Job, code: UserCode, threads: int, gpu_share: float) -> Outcome:
    """Run a job on `threads` CPU threads and a share of a GPU, and return its outcome.

    An exception becomes a failed outcome, so that it is not run again. Only GPU faults and
    `UsageError` are raised, since another process or node may not have them.

    Raises:
        NoGpuError: If it has a share of a GPU, and CUDA is unusable.
        ShareTooSmallError: If it ran out of memory with less than a whole GPU.
    """
    torch.set_num_threads(threads)
    device = choose_device("cuda" if gpu_share else "cpu")
    start = time.perf_counter()
    try:
        found: dict[str, Any] = {"measurements": measure_job(job, code, device.type, gpu_share)}
    except TooCostlyError:
        found = {"too_costly": True}
    except Exception as error:
        out_of_memory = is_out_of_memory(error)
        if out_of_memory and 0 < gpu_share < 1:
            raise ShareTooSmallError from error
        # Another process may do after a spoilt GPU context, or on a node that lacks a module.
        # A task that is at fault stops the whole study.
        if isinstance(error, torch.AcceleratorError | UsageError) and not out_of_memory:
            raise
        found = {"failure": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    return Outcome(**found, seconds=time.perf_counter() - start, place=_place(device, gpu_share))


def _place(device: torch.device, gpu_share: float) -> dict[str, Any]:
    return {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "device": device.type,
        "processor": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu_name(),
        "visible_gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        "gpu_share": gpu_share,
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
