"""A real head and workers on this machine, to try job submission on."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from studyrun.runtime.connection import LOOPBACK_ONLY, OBJECT_STORE_BYTES, environment, private_home
from studyrun.runtime.jobs import HOME_VARIABLE

TOKEN_FILE = "token"


class LocalCluster:
    """A Ray cluster on this machine, as `local_cluster` starts it. `url` is its dashboard."""

    def __init__(self, port: int) -> None:
        # `ray start` refuses to add a worker to a head that listens on loopback alone.
        from ray.cluster_utils import Cluster

        logging.getLogger("ray").setLevel(logging.ERROR)
        self.nodes = Cluster(shutdown_at_exit=False)
        self.url = f"http://127.0.0.1:{port}"

    def add_node(self, cpus: int = 1, gpus: int = 0, **options: Any) -> Any:
        """Start a node. Its GPUs are logical: Ray places trials by them, real or not."""
        return self.nodes.add_node(
            num_cpus=cpus,
            num_gpus=gpus,
            object_store_memory=OBJECT_STORE_BYTES,
            # In a shared folder, each node would delete the others' copy of a job's files.
            runtime_env_dir_name=f"runtime_resources_{secrets.token_hex(4)}",
            node_ip_address="127.0.0.1",
            **options,
        )


@contextmanager
def local_cluster(folder: Path, port: int, workers: int) -> Iterator[LocalCluster]:
    """Run a head and workers on loopback. Within the block, the environment holds their token.

    Args:
        folder: Gets the token's file and the results of jobs.
        port: The dashboard's port, which takes jobs.
        workers: How many nodes of one CPU to add to the head.
    """
    folder.mkdir(parents=True, exist_ok=True)
    token = folder.absolute() / TOKEN_FILE
    if not token.exists():
        token.touch(mode=0o600)
        token.write_text(secrets.token_hex(32))
    with private_home() as (home, variables), environment():
        for name in "RAY_AUTH_TOKEN", "RAY_ADDRESS":
            os.environ.pop(name, None)
        os.environ.update(
            variables | LOOPBACK_ONLY,
            RAY_TMPDIR=str(home),
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN_PATH=str(token),
            PATH=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            **{HOME_VARIABLE: str(folder.absolute())},
        )
        cluster = LocalCluster(port)
        cluster.add_node(
            cpus=0,
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            dashboard_port=port,
            dashboard_agent_listen_port=0,  # any other Ray here may hold the usual one
        )
        for _ in range(workers):
            cluster.add_node()
        try:
            yield cluster
        finally:
            # A client left connected ends this whole process a minute after losing the head.
            cluster.nodes.global_state.disconnect()  # type: ignore[no-untyped-call]
