"""Commands of this package as jobs on a remote cluster, through Ray's Jobs API."""

import asyncio
import logging
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import studyrun
from studyrun.errors import UsageError

HOME_VARIABLE = "STUDYRUN_HOME"
_LABEL = "studyrun"  # the key, in a job's metadata, of what it works on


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

    def running(self, label: str) -> str | None:
        own = (job for job in self._listed if (job.metadata or {}).get(_LABEL) == label)
        return next((job.submission_id for job in own if not job.status.is_terminal()), None)

    def submit(
        self,
        arguments: Sequence[str],
        files: Mapping[str, Path],
        label: str,
        module: str = "studyrun",
    ) -> str:
        """Uploads this package and `files`, and nothing else. MLflow's settings go along."""
        with tempfile.TemporaryDirectory(prefix="studyrun-job-") as staged:
            package = Path(studyrun.__file__).parent
            ignored = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(package, Path(staged, package.name), ignore=ignored)
            for name, path in files.items():
                Path(staged, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, Path(staged, name))
            variables = {k: value for k, value in os.environ.items() if k.startswith("MLFLOW_")}
            return str(
                self._client.submit_job(
                    entrypoint=shlex.join(["python", "-u", "-m", module, *arguments]),
                    runtime_env={"working_dir": staged, "env_vars": variables},
                    metadata={_LABEL: label},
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

    def output(self, job: str) -> str:
        self._ended(job)
        return str(self._client.get_job_logs(job))

    def _ended(self, job: str) -> Any:
        while not (info := self._client.get_job_info(job)).status.is_terminal():
            time.sleep(0.3)
        return info
