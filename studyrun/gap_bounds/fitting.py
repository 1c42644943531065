"""Running the fits that a store lacks: over Ray, or one after another in this process."""

import contextlib
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from studyrun.errors import UsageError, argument
from studyrun.gap_bounds.cases import BoundsRequest, LearnerCase
from studyrun.gap_bounds.store import FitStore
from studyrun.gap_bounds.worker import FitBatch, GpuWorker, run_batch, run_sent_batch
from studyrun.generalization.supersamples import global_generators_kept
from studyrun.reporting.numbers import counted
from studyrun.runtime.placement import Placement
from studyrun.runtime.sending import Packed
from studyrun.runtime.session import ray_session

# A batch is sized to take this long: Ray's costs vanish in it, and a kill loses little.
_BATCH_SECONDS = 0.5
_RETRIES = 2  # of a batch whose process died
_SECONDS_BETWEEN_LINES = 5.0


@dataclass(eq=False)
class _Backlog:
    """The missing fits of a learner's checkpoints, and the `size` of their next batch."""

    cases: list[LearnerCase]  # one for each checkpoint, in order
    numbers: deque[int]
    size: int = 1

    @property
    def case(self) -> LearnerCase:
        return self.cases[-1]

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
        stack.enter_context(global_generators_kept())
        if "torch" in sys.modules:
            from studyrun.estimators.torch_state import torch_defaults

            stack.enter_context(torch_defaults())
        yield


def fit_missing(
    store: FitStore,
    request: BoundsRequest,
    say: Callable[[str], None],
    ray_running: contextlib.ExitStack,
) -> bool:
    """Run and store the request's fits that the store lacks. A failed fit is a `UsageError`.

    Returns whether Ray ran any. It then stays up until `ray_running` is closed.
    """
    by_training = defaultdict(list)
    for case in {case.key: case for case in request.cases}.values():
        by_training[case.training_key].append(case)
    backlogs = [
        _Backlog(cases, deque(sorted(numbers)))
        for cases in by_training.values()
        if (numbers := {number for c in cases for number in store.missing(c.key, c.budget)})
    ]
    done, total, said = 0, sum(len(backlog.numbers) for backlog in backlogs), time.monotonic()
    if not total:
        return False
    starting = "" if request.in_process else " Starting Ray."
    say(f"{request.name}: {counted(total, 'fit')} to run.{starting}")
    if not request.in_process:
        ray_running.enter_context(ray_session(["studyrun.gap_bounds.page"]))
    batches = _here(backlogs) if request.in_process else _on_ray(backlogs, request)
    with contextlib.closing(batches):
        for backlog, batch in batches:
            for index, case in enumerate(backlog.cases):
                store.add(case.key, {number: fits[index] for number, fits in batch.fits.items()})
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
    return not request.in_process


def _here(backlogs: list[_Backlog]) -> Generator[tuple[_Backlog, FitBatch]]:
    for backlog in backlogs:
        while backlog.numbers:
            yield backlog, run_batch(backlog.case.trained, backlog.case.design, backlog.take(1))


class _Workers:
    """The places where batches run: Ray's own processes on CPUs, and actors on GPUs.

    Attributes:
        idle: For each free place, the function that submits a batch to it.
        starting: The same for each actor that has yet to start, by the future that says it has.
        count: How many there are, busy ones included.
    """

    def __init__(self, gpus: float) -> None:
        import ray

        self.idle: list[Any] = []
        self.starting: dict[Any, Any] = {}
        self.count, self._gpus = 0, gpus
        self._actors: dict[Any, Any] = {}
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(run_sent_batch)
        restarts = {"max_restarts": -1, "max_task_retries": _RETRIES}
        self._actor: Any = ray.remote(GpuWorker).options(num_cpus=1, num_gpus=gpus, **restarts)

    def add(self) -> None:
        self.count += 1
        if self._gpus:
            actor = self._actor.remote()
            submit = actor.run.remote
            self._actors[submit] = actor
            self.starting[actor.__ray_ready__.remote()] = submit
        else:
            self.idle.append(self._task.remote)

    def end(self, keeping: Collection[Any] = ()) -> None:
        """End the actors, but for those whose functions are in `keeping`."""
        import ray

        self.idle, self.starting = [], {}
        for submit in self._actors.keys() - keeping:
            ray.kill(self._actors.pop(submit))


def _on_ray(
    backlogs: list[_Backlog], request: BoundsRequest
) -> Generator[tuple[_Backlog, FitBatch]]:
    import ray

    setting = argument("gpus") if request.gpus else "the cluster"
    placement = Placement(1, request.gpus, request.wait, "fit", setting)
    workers, sent = _Workers(request.gpus), {}
    for backlog in backlogs:
        case = backlog.case
        sent[backlog] = ray.put(Packed.of(case.trained, case.fingerprint, case.name))
    running: dict[Any, tuple[_Backlog, list[int], Any]] = {}
    try:
        while (left := [backlog for backlog in backlogs if backlog.numbers]) or running:
            slots = placement.slots_or_refuse()
            if not left:  # an actor that lost its node needs another's place to start again
                workers.end(keeping=[submit for *_, submit in running.values()])
            elif workers.idle:
                submit, backlog = workers.idle.pop(), left[0]
                numbers = backlog.take(max(1, slots))
                future = submit(sent[backlog], backlog.case.design, numbers)
                running[future] = backlog, numbers, submit
                continue
            elif workers.count <= slots:
                # One more than fits keeps workers busy, and asks an autoscaler for a node.
                workers.add()
                continue
            for future in ray.wait([*running, *workers.starting], timeout=1)[0]:
                if future in workers.starting:
                    workers.idle.append(workers.starting.pop(future))
                    continue
                backlog, numbers, submit = running.pop(future)
                workers.idle.append(submit)
                yield backlog, _outcome(future, backlog.case, numbers)
    finally:
        for future in running:
            ray.cancel(future)
        workers.end()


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
