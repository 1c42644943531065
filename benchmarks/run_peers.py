"""Run by peers.py in the peers' environment: each of them on FOLDER/rows.npz, into found.json."""

import json
import sys
import time
from pathlib import Path

import bmi
import numpy as np
import torch
from torch_mist import estimate_mi
from torch_mist.estimators import instantiate_estimator


def torch_mist_mine(x, y):
    """With the paper's network and batch, stopped early and read out on rows held out."""
    x, y, half = x.astype(np.float32), y.astype(np.float32), len(x) // 2
    estimator = instantiate_estimator(
        "mine", x_dim=x.shape[1], y_dim=y.shape[1], hidden_dims=[100, 100, 100]
    )
    estimator.lower_bound = True  # or it never stops early
    value, _ = estimate_mi(
        (x[:half], y[:half]),
        estimator,
        test_data=(x[half:], y[half:]),
        batch_size=len(x) // 10,
        max_epochs=1000,
        patience=10,
        verbose=False,
    )
    return value


PEERS = {
    "torch-mist MINE": torch_mist_mine,
    "benchmark-mi InfoNCE": lambda x, y: bmi.estimators.InfoNCEEstimator(verbose=False).estimate(
        x, y
    ),
    "benchmark-mi MINE": lambda x, y: bmi.estimators.MINEEstimator(verbose=False).estimate(x, y),
}


def timed(peer, x, y):
    start = time.perf_counter()
    return float(peer(x, y)), time.perf_counter() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    folder = Path(sys.argv[1])
    rows = np.load(folder / "rows.npz")
    draws = list(zip(rows["x"], rows["y"], strict=True))
    found = {name: [timed(peer, *pairs) for pairs in draws] for name, peer in PEERS.items()}
    (folder / "found.json").write_text(json.dumps(found))
