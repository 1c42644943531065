"""Studies from Python, with a user's own objects."""

import json
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from harness import mirrored

import studyrun
from studyrun.errors import UsageError
from studyrun.estimators.variants import VARIANTS, Kind, Knob, Variant
from studyrun.estimators.variants.mine import donsker_varadhan
from studyrun.tasks import GaussianMean, Pairs, Task, Truth
from studyrun.tuning.plan import follow_ups
from studyrun.tuning.plan.study_file import load_study

REGIME = {"name": "r", "task": GaussianMean, "quantity": "mi", "n": 2, "samples": 100}
REGIME |= {"search": {"noise": np.array([0.3, 0.6])}, "confirm": {"noise": (0.4,)}}
ANCHORED = Variant("Anchored", Kind.LOWER, donsker_varadhan, knobs=[Knob("beta", 0.1, low=0)])


def constant(x, y, *, level=0.5):
    return level


def study_of(space, name="mine"):
    return {"name": name, "space": space, "regime": [REGIME]}


def test_the_manuals_examples_run_in_one_program_and_an_edit_is_refused(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    smaller = (
        'budget = {"trials": 3, "replicates": 2, "confirmation_replicates": 2, "finalists": 1}'
    )
    code = re.sub("budget = .*", smaller, code).replace('"samples": 200', '"samples": 60')
    (tmp_path / "script.py").write_text(f"""{code}
assert result.report.is_file() and result.guidelines and len(result.replicates)
def knn(x, y, *, n_neighbors=3):
    return 0.0
space = {{"method": knn, "n_neighbors": {{"low": 1, "high": 50, "log": True}}}}
try:
    studyrun.run({{"name": "knn", "budget": budget, "space": space, "regime": [regime]}})
except studyrun.UsageError as error:
    print(error)
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "object:knn was edited" in done.stdout
    for name, knob in (("knn", "n_neighbors"), ("anchored", "beta")):
        folder = tmp_path / "results" / name
        replicates = pd.read_parquet(folder / "replicates.parquet")
        assert replicates[knob].nunique() > 1
        assert knob in (folder / "report.html").read_text()
        assert knob in json.dumps(json.loads((folder / "guidelines.json").read_text()))
        client, _, _ = mirrored(f"sqlite:///{folder.parent}/mlflow.db", name)
        runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        logged = {float(run.data.params[knob]) for run in runs if knob in run.data.params}
        assert logged == set(replicates[knob].dropna())


def test_a_dict_means_what_its_file_would(tmp_path):
    study = load_study(study_of({"variant": [VARIANTS["smile"], "mine"], "clip": range(1, 4)}))
    (tmp_path / "mine.toml").write_text(study.source)
    assert load_study(tmp_path / "mine.toml").meaning() == study.meaning()
    assert tomllib.loads(study.source)["space"] == {"variant": ["smile", "mine"], "clip": [1, 2, 3]}


def test_a_knob_is_drawn_only_with_the_part_that_declares_it():
    share = {"low": 0.1, "high": 1}
    space = {"method": ["neural", constant], "variant": ["smile", ANCHORED], "clip": share}
    [regime] = load_study(study_of(space | {"beta": share, "level": share})).regimes
    search = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = set()
    for trial in (search.ask() for _ in range(30)):
        recipe = regime.space.suggest(trial)
        assert trial.params.keys() <= recipe.knobs.keys()
        drawn.add(tuple(knob for knob in ("clip", "beta", "level") if knob in trial.params))
    assert drawn == {("clip",), ("beta",), ("level",)}


def test_the_path_to_a_winner_takes_its_own_knobs():
    [regime] = load_study(study_of({"width": [8, 16]})).regimes
    winner = studyrun.Recipe(variant=ANCHORED, beta=2, width=8)
    [(first, _), (second, reached)] = follow_ups.path(winner, regime.unseen)
    assert (first, second, reached) == ("critic", "bound", winner)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"regime": [REGIME]}, "name is required"),
        (study_of({"width": [8, 16]}, name="../up"), "usable as a folder's name"),
        (study_of({"method": constant, "levle": [1, 2]}), "Did you mean 'level'"),
        (study_of({"variant": ANCHORED, "beta": [-1, 1]}), "beta must be a number of at least 0"),
        (study_of({"variant": [constant, "mine"]}), "object:constant must be a Variant"),
        (study_of({"method": [lambda x, y: 0, lambda x, y: 1]}), "two different objects"),
        (study_of({"width": [8, object()]}), "has no name"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, study, message):
    with pytest.raises(UsageError, match=message):
        studyrun.run(study, tmp_path)
    assert not list(tmp_path.iterdir())


def test_measure_takes_objects():
    @dataclass(frozen=True)
    class Copy(Task):
        nats: float

        def sample(self, rows, rng):
            return Pairs(*rng.normal(size=(2, rows, 1)))

        def truth(self):
            return Truth(self.nats)

    found = studyrun.measure(Copy(nats=2), constant, level=1.5, replicates=3)
    assert (found.estimates, found.nmse) == ([1.5] * 3, 0.25**2)
    assert "constant with level = 1.5" in str(found)
    assert studyrun.measure(Copy, constant, nats=1, replicates=2).nmse == 0.25
