"""`studyrun.bounds` as a guest in the caller's process."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import studyrun
from studyrun.generalization import Learner
from studyrun.runtime.connection import LOOPBACK_ONLY, private_home

QUICK = {"n": 4, "fits": 20, "indices": 0, "quiet": True}

# Around the caller's own Ray, which has another token.
TWICE_ON_RAY = f"""
import os, sys
import studyrun

def quoted():
    before = dict(os.environ), os.getcwd(), list(sys.path)
    result = studyrun.bounds("ridge", **{QUICK}, refit=True)
    assert (dict(os.environ), os.getcwd(), sys.path) == before
    return result.quoted

first = quoted()
import ray
ray.init("local", include_dashboard=False, object_store_memory=10**8)
assert quoted() == first
assert ray.get(ray.remote(lambda: 7).remote()) == 7
ray.shutdown()
assert quoted() == first
assert "torch" not in sys.modules
"""


@pytest.fixture(autouse=True)
def _without_mlflow(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "unknown://")
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_it_runs_before_inside_and_after_the_callers_ray():
    with private_home() as (_, variables):
        environment = os.environ | variables | LOOPBACK_ONLY
        command = [sys.executable, "-c", TWICE_ON_RAY]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr


def descend(z, rng):
    w = torch.randn((), requires_grad=True)
    ((torch.as_tensor(z) - w) ** 2).mean().backward()
    return float(w.detach() - w.grad / 3)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_learner_trains_whatever_the_callers_torch_mode(mode):
    learner = Learner(lambda count, rng: rng.normal(size=count), descend, lambda w, z: (w - z) ** 2)
    plain = studyrun.bounds(learner, **QUICK, in_process=True)
    torch.manual_seed(1), np.random.seed(1)
    draws = torch.rand(1), np.random.random()
    torch.manual_seed(1), np.random.seed(1)
    with mode():
        assert studyrun.bounds(learner, **QUICK, in_process=True, refit=True) == plain
        assert not torch.is_grad_enabled()
    assert (torch.rand(1), np.random.random()) == draws


def test_results_know_their_report_and_read_well():
    results = studyrun.bounds("ridge", **QUICK, settings={"penalty": [1, 2]}, in_process=True)
    assert repr(results[1]).startswith("<BoundsResult: ridge at N = 4, penalty = 2; gap ")
    stored = json.loads(results[0].report.with_name("bounds.json").read_text())
    assert [result["quoted"] for result in stored["results"]] == [r.quoted for r in results]
    assert "report" not in stored["results"][0]
