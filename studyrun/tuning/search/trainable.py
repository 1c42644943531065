"""The Ray actor that runs trials one after another."""

import faulthandler
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import ray
from ray import tune

from studyrun.registry import UserCode
from studyrun.runtime.sending import Packed
from studyrun.tasks.draws import BadTaskError
from studyrun.tuning.trial import Job

# How long past its limit a trial may stay deaf to the alarm before its process is ended.
_GRACE_SECONDS = 10


class TrialActor(tune.Trainable):
    """A Ray Tune trainable that runs one trial's job at each step, under a time limit.

    Jobs and outcomes travel as JSON text, which Tune neither flattens nor summarises.
    """

    def setup(self, config: dict[str, Any], objects: Packed) -> None:  # type: ignore[override]
        # On a cluster, a relative folder is inside this node's copy of the job's files.
        folder = Path(os.environ.get("TUNE_ORIG_WORKING_DIR", "."), config["folder"])
        self._folder, self._objects = folder.absolute(), objects

    @cached_property
    def _code(self) -> UserCode:
        return UserCode(self._folder, objects=self._objects.unpack())

    def step(self) -> dict[str, Any]:
        from studyrun.tuning.search.worker import (  # the driver never needs torch
            TooCostlyError,
            run_job,
        )

        config = self.config
        job = Job(**json.loads(config["job"]))
        minutes = config["minutes"]
        error: Exception = TimeoutError(f"still running after trial_minutes = {minutes:g}")
        if job.most_seconds and job.most_seconds < 60 * minutes:
            minutes, error = job.most_seconds / 60, TooCostlyError()
        try:
            with _time_limit(minutes, error):
                outcome = run_job(job, self._code, config["threads"], config["gpu_share"])
        except BadTaskError as fault:  # Ray would run it again, to the same end
            return {"bad_task": str(fault), "done": True}
        place = {**outcome.place, "node": ray.get_runtime_context().get_node_id()[:8]}
        return {"outcome": json.dumps(asdict(replace(outcome, place=place))), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


@contextmanager
def _time_limit(minutes: float, error: Exception) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise error

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, 60 * minutes)
    # Python handles no signal while native code runs. This watchdog does not need it to.
    assert sys.__stderr__ is not None
    faulthandler.dump_traceback_later(60 * minutes + _GRACE_SECONDS, exit=True, file=sys.__stderr__)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
