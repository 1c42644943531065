"""Feeding a scheduler's trials to Ray Tune, and their outcomes to the record."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.exceptions import RayTaskError
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.search import Searcher

from studyrun.runtime.fingerprint import Fingerprint
from studyrun.runtime.placement import Placement
from studyrun.runtime.reaper import reaped
from studyrun.runtime.sending import Packed
from studyrun.tasks.draws import BadTaskError
from studyrun.tuning.search.proposals import Proposer
from studyrun.tuning.search.scheduler import Scheduler, seconds_spent
from studyrun.tuning.search.trainable import TrialActor
from studyrun.tuning.trial import Outcome, Trial

# How often Ray runs a trial again after its process or its node died.
RETRIES = 3
# Tune's own bookkeeping grows with its trials, so a long study is a row of Tuners.
_TRIALS_A_SLOT = 500
# How long a running study waits for a node, once it has lost all that could run a trial.
_NODELESS_SECONDS = 120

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


class Dispatcher(Searcher):
    """Ray Tune's searcher, which hands out the scheduler's trials as workers become free."""

    def __init__(
        self, scheduler: Scheduler, placement: Placement, listener: Listener, launched: float
    ):
        super().__init__()
        self._scheduler, self._placement, self._listener = scheduler, placement, listener
        self._propose = Proposer(scheduler.study, scheduler.record)
        self._launched = launched
        self._spent_before = seconds_spent(scheduler.record.trials)
        self._in_flight: dict[str, Trial] = {}
        self._put_back: Counter[int] = Counter()
        # Its trial is left unfinished in the record, to run again once the task is mended.
        self.bad_task: BadTaskError | None = None

    def suggest(self, trial_id: str) -> Any:
        """The next trial's configuration, or None if Tune should ask again later."""
        if self.bad_task:
            raise self.bad_task  # here, since Tune would wrap what a callback raises
        slots = self._placement.slots_or_refuse(_NODELESS_SECONDS)
        # One more than fits: it keeps actors in use, and asks an autoscaler for another node.
        if len(self._in_flight) > slots:
            return None
        self._scheduler.keep_time(self._spent_before + time.time() - self._launched, max(1, slots))
        while trial := self._scheduler.start(self._propose):
            self._in_flight[trial_id] = trial
            if not (known := self._scheduler.known_outcome(trial)):
                return {"job": json.dumps(asdict(trial.job))}
            self.finish(trial_id, known)
        return None if self._in_flight else Searcher.FINISHED

    def finish(self, trial_id: str, outcome: Outcome) -> None:
        """Record the outcome of the trial that Tune knows by that id."""
        if trial := self._in_flight.pop(trial_id, None):
            stamped = replace(outcome, launched=self._launched, recorded=time.time())
            self._scheduler.record.finish(trial, stamped)
            self._scheduler.finished(trial)
            self._listener(trial, max(1, self._placement.slots()))

    def put_back(self, trial_id: str) -> bool:
        """Requeue a trial that Ray failed to run. Returns whether it had a retry left."""
        trial = self._in_flight.get(trial_id)
        if trial is None or self._put_back[trial.id] >= RETRIES:
            return False
        self._put_back[trial.id] += 1
        self._scheduler.put_back(self._in_flight.pop(trial_id))
        return True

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
        if "bad_task" in result:
            self._dispatcher.bad_task = BadTaskError(result["bad_task"])
            return
        self._dispatcher.finish(trial.trial_id, Outcome.from_table(json.loads(result["outcome"])))

    def on_trial_error(self, iteration: int, trials: Any, trial: TuneTrial, **info: Any) -> None:
        error = trial.get_error()
        # Ray does not retry a trial that it gave to an actor which had died while idle.
        if trial.num_failures <= RETRIES and self._dispatcher.put_back(trial.trial_id):
            return
        if isinstance(error, RayTaskError):
            failure = f"{type(error.cause).__name__}: {error.cause}"
        else:
            failure = (
                f"its process died {1 + RETRIES} times: it crashed, was killed for its memory, "
                "or hung in native code past trial_minutes"
            )
        self._dispatcher.finish(trial.trial_id, Outcome(failure=failure, traceback=str(error)))


def run_trials(
    scheduler: Scheduler, placement: Placement, folder: str, listener: Listener, launched: float
) -> None:
    """Run all the scheduler's remaining trials through Ray Tune. Ray must be running already.

    Args:
        scheduler: Chooses each trial, and holds the study and its record.
        placement: The CPUs and the share of a GPU that a trial gets.
        folder: Where workers find the user's files.
        listener: Called with each finished trial, and how many trials can run at once.
        launched: The Unix time at which this launch began.
    """
    objects = scheduler.study.code.objects
    packed = Packed.of(objects, Fingerprint(objects), "an object of the study")
    dispatcher = Dispatcher(scheduler, placement, listener, launched)
    shared = {
        "folder": folder,
        "threads": placement.cpus,
        "gpu_share": placement.gpus,
        "minutes": scheduler.study.resources.trial_minutes,
    }
    while scheduler.left:
        with patch.dict(os.environ, _ENVIRONMENT), reaped() as (scratch, _):
            tune.run(
                tune.with_parameters(TrialActor, objects=packed),
                config=shared,
                search_alg=dispatcher,
                num_samples=_TRIALS_A_SLOT * max(1, placement.slots()),
                resources_per_trial={"cpu": placement.cpus, "gpu": placement.gpus},
                reuse_actors=True,
                max_failures=RETRIES,
                raise_on_failed_trial=False,
                callbacks=[Outcomes(dispatcher)],
                storage_path=str(scratch),
                trial_dirname_creator=lambda trial: trial.trial_id,
                verbose=0,
            )
        if dispatcher.bad_task:
            raise dispatcher.bad_task
