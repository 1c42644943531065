"""Running jobs, wherever they were placed. It writes nothing and returns plain data."""

import os
import socket
import time
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import torch

from studyrun.errors import UsageError
from studyrun.estimators.devices import choose_device, cpu_name, gpu_bytes, is_out_of_memory
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import Request, measure_together
from studyrun.registry import UserCode
from studyrun.tasks.cell import Cell
from studyrun.tuning.racing import has_lost, rounds, widest_first_round
from studyrun.tuning.search.demand import stacked_seconds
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


def measure_jobs(
    jobs: Sequence[Job], code: UserCode, device: str | None = None, gpu_share: float = 1.0
) -> list[list[Measurement]]:
    """Run each job's recipe on its cells, in shared stacks where their shapes allow.

    A proposal that races the best recipe so far runs in rounds, and stops early once it has lost.

    Returns:
        For each job, one measurement for each of its cells.
    """
    rounds_left = {index: _rounds(job, code, device) for index, job in enumerate(jobs)}
    found: list[list[Measurement]] = [[] for _ in jobs]
    while running := {index: left.pop(0) for index, left in rounds_left.items() if left}:
        requests = list(chain(*running.values()))
        measured = iter(measure_together(requests, device=device, gpu_share=gpu_share))
        for index, of_job in running.items():
            more = list(islice(measured, len(of_job)))
            if found[index]:
                more = list(map(Measurement.extended, found[index], more, strict=True))
            found[index] = more
            if (rival := jobs[index].rival) and has_lost(found[index], rival):
                del rounds_left[index]
    return found


def _rounds(job: Job, code: UserCode, device: str | None) -> list[list[Request]]:
    """For each of the job's rounds, a request for each of its cells."""
    recipe = Recipe.from_table(job.recipe, code)
    cells = [Cell.from_table(cell, code, tried=True) for cell in job.cells]
    if not job.rival:
        schedule: Iterable[range] = [range(job.first, job.first + job.replicates)]
    elif recipe.estimator.uses_gpu and choose_device(device).type == "cuda":
        seconds = partial(stacked_seconds, cells, recipe, on_gpu=True)
        schedule = rounds(job.replicates, widest_first_round(job.replicates, seconds))
    else:
        schedule = rounds(job.replicates)
    return [
        [Request(cell, recipe, numbers, job.seed, job.seed_stage) for cell in cells]
        for numbers in schedule
    ]


def run_jobs(jobs: Sequence[Job], code: UserCode, threads: int, gpu_share: float) -> list[Outcome]:
    """Run jobs together on `threads` CPU threads and a share of a GPU, and return their outcomes.

    An exception fails them all, so that one job alone is not run again. Only GPU faults and
    `UsageError` are raised, since another process or node may not have them.

    Raises:
        NoGpuError: If it has a share of a GPU, and CUDA is unusable.
        ShareTooSmallError: If it ran out of memory with less than a whole GPU.
    """
    torch.set_num_threads(threads)
    device = choose_device("cuda" if gpu_share else "cpu")
    start = time.perf_counter()
    try:
        outcomes = list(map(Outcome, measure_jobs(jobs, code, device.type, gpu_share)))
    except TooCostlyError:
        outcomes = [Outcome(too_costly=True)] * len(jobs)
    except Exception as error:
        out_of_memory = is_out_of_memory(error)
        if out_of_memory and 0 < gpu_share < 1:
            raise ShareTooSmallError from error
        # Another process may do after a spoilt GPU context, or on a node that lacks a module.
        # A task that is at fault stops the whole study.
        if isinstance(error, torch.AcceleratorError | UsageError) and not out_of_memory:
            raise
        failure = f"{type(error).__name__}: {error}"
        outcomes = [Outcome(failure=failure, traceback=traceback.format_exc())] * len(jobs)
    seconds, place = (time.perf_counter() - start) / len(jobs), _place(device, gpu_share)
    return [replace(o, seconds=seconds, place=place | {"stacked": len(jobs)}) for o in outcomes]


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
