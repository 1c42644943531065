"""The yardstick for a whole study: Plain in Ray Tune, with OptunaSearch and the MLflow callback.

python benchmarks/straightforward.py STUDY.toml FOLDER

It searches the study file's regimes in turn, with the same space, trials and replicates. It prints
JSON: for each regime and each trial as it finished, the seconds since that regime's search began,
and the best recipe so far.
"""

import json
import math
import os
import sys
import time
from pathlib import Path

import numpy as np

from studyrun.databases import sqlite_url
from studyrun.runtime.connection import cluster_address, connected
from studyrun.tuning.plan.study_file import load_study


def search(study, regime, folder):
    began, finished, incumbents = time.perf_counter(), [], []
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    replicates, here = study.budget.replicates, str(Path(__file__).parent)
    cells = [(cell.task, cell.samples, cell.task.truth().value) for cell in regime.seen]

    def trainable(config):
        sys.path.append(here)
        import torch
        from plain import plain_fit

        torch.set_num_threads(1)
        rng, logs = np.random.default_rng(), []
        for task, samples, truth in cells:
            found = [plain_fit(*task.sample(samples, rng), **config) for _ in range(replicates)]
            errors = np.nan_to_num(np.subtract(found, truth), nan=10).clip(-10, 10)
            logs.append(math.log(np.mean(errors**2) / truth**2))
        return {"objective": np.mean(logs)}

    class Incumbents(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **info):
            finished.append(trial)
            best = min(finished, key=lambda trial: trial.last_result["objective"])
            incumbents.append((time.perf_counter() - began, best.config))

    space = {
        knob: tune.choice(own) if isinstance(own, list) else tune.loguniform(own.low, own.high)
        for knob, own in regime.space.knobs.items()
    }
    mirror = MLflowLoggerCallback(sqlite_url(folder / "mlflow.db"), experiment_name="plain")
    config = tune.TuneConfig(
        metric="objective",
        mode="min",
        search_alg=OptunaSearch(seed=study.seed),
        num_samples=study.budget.trials,
        max_concurrent_trials=os.cpu_count(),
    )
    run = tune.RunConfig(storage_path=str(folder), callbacks=[mirror, Incumbents()], verbose=0)
    results = tune.Tuner(trainable, param_space=space, tune_config=config, run_config=run).fit()
    assert not results.errors
    return incumbents


if __name__ == "__main__":
    study, folder = load_study(sys.argv[1]), Path(sys.argv[2]).absolute()
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    os.chdir(folder)  # where MLflow puts its artifacts
    # The private Ray that studyrun starts, so that neither side has a quicker one.
    with connected(cluster_address(), ["ray.tune"]):
        searches = [search(study, regime, folder) for regime in study.regimes]
    print(json.dumps(searches))
