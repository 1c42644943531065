"""Joining the cluster at RAY_ADDRESS, or starting a private Ray that keeps to this machine."""

import gc
import logging
import os
import secrets
import site
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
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
# `ray.init` would wait for a spare worker on each core, however few the work needs.
_NO_SPARE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


def cluster_address() -> str | None:
    """The address of the cluster to join, or None if a private Ray is to be started."""
    address = os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


@contextmanager
def environment(variables: Mapping[str, str] = {}) -> Iterator[None]:
    """Set environment variables for a block. Whatever the block changes is undone as well.

    Unlike `patch.dict`, it never empties the environment, which other threads may be reading.
    """
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@contextmanager
def connected(address: str | None, modules: Sequence[str] = ()) -> Iterator[bool]:
    """Connect this process to Ray for the length of a block.

    Args:
        address: The cluster to join. With None, a private Ray is started and ended.
        modules: Those that the work needs. They load while a private Ray starts, or before joining
            a cluster. Once a job is connected, another node may delete its folder to unpack it.

    Yields:
        Whether workers start in their own copy of an uploaded working directory.
    """
    with _joined(address, modules) if address else _private(modules):
        import ray

        # Tune's warnings are about its own logs and checkpoints, which a study does not use.
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        yield bool(ray.get_runtime_context().runtime_env.get("working_dir"))


@contextmanager
def _joined(address: str, modules: Sequence[str]) -> Iterator[None]:
    if address.startswith(("http://", "https://", "ray://")):
        raise UsageError(
            f"RAY_ADDRESS is {address}, which takes jobs. Use `studyrun submit` or `studyrun "
            "bounds --address` to run there, or unset RAY_ADDRESS to run here"
        )
    import ray

    _import_all(modules)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(f"cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from None
    try:
        yield
    finally:
        _shut_down()


@contextmanager
def _private(modules: Sequence[str]) -> Iterator[None]:
    users_home = os.path.expanduser("~")  # noqa: PTH111 (`Path.home` raises if there is none)

    def import_at_home() -> None:
        # A library that notes the home as it loads must not see Ray's temporary one.
        with environment({"HOME": users_home}):
            _import_all(modules)

    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with ExitStack() as afterwards, environment(LOOPBACK_ONLY | token):
        import ray
        from ray._private.authentication_test_utils import reset_auth_token_state

        # Ray keeps the first token that it reads. The caller's Ray, before or after, has another.
        reset_auth_token_state()
        afterwards.callback(reset_auth_token_state)
        # A Ray that was imported earlier has missed the variable that keeps it to loopback.
        loopback = patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        with private_home() as (home, variables), loopback, _lean_node(import_at_home):
            try:
                with environment(variables | _NO_SPARE_WORKERS):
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
                _shut_down()


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        import_module(module)


def _shut_down() -> None:
    """Disconnect from Ray, with the garbage collector paused.

    Ray ends the process if one of its references is freed halfway through its shutdown. Tune leaves
    some in cycles, and any other thread could set off their collection just then.
    """
    import ray

    was_collecting = gc.isenabled()
    gc.disable()
    try:
        ray.shutdown()
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def _lean_node(meanwhile: Callable[[], None]) -> Iterator[None]:
    """Leave out the parts of a Ray head that serve only a lasting cluster.

    They take most of the time to start and end one, and `ray.init` has no option for them.
    `meanwhile` runs while the rest start, in the second or two that `ray.init` would sleep.
    """
    from ray._private import utils
    from ray._private.node import Node

    def skip(*args: object, **kwargs: object) -> None:
        pass

    def kill_at_once(node: Node, **options: bool) -> None:
        # A raylet would spend a second on draining, though no work is left.
        kill_all(node, **options | {"allow_graceful": False})

    def start_and_go_on(node: Node) -> None:
        start(node)  # type: ignore[no-untyped-call]
        meanwhile()

    kill_all, start = Node.kill_all_processes, Node.start_ray_processes
    # The autoscaler, the dashboard's head, which would only report usage, and the relay of logs.
    unused = "start_monitor", "start_api_server", "start_log_monitor"
    methods: dict[str, Any] = dict.fromkeys(unused, skip)
    methods |= {"start_ray_processes": start_and_go_on, "kill_all_processes": kill_at_once}
    # With `create`, an unused part that a later Ray drops is no error.
    with (
        patch.multiple(Node, create=True, **methods),
        # The node's agent then runs as in Ray's minimal install, with no servers for metrics.
        patch.object(utils, "get_dashboard_dependency_error", ImportError, create=True),
    ):
        yield


@contextmanager
def private_home() -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a temporary home folder for a private Ray, and its environment variables.

    When the block ends, the folder is deleted and processes started with the variables are killed.
    """
    with reaped() as (home, mark):
        # A head asks the cloud metadata addresses where it runs, unless its home has this file.
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        # Python finds packages installed with `pip --user` through the home, unless told.
        variables = {**mark, "HOME": str(home), "PYTHONUSERBASE": site.getuserbase()}
        # At Ray's own niceness of 15, its workers would starve beside any other busy process.
        yield home, {**variables, "RAY_worker_niceness": "0"}
