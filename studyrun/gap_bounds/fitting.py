"""Running the fits that a store lacks: over Ray, or one after another in this process."""

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

from studyrun.errors import UsageError
from studyrun.gap_bounds.cases import Case
from studyrun.gap_bounds.store import Store
from studyrun.gap_bounds.worker import Batch, run_batch, run_sent_batch
from studyrun.reporting.numbers import counted
from studyrun.runtime.sending import Packed
from studyrun.runtime.session import ray_session

# A batch is sized to take this long: Ray's costs vanish in it, and a kill loses little.
_BATCH_SECONDS = 0.5
_RETRIES = 2

Report = Callable[[int, int], None]  # how many fits are done, and of how many


@dataclass
class Backlog:
    case: Case
    numbers: deque[int]
    size: int = 1

    def take(self, workers: int) -> list[int]:
        size = min(self.size, -(-len(self.numbers) // workers))
        return [self.numbers.popleft() for _ in range(size)]

    def resize(self, batch: Batch) -> None:
        """It grows by steps, since the first few fits may be quicker than the rest."""
        fitting = _BATCH_SECONDS * len(batch.fits) / max(batch.seconds, 1e-6)
        self.size = max(1, min(4 * self.size, int(fitting)))


def fill(
    store: Store, cases: Sequence[Case], in_process: bool, gpus: float, report: Report
) -> None:
    backlogs = [
        Backlog(case, deque(numbers))
        for case in {case.key: case for case in cases}.values()
        if (numbers := store.missing(case.key, case.budget))
    ]
    done, total = 0, sum(len(backlog.numbers) for backlog in backlogs)
    if not total:
        return
    report(done, total)
    with contextlib.closing(_here(backlogs) if in_process else _on_ray(backlogs, gpus)) as batches:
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
            report(done, total)


def _here(backlogs: list[Backlog]) -> Generator[tuple[Backlog, Batch]]:
    for backlog in backlogs:
        while backlog.numbers:
            yield backlog, run_batch(backlog.case.learner, backlog.case.design, backlog.take(1))


def _on_ray(backlogs: list[Backlog], gpus: float) -> Generator[tuple[Backlog, Batch]]:
    with ray_session():
        import ray

        from studyrun.runtime.placement import Placement

        placement = Placement(cpus=1, gpus=gpus, wait=True)
        if gpus and not placement.slots():
            raise UsageError("no node has a GPU. Leave out --gpus")
        # Without `max_calls`, Ray would start a new process for each task that has a GPU.
        task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(
            run_sent_batch
        )
        sent = {
            id(backlog): ray.put(
                Packed.of(backlog.case.learner, backlog.case.fingerprint, backlog.case.name)
            )
            for backlog in backlogs
        }
        running: dict[Any, tuple[Backlog, list[int]]] = {}
        try:
            while (left := [backlog for backlog in backlogs if backlog.numbers]) or running:
                # One more than fits keeps workers busy, and asks an autoscaler for another node.
                if left and len(running) <= (workers := placement.slots()):
                    backlog, numbers = left[0], left[0].take(max(1, workers))
                    future = task.remote(sent[id(backlog)], backlog.case.design, numbers)
                    running[future] = backlog, numbers
                    continue
                for future in ray.wait(list(running), timeout=1)[0]:
                    backlog, numbers = running.pop(future)
                    yield backlog, _outcome(future, backlog.case, numbers)
        finally:
            for future in running:
                ray.cancel(future)


def _outcome(future: Any, case: Case, numbers: list[int]) -> Batch:
    import ray

    try:
        batch: Batch = ray.get(future)
    except ray.exceptions.RayTaskError:
        raise
    except ray.exceptions.RayError:
        others = f", or one of the {len(numbers) - 1:,} after it" * (len(numbers) > 1)
        return Batch(
            failure=f"{case.design.fit_name(numbers[0])}{others}: its process died "
            f"{1 + _RETRIES} times. It crashed, or was killed for its memory"
        )
    return batch
