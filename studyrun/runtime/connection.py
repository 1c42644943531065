"""Joining the cluster at RAY_ADDRESS, or starting a private Ray that keeps to this machine."""

import logging
import os
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from studyrun.errors import UsageError
from studyrun.runtime.reaper import reaped

LOOPBACK_ONLY = {
    # Read when Ray is imported. Without it, Ray swaps 127.0.0.1 for the machine's LAN address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Some heads report that reporting is off. The discard port keeps that on this machine.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
}
# Outcomes are a few kilobytes. Ray's default would reserve a third of the machine's memory.
OBJECT_STORE_BYTES = 200_000_000


def cluster_address() -> str | None:
    """Of the cluster to join, if any. Call this before importing Ray, which reads settings then."""
    address = os.environ.get("RAY_ADDRESS")
    if address and address != "local":
        return address
    os.environ.update(LOOPBACK_ONLY, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=_token())
    return None


@cache
def _token() -> str:
    """Ray reads its token once in the life of a process."""
    return secrets.token_hex(32)


@contextmanager
def connected(address: str | None) -> Iterator[bool]:
    """Yields whether workers start in their own copy of an uploaded working directory."""
    with _joined(address) if address else _private():
        import ray

        # Tune's warnings are about its own logs and checkpoints, which a study does not use.
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        yield bool(ray.get_runtime_context().runtime_env.get("working_dir"))


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address.startswith(("http://", "https://", "ray://")):
        raise UsageError(
            f"RAY_ADDRESS is {address}, which takes jobs. Use `studyrun submit` to run the study "
            "there, or unset RAY_ADDRESS to run it here"
        )
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(f"cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private() -> Iterator[None]:
    # A Ray that was imported earlier has missed the variable that keeps it to loopback.
    loopback = patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    with private_home() as (home, environment), loopback:
        import ray

        try:
            with patch.dict(os.environ, environment):
                ray.init(
                    "local",
                    include_dashboard=False,
                    object_store_memory=OBJECT_STORE_BYTES,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=str(home),
                    _node_ip_address="127.0.0.1",
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def private_home() -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder for a Ray's files, and an environment for its processes. Both end with this one."""
    with reaped() as (home, mark):
        # A head asks the cloud metadata addresses where it runs, unless its home has this file.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        # Python finds packages installed with `pip --user` through the home, unless told.
        environment = {**mark, "HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}
        # At Ray's own niceness of 15, its workers would starve beside any other busy process.
        yield home, {**environment, "RAY_worker_niceness": "0"}
