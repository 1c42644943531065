"""The Ray actor that runs trials one after another."""

import faulthandler
import json
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import ray
from ray import tune

from studyrun.estimators.devices import NoGpuError
from studyrun.registry import UserCode
from studyrun.runtime.sending import Packed
from studyrun.tasks.draws import BadTaskError
from studyrun.tuning.search.actor_cache import WorkerRequest
from studyrun.tuning.trial import Job

# How long past its limit a trial may stay deaf to the alarm before its process is ended.
_GRACE_SECONDS = 10


class TrialActor(tune.Trainable):
    """A Ray Tune trainable whose step runs a job, or a stack of jobs, under a time limit.

    Jobs and outcomes travel as JSON text, which Tune neither flattens nor summarises.
    """

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> WorkerRequest:
        return WorkerRequest(
            config["worker"], config["threads"], config["gpu_share"], config["node"]
        )

    def setup(self, config: dict[str, Any], objects: Packed) -> None:  # type: ignore[override]
        # On a cluster, a relative folder is inside this node's copy of the job's files.
        folder = Path(os.environ.get("TUNE_ORIG_WORKING_DIR", "."), config["folder"])
        self._folder, self._objects = folder.absolute(), objects
        if not config["gpu_share"]:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves other trials' GPUs in sight

    @cached_property
    def _code(self) -> UserCode:
        return UserCode(self._folder, objects=self._objects.unpack())

    def step(self) -> dict[str, Any]:
        jobs = [Job(**job) for job in json.loads(self.config["jobs"])]
        try:
            result = self._run(jobs) if jobs else self._start()
        except BadTaskError as fault:  # running it again would come to the same end
            result = {"bad_task": str(fault)}
        except NoGpuError as fault:
            result = {"no_gpu": f"{socket.gethostname()} gave a trial a GPU, but {fault}"}
        return {**result, "done": True}

    def _start(self) -> dict[str, Any]:
        """Import torch and open the GPU, so that no trial's time includes them."""
        from studyrun.tuning.search.worker import open_gpu  # the driver never needs torch

        return {
            "node": ray.get_runtime_context().get_node_id(),
            "gpu": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "gpu_bytes": open_gpu() if self.config["gpu_share"] else 0,
        }

    def _run(self, jobs: list[Job]) -> dict[str, Any]:
        from studyrun.tuning.search.worker import ShareTooSmallError, TooCostlyError, run_jobs

        config = self.config
        job = jobs[0]  # one with a limit of its own shares no stack
        minutes = config["minutes"]
        error: Exception = TimeoutError(f"still running after trial_minutes = {minutes:g}")
        if job.most_seconds and job.most_seconds < 60 * minutes:
            minutes, error = job.most_seconds / 60, TooCostlyError()
        try:
            with _time_limit(minutes, error):
                outcomes = run_jobs(jobs, self._code, config["threads"], config["gpu_share"])
        except ShareTooSmallError:
            return {"out_of_memory": True}
        node = {"node": ray.get_runtime_context().get_node_id()[:8]}
        placed = (replace(outcome, place=outcome.place | node) for outcome in outcomes)
        return {"outcomes": json.dumps(list(map(asdict, placed)))}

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
