"""Work through the other interfaces, at a usual size and at ten times it, in seconds.

python benchmarks/interfaces.py
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from breadth import write_inputs
from tables import heading, row

import studyrun
from studyrun.tasks import GaussianMean

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "studyrun"]
TRIALS = 30, 300


def timed(name, size, sizes, work):
    def seconds(own):
        start = time.perf_counter()
        work(own)
        return f"{time.perf_counter() - start:.2f}"

    row(name, f"{size} = {sizes[0]:,}", *map(seconds, sizes))


def run(*arguments, **variables):
    environment = os.environ | variables
    subprocess.run(list(map(str, arguments)), env=environment, check=True, capture_output=True)


@contextmanager
def serving(command, out, ready):
    """Yields its address, once it has printed `ready`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [*COMMAND, command, "--out", out, "--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(arguments, **pipes) as server:
        try:
            next(line for line in server.stdout if ready in line)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def first_page(trials):
    with serving("ui", f"make{trials}", "Ctrl-C") as address:
        body = b'{"experiment_ids": ["1"], "max_results": 100, "order_by": ["metrics.nmse"]}'
        search = f"{address}/ajax-api/2.0/mlflow/runs/search"
        request = urllib.request.Request(search, body, {"Content-Type": "application/json"})
        assert b"nmse" in urllib.request.urlopen(request).read()


def make(trials):
    study, out = f"{folder}/grid{trials}.toml", f"{folder}/make{trials}"
    run("make", "-C", ROOT, "study", f"STUDY={study}", f"OUT={out}")


def submit(trials):
    token = f"{folder}/cluster/local-cluster/token"
    run(*COMMAND, "submit", f"grid{trials}.toml", RAY_ADDRESS=address, RAY_AUTH_TOKEN_PATH=token)


def sample(rows):
    GaussianMean("cmi", 12, 0.15).sample_contexts(5, rows // 5, np.random.default_rng(0))


if __name__ == "__main__":
    heading("Seconds through each interface", "what", "size", "at that size", "at ten times it")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs(Path(folder))
        timed("`make study`", "trials", TRIALS, make)
        with serving("cluster", "cluster", "RAY_ADDRESS") as address:
            timed("`studyrun submit`, to a running cluster", "trials", TRIALS, submit)
        timed("`studyrun ui`, to its first page of runs", "trials", TRIALS, first_page)
        timed("`studyrun.bounds` on ridge", "N", (50, 500), lambda n: studyrun.bounds("ridge", n=n))
        timed("sampling CMI's rows", "M", (100_000, 1_000_000), sample)
