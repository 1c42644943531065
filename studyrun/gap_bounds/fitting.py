"""Running the fits that a store lacks: over Ray, or one after another in this process."""

import contextlib
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from studyrun.errors import UsageError, argument
from studyrun.gap_bounds.cases import BoundsRequest, LearnerCase
from studyrun.gap_bounds.store import FitStore
from studyrun.gap_bounds.worker import FitBatch, run_batch, run_sent_batch
from studyrun.reporting.numbers import counted
from studyrun.runtime.sending import Packed
from studyrun.runtime.session import ray_session

# A batch is sized to take this long: Ray's costs vanish in it, and a kill loses little.
_BATCH_SECONDS = 0.5
_RETRIES = 2  # of a batch whose process died
_SECONDS_BETWEEN_LINES = 5.0


@dataclass(eq=False)
class _Backlog:
    """The numbers of a case's missing fits, and the `size` of its next batch."""

    case: LearnerCase
    numbers: deque[int]
    size: int = 1

    def take(self, workers: int) -> list[int]:
        size = min(self.size, -(-len(self.numbers) // workers))
        return [self.numbers.popleft() for _ in range(size)]

    def resize(self, batch: FitBatch) -> None:
        """The size grows by steps, since the first few fits may be quicker than the rest."""
        fitting = _BATCH_SECONDS * len(batch.fits) / max(batch.seconds, 1e-6)
        self.size = max(1, min(4 * self.size, int(fitting)))


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Run a block with torch's default modes, and restore the global random states after it.

    So a learner still trains under the caller's `torch.no_grad`. This never imports torch.
    """
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            from studyrun.estimators.torch_state import torch_defaults

            stack.enter_context(torch_defaults())
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield


def fit_missing(store: FitStore, request: BoundsRequest, say: Callable[[str], None]) -> None:
    """Run and store the request's fits that the store lacks. A failed fit is a `UsageError`."""
    backlogs = [
        _Backlog(case, deque(numbers))
        for case in {case.key: case for case in request.cases}.values()
        if (numbers := store.missing(case.key, case.budget))
    ]
    done, total, said = 0, sum(len(backlog.numbers) for backlog in backlogs), time.monotonic()
    if not total:
        return
    starting = "" if request.in_process else " Starting Ray."
    say(f"{request.name}: {counted(total, 'fit')} to run.{starting}")
    batches = _here(backlogs) if request.in_process else _on_ray(backlogs, request.gpus)
    with contextlib.closing(batches):
        for backlog, batch in batches:
            case = backlog.case
            store.add(case.key, batch.fits)
            if batch.failure:
                kept = case.budget - len(store.missing(case.key, case.budget))
                raise UsageError(
                    f"{case}: {batch.failure}\n{counted(kept, 'finished fit')} kept. They are used "
                    "again unless the learner's code changes."
                )
            backlog.resize(batch)
            done += len(batch.fits)
            if time.monotonic() - said > _SECONDS_BETWEEN_LINES:
                said = time.monotonic()
                say(f"{done:,} of {total:,} fits done")


def _here(backlogs: list[_Backlog]) -> Generator[tuple[_Backlog, FitBatch]]:
    for backlog in backlogs:
        while backlog.numbers:
            yield backlog, run_batch(backlog.case.learner, backlog.case.design, backlog.take(1))


def _on_ray(backlogs: list[_Backlog], gpus: float) -> Generator[tuple[_Backlog, FitBatch]]:
    with ray_session():
        import ray

        from studyrun.runtime.placement import Placement

        placement = Placement(cpus=1, gpus=gpus, wait=True)
        if gpus and not placement.slots():
            raise UsageError(f"no node has a GPU. Leave out {argument('gpus')}")
        # Without `max_calls`, Ray would start a new process for each task that has a GPU.
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)
        task, sent = remote(run_sent_batch), {}
        for backlog in backlogs:
            case = backlog.case
            sent[backlog] = ray.put(Packed.of(case.learner, case.fingerprint, case.name))
        running: dict[Any, tuple[_Backlog, list[int]]] = {}
        try:
            while (left := [backlog for backlog in backlogs if backlog.numbers]) or running:
                # One more than fits keeps workers busy, and asks an autoscaler for another node.
                if left and len(running) <= (workers := placement.slots()):
                    backlog, numbers = left[0], left[0].take(max(1, workers))
                    future = task.remote(sent[backlog], backlog.case.design, numbers)
                    running[future] = backlog, numbers
                    continue
                for future in ray.wait(list(running), timeout=1)[0]:
                    backlog, numbers = running.pop(future)
                    yield backlog, _outcome(future, backlog.case, numbers)
        finally:
            for future in running:
                ray.cancel(future)


def _outcome(future: Any, case: LearnerCase, numbers: list[int]) -> FitBatch:
    import ray

    try:
        batch: FitBatch = ray.get(future)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError:
        others = f", or one of the {len(numbers) - 1:,} after it" if len(numbers) > 1 else ""
        return FitBatch(
            failure=f"{case.design.fit_name(numbers[0])}{others}: its process died "
            f"{1 + _RETRIES} times. It crashed, or was killed for its memory"
        )
    return batch
