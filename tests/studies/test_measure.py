import json

import numpy as np
import pytest
from harness import studyrun

CELL = ["measure", "--task", "gaussian-mean", "--n", 8, "--samples", 100, "--replicates", 3]
MI = [*CELL, "--quantity", "mi", "--noise", 0.2]
CMI = [*CELL, "--quantity", "cmi", "--noise", 0.2]


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_has_the_estimates_and_their_error(tmp_path):
    found = strictly(studyrun(tmp_path, *MI, "--recipe", "paper", "--seed", 1, "--json").stdout)
    truth = 0.5 * np.log(1 + 1 / (8 * 0.04))
    assert found["truth"] == pytest.approx(truth)
    assert found["nmse"] == pytest.approx(np.mean((np.array(found["estimates"]) / truth - 1) ** 2))
    assert found["floor_nmse"] == pytest.approx((1 - np.exp(-2 * truth)) / 100 / truth**2)
    assert (len(found["estimates"]), found["fit_seconds"] > 0) == (3, True)
    assert list(tmp_path.iterdir()) == []


def test_an_infinite_truth_runs_and_gives_nulls(tmp_path):
    found = strictly(studyrun(tmp_path, *CELL, "--quantity", "mi", "--noise", 0, "--json").stdout)
    assert (found["truth"], found["nmse"], found["floor_nmse"]) == (None, None, None)
    assert np.isfinite(found["estimates"]).all()


def test_flags_override_a_recipe_file(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "paper"\nvariant = "smile"\nclip = 3\nwidth = 9\n')
    flags = ["--recipe", "mine.toml", "--tau", 4, "--contexts", "all", "--set", "depth=1"]
    printed = studyrun(tmp_path, *CMI, *flags).stdout
    assert "SMILE with τ = 4, batch fraction = 0.1, M₀ = M (L = 1)" in printed
    assert "width = 9, depth = 1 and protocol = holdout" in printed


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*MI, "--recipe", "smile", "--clip", 0], "clip must be a number above 0, got 0.0"),
        ([*MI, "--clip", 3], "clip = 3.0 has no effect with variant = 'mine'"),
        ([*CMI, "--contexts", 101], "(M₀ ≤ M), got 101"),
        ([*MI, "--batch-fraction", 0.01], "a batch of 1"),
        ([*MI, "--recipe", "papr"], "Did you mean 'paper'?"),
        ([*MI, "--recipe", "absent.toml"], "absent.toml: cannot be read"),
        ([*MI, "--replicates", 0], "replicates must be"),
        ([*MI, "--set", "widht=3"], "Did you mean 'width'?"),
        (CELL, "quantity is required"),
        (["run", "quik"], "Did you mean 'quick'?"),
        (["run", "quick", "--trials", 0], "trials must be a whole number from 1"),
        (["report", "quick"], "holds no study"),
        (["ui"], "holds no MLflow database"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(tmp_path, arguments, words):
    done = studyrun(tmp_path, *arguments, status=2)
    assert words in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert list(tmp_path.iterdir()) == []


def test_a_tasks_setting_wins_over_a_knob_of_that_name(tmp_path):
    flags = "--task uniform-noise --set width=0.5 --set map=warp --recipe ksg --replicates 3 --json"
    found = json.loads(studyrun(tmp_path, "measure", *flags.split()).stdout)
    assert (found["cell"]["width"], found["cell"]["map"]) == (0.5, "warp")
    assert found["estimates"] == pytest.approx([found["truth"]] * 3, abs=0.15)
