import gc
import os
import signal

import pytest
import torch

torch.set_num_threads(1)
gc.set_threshold(100_000)  # as the command does, since the libraries make many lasting objects
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_ignore_collect(collection_path, config):
    """`pytest -m cuda` must work where only torch, NumPy and pytest are installed."""
    if config.option.markexpr == "cuda":
        return collection_path.name not in ("tests", "core", "test_cuda.py")
    return None


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_servers():
    for name in list(os.environ):
        if name.startswith(("MLFLOW_", "RAY_ADDRESS", "RAY_AUTH", "MAKELEVEL")):
            del os.environ[name]
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
