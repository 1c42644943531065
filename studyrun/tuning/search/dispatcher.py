"""Feeding a scheduler's trials to Ray Tune, and their outcomes to the record."""

import json
import os
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.exceptions import RayTaskError
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.search import Searcher

from studyrun.errors import UsageError
from studyrun.estimators.devices import NoGpuError
from studyrun.runtime.fingerprint import Fingerprint
from studyrun.runtime.placement import Placement
from studyrun.runtime.reaper import reaped
from studyrun.runtime.sending import Packed
from studyrun.tasks.draws import BadTaskError
from studyrun.tuning.search.actor_cache import actors_kept
from studyrun.tuning.search.demand import Demands
from studyrun.tuning.search.pool import Pool
from studyrun.tuning.search.proposals import Proposer
from studyrun.tuning.search.room import Worker
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.search.trainable import TrialActor
from studyrun.tuning.trial import Outcome, Trial, seconds_spent

# How often a trial is run again after its process or its node died.
RETRIES = 3
# Tune's own bookkeeping grows with its trials, so a long study is a row of Tuners.
_TRIALS_A_SLOT = 500

_ENVIRONMENT = {
    # The record is the only log and the only checkpoint, and this package handles Ctrl-C.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner at any verbosity
    # `Dispatcher` limits the trials in flight, following the cluster as it grows and shrinks.
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",
}

Listener = Callable[[Trial, int], None]  # a finished trial, and how many can run at once


class _Stopper(tune.Stopper):
    """Ends a run of Tune, without waiting for workers that have yet to find a node."""

    done = False

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.done


class Dispatcher(Searcher):
    """Ray Tune's searcher, which hands out the scheduler's trials as workers become free.

    A worker's first Tune trial has no job. It only starts the process, and reports where it is.
    One Tune trial may carry the jobs of several trials that share their fits, or a GPU's stack.

    Attributes:
        pool: Chooses the worker for each trial.
        fault: What stops the study. Its trial is left unfinished, to run again once it is mended.
        stopper: Tells Tune when its run has nothing more to do.
    """

    def __init__(self, scheduler: Scheduler, wait: bool, listener: Listener, launched: float):
        super().__init__()
        self._scheduler, self._listener, self._launched = scheduler, listener, launched
        study = scheduler.study
        share = None if isinstance(study.resources.gpus, str) else study.resources.gpus
        self._placement = Placement(study.resources.cpus, share or 0, wait, "trial", "[resources]")
        self._placement.slots_or_refuse()
        self.pool = Pool(share, scheduler.left)
        self._propose, self._demands = Proposer(study, scheduler.record), Demands(study)
        self._spent_before = seconds_spent(scheduler.record.trials)
        self._planned: deque[Worker] = deque()
        self._put_back: Counter[int] = Counter()
        self._failed_starts = self._suggested = 0
        self.fault: UsageError | None = None
        self.stopper = _Stopper()

    def begin_run(self) -> None:
        """Prepare for a new run of Tune, which has none of the last one's actors."""
        self.pool.workers.clear()
        self._suggested, self.stopper.done = 0, False

    def suggest(self, trial_id: str) -> Any:
        """The next trial's configuration, or None if Tune should ask again later."""
        if self.fault:
            raise self.fault  # here, since Tune would wrap what a callback raises
        if not self._planned:
            self._plan()
        if not self._planned:
            return Searcher.FINISHED if self.stopper.done else None
        worker = self._planned.popleft()
        self._suggested += 1
        jobs = json.dumps([asdict(trial.job) for trial in self._trials(worker)])
        return {"jobs": jobs, "worker": worker.name, "node": worker.node, "gpu_share": worker.share}

    def _plan(self) -> None:
        self._placement.slots_or_refuse()
        pool, nodes = self.pool, self._placement.nodes()
        slots = sum(node.slots for node in nodes.values())
        if self._suggested < _TRIALS_A_SLOT * max(1, slots):
            # One more than fits, which is ready for the next worker that falls idle.
            self._take_trials(slots + 1)
        self._planned.extend(pool.plan(nodes, time.monotonic()))
        self.stopper.done = not (pool.waiting or pool.running)

    def _take_trials(self, most: int) -> None:
        scheduler = self._scheduler
        while self.pool.load < most or scheduler.has_recorded_trials:
            spent = self._spent_before + time.time() - self._launched
            scheduler.keep_time(spent, self._parallelism())
            if not (trial := scheduler.start(self._propose)):
                return
            if known := scheduler.known_outcome(trial):
                self._record(trial, known)
            else:
                self.pool.waiting[trial.id] = self._demands.of(trial.job)

    def _parallelism(self) -> int:
        return self.pool.parallelism(self._placement.nodes())

    def _trials(self, worker: Worker) -> list[Trial]:
        return [self._scheduler.running[trial] for trial in worker.trials]

    def _run_apart(self, trials: list[Trial]) -> None:
        """Queue the trials of a stack that failed, each alone, since one may be to blame."""
        for trial in trials:
            demand = self._demands.of(trial.job)
            self.pool.waiting[trial.id] = replace(demand, stack=None, fits=None)

    def _record(self, trial: Trial, outcome: Outcome) -> None:
        stamped = replace(outcome, launched=self._launched, recorded=time.time())
        self._scheduler.record.finish(trial, stamped)
        self._scheduler.finished(trial)
        self._listener(trial, self._parallelism())

    def reported(self, worker: Worker, result: dict[str, Any]) -> None:
        """Act on what `TrialActor.step` returned in a worker."""
        if "bad_task" in result:
            self.fault = BadTaskError(result["bad_task"])
        elif "no_gpu" in result:
            self.fault = NoGpuError(
                f"{result['no_gpu']}. Mend that, or set gpus = 0 under [resources] to use only CPUs"
            )
        elif "out_of_memory" in result and worker.stacked:
            self.failed(worker, None)
        elif "out_of_memory" in result:
            [trial] = worker.trials
            demand = replace(self.pool.running[trial], whole_gpu=True, stack=None, fits=None)
            self.pool.lost(worker)
            self.pool.waiting[trial] = demand
        elif "outcomes" in result:
            self._finished(worker, list(map(Outcome.from_table, json.loads(result["outcomes"]))))
        else:
            self._failed_starts = 0
            # Its node may have joined a moment ago.
            self._placement.nodes(fresh=worker.node != result["node"])
            where = result["node"], result["gpu"], result["gpu_bytes"]
            self.pool.started(worker, *where, time.monotonic())

    def _finished(self, worker: Worker, outcomes: list[Outcome]) -> None:
        trials, first = self._trials(worker), outcomes[0]
        self.pool.finished(worker, first.seconds if first.measurements else None, time.monotonic())
        if first.failure and len(trials) > 1:
            self._run_apart(trials)
            return
        for trial, outcome in zip(trials, outcomes, strict=True):
            self._record(trial, outcome)

    def failed(self, worker: Worker, error: Exception | None) -> None:
        """Replace a worker that died or raised. Its trial runs again, if it has a retry left."""
        self.pool.lost(worker)
        if worker.trial is None:
            # One that went down with its node says nothing of the others.
            if worker.node in (None, *self._placement.nodes(fresh=True)):
                self._failed_starts += 1
            if self._failed_starts > RETRIES * self._parallelism():
                self.fault = UsageError(f"workers keep failing to start. The last said: {error}")
            return
        if worker.stacked:
            self._run_apart(self._trials(worker))
            return
        [trial] = self._trials(worker)
        if self._put_back[trial.id] < RETRIES:
            self._put_back[trial.id] += 1
            self._scheduler.put_back(trial)
            return
        if isinstance(error, RayTaskError):
            failure = f"{type(error.cause).__name__}: {error.cause}"
        else:
            failure = (
                f"its process died {1 + RETRIES} times: it crashed, was killed for its memory, "
                "or hung in native code past trial_minutes"
            )
        self._record(trial, Outcome(failure=failure, traceback=str(error)))

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Do nothing: `Outcomes` records results, since only a callback sees an error's cause."""

    def save(self, checkpoint_path: str) -> None:
        """Do nothing: the study's record already holds all the state."""


