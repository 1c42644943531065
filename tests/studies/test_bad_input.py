"""A user's task that breaks its contract, and files that would exhaust the machine."""

from pathlib import Path

import pytest
from harness import TINY, outcomes, studyrun

TASK = """
from dataclasses import dataclass

import numpy as np

from studyrun.tasks import Pairs, Task, Truth


@dataclass(frozen=True)
class Mine(Task):
    level: int = 1
    width: int = 2

    def truth(self):
        return Truth(0.1 * self.level)

    def sample(self, rows, rng):
        x, y = rng.normal(size=(2, rows, self.width))
        return Pairs(x, y)
"""
REGIME = """
[[regime]]
name = "mine"
task = "mine.py:Mine"
samples = 40
search = { level = [1, 2] }
confirm = { level = 3 }
"""
MEASURE = "measure --task mine.py:Mine --samples 200 --replicates 2 --recipe"


def write(folder, old, new):
    (folder / "mine.py").write_text(TASK.replace(old, new))
    (folder / "mine.toml").write_text(TINY[: TINY.index("[[regime]]")] + REGIME)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("(2, rows,", "(2, rows // 2,", "x of shape (3, 2). Give it a shape of (7, columns)"),
        ("(2, rows,", "(2, 2 * rows,", "x of shape (14, 2)"),
        ("Pairs(x, y)", "Pairs(x.T, y.T)", "as with x.T"),
        ("Pairs(x, y)", "Pairs(x, y[:, 0])", "as with y[:, None]"),
        ("Pairs(x, y)", "Pairs(x, y[:, :0])", "y of shape (7, 0)"),
        ("Pairs(x, y)", "Pairs(x, np.where(y > 0, y, np.nan))", "NaN or infinity in"),
        ("Pairs(x, y)", "Pairs(x * 1j, y)", "x of type complex128"),
        ("Pairs(x, y)", "np.hstack([x, y])", "one ndarray. Return Pairs(x, y)"),
        ("Pairs(x, y)", "Pairs(x, z)", 'not defined"). Mend line 19 of'),
        ("Truth(0.1 * self.level)", "0.1", "truth() returned 0.1"),
    ],
)
def test_a_bad_task_is_refused_before_anything_runs(cli, tmp_path, old, new, words):
    write(tmp_path, old, new)
    for line in "run mine.toml", "submit mine.toml", f"{MEASURE} cca --set map=warp":
        [said] = cli(line, status=2).splitlines()
        assert "the task Mine(level=1, width=2) is at fault" in said
        assert words in said
    assert not Path("results").exists()


@pytest.mark.parametrize("recipe", ["mine", "cca", "cca --set map=rotate"])
@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ("Pairs(x[:100], y[:100])", "x of shape (100, 2)"),
        ("Pairs(x, y if rows < 100 else y + np.inf)", "NaN or infinity"),
        ("Pairs(x, y[:, : 1 + (rows > 100)])", "the same columns every time"),
    ],
)
def test_every_later_draw_is_checked_too(cli, tmp_path, recipe, returned, words):
    write(tmp_path, "Pairs(x, y)", returned)
    assert words in cli(f"{MEASURE} {recipe}", status=2)


def test_a_bad_draw_in_a_trial_stops_the_study_and_no_recipe_is_published(tmp_path):
    write(tmp_path, "Pairs(x, y)", "Pairs(x, y if rows < 40 else y * np.nan)")
    done = studyrun(tmp_path, "run", "mine.toml", status=2)
    assert "is at fault: sample(40, rng) returned NaN" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    folder = tmp_path / "results" / "mine"
    assert ({path.name for path in folder.glob("[!.]*")}, outcomes(folder)) == ({"optuna.db"}, {})


@pytest.mark.parametrize(
    "knobs",
    [
        "width = 4096, depth = 16, ensemble = 32",
        "width = 4096, depth = 8, critic = 'separable'",
        "base = 'auto', width = 4096, depth = 16",
    ],
)
def test_a_model_too_large_is_refused_without_being_built(cli, knobs):
    cell = "task = 'correlated-gaussian'\ndimension = 1\ninformation = 1\nsamples = 100"
    Path("large.toml").write_text(f"[[grid]]\nname = 'g'\n{cell}\nrecipes.large = {{ {knobs} }}")
    assert "the limit is 200,000,000. Lower width" in cli("run large.toml --dry-run", status=2)


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a = " + "{a=" * 5000,
        "a." * 5000 + "a = 1",
        "a." * 30 + "a=1",
    ],
    ids=["arrays", "tables", "keys", "a few keys"],
)
def test_deeply_nested_toml_gets_one_message(cli, text):
    Path("deep.toml").write_text(text)
    for line in "run deep.toml", "measure --quantity mi --n 2 --noise 1 --recipe deep.toml":
        assert cli(line, status=2).startswith("error: deep.toml: is nested more than 20 levels")
    assert "seed must be" in cli(f"run quick --set 'seed={text.partition('=')[2]}x'", status=2)


def test_an_interrupted_refit_says_to_go_on_without_that_flag(cli, monkeypatch):
    def interrupt(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr("studyrun.gap_bounds.run.fit_missing", interrupt)
    assert "same command without --refit" in cli("bounds ridge --n 5 --refit", status=130)
    assert "same command goes on" in cli("bounds ridge --n 5", status=130)
