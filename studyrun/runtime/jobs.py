"""Commands of this package as jobs on a remote cluster, through Ray's Jobs API."""

import asyncio
import logging
import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from studyrun.errors import UsageError, argument
from studyrun.runtime import upload
from studyrun.runtime.connection import environment

HOME_VARIABLE = "studyrun_HOME"
_SUBMITTED_VARIABLE = "studyrun_SUBMITTED"
# The keys of a job's metadata.
_FOLDER_LABEL = "studyrun"
_DIGEST_LABEL = "studyrun.meaning"


def out_option() -> str:
    """Return the name of the option that sets the results folder, for error messages."""
    return "--remote-out" if _SUBMITTED_VARIABLE in os.environ else argument("out")


def lasting(out: Path) -> Path:
    """Return where to put the results folder `out` so that it outlives a Ray job.

    A job's working directory is temporary, so in a job a relative `out` goes under $studyrun_HOME,
    by default ~/studyrun. Outside a job, `out` is returned unchanged.
    """
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:
        return out
    return Path(os.environ.get(HOME_VARIABLE, Path.home() / "studyrun"), out.expanduser())


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Ray's client, whose modules each set a logging level of their own."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)


class Jobs:
    """A client of the cluster whose dashboard is at `address`, such as http://127.0.0.1:8265."""

    @_quiet()
    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise UsageError(f"the address must be like http://127.0.0.1:8265, got {address!r}")
        from ray.exceptions import AuthenticationError
        from ray.job_submission import JobSubmissionClient

        try:
            with environment({"RAY_ADDRESS": address}):  # Ray prefers this to its own argument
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

    def running(self, folder: str) -> tuple[str, str | None] | None:
        """Return the id and digest of the unfinished job that writes to `folder`, or None.

        The digest is the one given to `submit`. It is None for a job from before 0.5.0.
        """
        for job in self._listed:
            labels = job.metadata or {}
            if labels.get(_FOLDER_LABEL) == folder and not job.status.is_terminal():
                return str(job.submission_id), labels.get(_DIGEST_LABEL)
        return None

    @_quiet()
    def submit(
        self,
        command: Sequence[str],
        files: Mapping[str, Path] = {},
        variables: Mapping[str, str] = {},
        folder: str = "",
        digest: str = "",
    ) -> str:
        """Start a module of this package on the head, and return the job's id.

        Args:
            command: What follows `python -m`.
            files: The user's files to upload, by the names that they get there.
            variables: For the job's environment.
            folder: Where it writes on the head, by which `running` finds it.
            digest: A hash of all that decides its results.
        """
        with upload.staged(files) as staged:
            job = self._client.submit_job(
                entrypoint=shlex.join(["python", "-u", "-m", *command]),
                runtime_env={
                    "working_dir": str(staged),
                    "env_vars": {**variables, _SUBMITTED_VARIABLE: "1"},
                },
                metadata={_FOLDER_LABEL: folder, _DIGEST_LABEL: digest},
            )
        return str(job)

    @_quiet()
    def head_is_this_machine(self) -> bool:
        """Whether the cluster's head node has this machine's host name.

        This runs a small job to ask. The address cannot tell: a tunnel to any head is on 127.0.0.1.
        """
        command = shlex.join(["python", "-c", "import socket; print(socket.gethostname())"])
        job = self._client.submit_job(entrypoint=command)
        return socket.gethostname() in self.output(job).splitlines()

    @_quiet()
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

    @_quiet()
    def output(self, job: str) -> str:
        """All that a job printed, once it has ended."""
        self._ended(job)
        return str(self._client.get_job_logs(job))

    def _ended(self, job: str) -> Any:
        while not (info := self._client.get_job_info(job)).status.is_terminal():
            time.sleep(0.3)
        return info
