"""Running the real command on small studies."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress

import psutil

TINY = """
seed = 3

[budget]
trials = 6
replicates = 2
confirmation_replicates = 3
finalists = 2

[space]
variant = ["mine", "smile", "smile-remine"]
clip = { low = 1, high = 5 }
penalty = { low = 0.1, high = 1, log = true }
batch_fraction = { low = 0.1, high = 0.3 }
contexts = [1, 3]
width = 8
max_epochs = 5

[[regime]]
name = "mi"
task = "gaussian-mean"
quantity = "mi"
n = 2
samples = 60
search = { noise = [0.3, 0.6] }
confirm = { noise = 0.4 }
"""

CMI_REGIME = TINY[TINY.index("[[regime]]") :].replace('"mi"', '"cmi"').replace("n = 2", "n = 8")

# A user's task that misbehaves as it is told to. Checking a study draws up to 7 rows, a trial more.
TASKS = """
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from studyrun.tasks import Pairs, Task, Truth


@dataclass(frozen=True)
class Moody(Task):
    mood: str = "fine"
    level: int = 1
    pause: float = 0.0
    gate: str = ""  # a file that holds how many levels may run
    levels: int = 99

    def truth(self):
        return Truth(0.1 * self.level, 0.2)

    def sample(self, rows, rng):
        x, y = rng.normal(size=(2, rows, 1))
        turn = self.level % self.levels  # a grid runs its last cell first
        if rows > 7:
            if self.gate:
                Path(f"{self.gate}.{os.getpid()}").touch()  # to show which processes came
            while self.gate and int(Path(self.gate).read_text() or 0) <= turn:
                time.sleep(0.05)
            time.sleep(self.pause)
            if self.mood == "raises" and "MENDED" not in os.environ:
                raise RuntimeError("a <b>bad</b> draw")
            if self.mood == "hangs":
                time.sleep(600)
            if self.mood == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.mood == "greedy":
                bytearray(2**60)
            if self.mood == "diverges":
                x = x * 1e300  # finite, but not in float32
        return Pairs(x, x + y)
"""

# Stands in for CUDA in each process of a node whose GPUs are only logical.
SITECUSTOMIZE = """
from studyrun.estimators import devices

choose_device = devices.choose_device
devices.choose_device = lambda name=None: choose_device("cpu")
devices.gpu_bytes = lambda device: 80 * 2**30
"""

# A user's estimator for GPUs, which fits nothing.
METHODS = """
import numpy as np

from studyrun.estimators.estimator import Estimator, Fitted


class OnGpu(Estimator):
    title = "on a GPU"
    uses_gpu = True

    def estimate(self, sample, recipe, seed, on_progress):
        raise NotImplementedError

    def stack_key(self, cell, recipe):
        return cell.key if cell.task.gate else "alike"

    def seconds(self, cell, recipe, replicates, on_gpu=False):
        return 1 if on_gpu else 1e6

    def fit_replicates(self, replicates, gpu_share):
        moods = {replicate.cell.task.mood for replicate in replicates}
        if "greedy" in moods or ("large" in moods and gpu_share < 1):
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")
        replicates[0].cell.task.sample(8, np.random.default_rng(0))
        yield lambda: [Fitted(0.1)] * len(replicates)
"""


def grid(name, method=None, **settings):
    if "gate" in settings:
        settings["levels"] = len(settings["level"])
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    recipe = "recipes.small = { width = 4, depth = 1, max_epochs = 2 }"
    if method:
        recipe = f'recipes.only = {{ method = "{method}" }}'
    return f'[[grid]]\nname = "{name}"\ntask = "tasks.py:Moody"\nsamples = 40\n{lines}{recipe}\n'


def write_study(folder, text, name="tiny"):
    (folder / "tasks.py").write_text(TASKS)
    if "methods.py" in text:
        (folder / "methods.py").write_text(METHODS)
    (folder / f"{name}.toml").write_text(text)
    return f"{name}.toml"


def command(*arguments):
    return [sys.executable, "-m", "studyrun", *map(str, arguments)]


def studyrun(folder, *arguments, status=0, env=None):
    done = subprocess.run(
        command(*arguments),
        cwd=folder,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextmanager
def started(folder, *arguments, env=None):
    """In its own process group, as from a shell. Its output goes to log.txt."""
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(
            command(*arguments),
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def outcomes(folder):
    """Read straight from the database, by trial."""
    if not (folder / "optuna.db").exists():
        return {}
    query = "SELECT trial_id, value_json FROM trial_user_attributes WHERE key = 'outcome'"
    with closing(sqlite3.connect(folder / "optuna.db", timeout=30)) as database:
        return {trial: json.loads(text) for trial, text in database.execute(query)}


def mirrored(uri, experiment):
    """MLflow's client, its top-level runs by name, and how often each trial appears."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    nested = [run for run in runs if "mlflow.parentRunId" in run.data.tags]
    parents = {run.info.run_name: run for run in runs if run not in nested}
    assert len(parents) + len(nested) == len(runs)
    assert all(run.info.status != "RUNNING" for run in runs)
    return client, parents, Counter(int(run.data.tags["studyrun.trial"]) for run in nested)


def family(process):
    return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]


def addresses(processes):
    """Every address that they listen on or are connected to."""
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for connection in process.net_connections():
                found |= {end.ip for end in (connection.laddr, connection.raddr) if end}
    return {address.removeprefix("::ffff:") for address in found}


def alive(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


def free_port():

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
