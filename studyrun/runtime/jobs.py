"""Commands of this package as jobs on a remote cluster, through Ray's Jobs API."""

import asyncio
import logging
import os
import posixpath
import shlex
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from studyrun.errors import UsageError
from studyrun.runtime import upload

HOME_VARIABLE = "studyrun_HOME"
_SUBMITTED_VARIABLE = "studyrun_SUBMITTED"
# The keys of a job's metadata.
_FOLDER_LABEL = "studyrun"
_MEANING_LABEL = "studyrun.meaning"


@dataclass(frozen=True)
class Submission:
    """A command to run on a cluster.

    Attributes:
        arguments: What follows `studyrun`.
        files: The user's files that it needs, by the names that they get there.
        folder: Where it writes on the head.
        meaning: A digest of all that decides its results, so that no other job passes for it.
    """

    arguments: Sequence[str]
    files: Mapping[str, Path]
    folder: str
    meaning: str


class Running(NamedTuple):
    job: str
    meaning: str | None  # None if it was submitted before 0.5.0


def out_option() -> str:
    """The flag with which the user chose the results folder, for a message to name."""
    return "--remote-out" if _SUBMITTED_VARIABLE in os.environ else "--out"


def lasting(out: Path) -> Path:
    """Inside a Ray job the current directory is temporary, so a relative path moves to a home."""
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:
        return out
    return Path(os.environ.get(HOME_VARIABLE, Path.home() / "studyrun"), out.expanduser())


class Jobs:
    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise UsageError(f"the address must be like http://127.0.0.1:8265, got {address!r}")
        os.environ["RAY_ADDRESS"] = address  # Ray's client prefers this to its own argument
        from ray.exceptions import AuthenticationError
        from ray.job_submission import JobSubmissionClient

        logging.disable(logging.WARNING)  # its modules each set a level of their own
        try:
            self._client = JobSubmissionClient(address)
            self._listed = self._client.list_jobs()
        except AuthenticationError:
            raise UsageError(
                f"{address} wants its token. Set RAY_AUTH_TOKEN_PATH to a file that holds it, or "
                "RAY_AUTH_TOKEN to the token itself"
            ) from None
        except OSError:
            raise UsageError(
                f"no Ray cluster answers at {address}. Check RAY_ADDRESS and any SSH tunnel, or "
                "start one on this machine with `studyrun cluster`"
            ) from None

    def running(self, folder: str) -> Running | None:
        """The job that is at work on a folder of the head, if there is one."""
        for job in self._listed:
            labels = job.metadata or {}
            if (
                labels.get(_FOLDER_LABEL) == posixpath.normpath(folder)
                and not job.status.is_terminal()
            ):
                return Running(str(job.submission_id), labels.get(_MEANING_LABEL))
        return None

    def submit(self, submission: Submission, variables: Mapping[str, str]) -> str:
        """Start a command, with these environment variables. Returns the job's id."""
        labels = {
            _FOLDER_LABEL: posixpath.normpath(submission.folder),
            _MEANING_LABEL: submission.meaning,
        }
        variables = {**variables, _SUBMITTED_VARIABLE: "1"}
        return self._start(["studyrun", *submission.arguments], submission.files, variables, labels)

    def output_of(self, module: str, *arguments: str) -> str:
        """Run a module of this package on the head, and return what it printed."""
        return self._output(self._start([module, *arguments], {}, {}, {}))

    def head_is_this_machine(self) -> bool:
        """The address cannot tell, since a tunnel to any head is on 127.0.0.1."""
        command = shlex.join(["python", "-c", "import socket; print(socket.gethostname())"])
        job = self._client.submit_job(entrypoint=command)
        return socket.gethostname() in self._output(job).splitlines()

    def _start(
        self,
        command: Sequence[str],
        files: Mapping[str, Path],
        variables: dict[str, str],
        labels: dict[str, str],
    ) -> str:
        with upload.staged(files) as folder:
            return str(
                self._client.submit_job(
                    entrypoint=shlex.join(["python", "-u", "-m", *command]),
                    runtime_env={"working_dir": str(folder), "env_vars": variables},
                    metadata=labels,
                )
            )

    def follow(self, job: str) -> int:
        """Copy the log to standard output until the job ends, and return its exit status."""

        async def copy_log() -> None:
            async for text in self._client.tail_job_logs(job):
                print(text, end="", flush=True)

        asyncio.run(copy_log())
        info = self._ended(job)
        if info.status == "SUCCEEDED":
            return 0
        # Ray's own client exits with 0 after a job was stopped.
        if info.status == "STOPPED" or not info.driver_exit_code:
            print(f"The job ended as {info.status}: {info.message}", file=sys.stderr)
        return info.driver_exit_code if (info.driver_exit_code or 0) > 0 else 1

    def _output(self, job: str) -> str:
        self._ended(job)
        return str(self._client.get_job_logs(job))

    def _ended(self, job: str) -> Any:
        while not (info := self._client.get_job_info(job)).status.is_terminal():
            time.sleep(0.3)
        return info