class Outcomes(tune.Callback):
    """Passes each trial's result, or the cause of its failure, to the dispatcher."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_result(
        self, iteration: int, trials: Any, trial: TuneTrial, result: dict[str, Any], **info: Any
    ) -> None:
        if worker := self._dispatcher.pool.workers.get(trial.config["worker"]):
            self._dispatcher.reported(worker, result)

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        if worker := self._dispatcher.pool.workers.get(trial.config["worker"]):
            self._dispatcher.failed(worker, _error_of(trial))


def _error_of(trial: TuneTrial) -> Exception | None:
    """Tune's own `get_error` looks in the run's storage, where the file has yet to be copied."""
    path = trial.pickled_error_file
    return pickle.loads(Path(path).read_bytes()) if path else None


def run_trials(
    scheduler: Scheduler, folder: str, listener: Listener, launched: float, wait: bool
) -> None:
    """Run all the scheduler's remaining trials through Ray Tune. Ray must be running already.

    Args:
        scheduler: Chooses each trial, and holds the study and its record.
        folder: Where workers find the user's files.
        listener: Called with each finished trial, and how many trials can run at once.
        launched: The Unix time at which this launch began.
        wait: If no node can run a trial, wait for an autoscaler instead of raising an error.
    """
    dispatcher = Dispatcher(scheduler, wait, listener, launched)
    objects, resources = scheduler.study.code.objects, scheduler.study.resources
    packed = Packed.of(objects, Fingerprint(objects), "an object of the study")
    shared = {"folder": folder, "threads": resources.cpus, "minutes": resources.trial_minutes}
    while scheduler.left:
        dispatcher.begin_run()
        with (
            patch.dict(os.environ, _ENVIRONMENT),
            # For its usage report, Tune would import MLflow before it starts any worker.
            patch("ray.air._internal.usage.tag_callbacks", create=True),
            # Tune sets these only for Lightning, and a worker with any starts Python twice.
            patch("ray.tune.execution.class_cache.DEFAULT_ENV_VARS", {}, create=True),
            reaped() as (scratch, _),
            actors_kept(lambda name: name in dispatcher.pool.workers),
        ):
            tune.run(
                tune.with_parameters(TrialActor, objects=packed),
                config=shared,
                search_alg=dispatcher,
                num_samples=-1,
                stop=dispatcher.stopper,
                reuse_actors=True,
                raise_on_failed_trial=False,
                callbacks=[Outcomes(dispatcher)],
                storage_path=str(scratch),
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
            )
