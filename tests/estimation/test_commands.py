"""`estimate`, `advise` and `init` as a user meets them, and the manual's examples."""

import json
import math
import re
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import measurement, trial

from studyrun.cli import main
from studyrun.estimators.recipe import Recipe, load_recipe
from studyrun.files import strict_json
from studyrun.registry import UserCode
from studyrun.tuning.advice import published
from studyrun.tuning.analysis.export import guidelines_table
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.trial import BASELINES

MANUAL = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text()
X, NOISE = np.random.default_rng(0).normal(size=(2, 200))
Y = 0.8 * X + 0.6 * NOISE


@pytest.fixture
def studyrun(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    pd.DataFrame({"<script>": X, "=1+1": Y, "copy": X}).to_csv("t.csv", index=False)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["studyrun", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed
        return printed.err if status else printed.out

    return run


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_is_strict_even_at_the_ceiling(studyrun):
    found = strictly(studyrun("estimate t.csv --x '<script>' --y copy --json"))
    assert (found["high"], found["verdict"]) == (None, "near the ceiling")
    assert "at least" in found["warnings"][0]


def test_bits_and_a_named_recipe(studyrun):
    found = strictly(studyrun("estimate t.csv --x copy --y =1+1 --recipe cca --bits --json"))
    assert found["value"] == pytest.approx(-0.5 * math.log2(1 - np.corrcoef(X, Y)[0, 1] ** 2), 0.02)
    assert found["columns"] == {"x": ["copy"], "y": ["=1+1"]}


def test_names_stay_text_in_the_report(studyrun):
    studyrun("estimate t.csv --x '<script>' --y =1+1 --recipe cca --report page.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(Path("page.html").read_text())
    assert ("script" in tags, "img" in tags) == (False, True)
    assert {"<script>", "=1+1", "Verdict: dependent."} <= set(texts)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("estimate none.csv --x a --y b", "none.csv: cannot be read: No such file"),
        ("estimate t.csv --x copy --y =1+1 --report t.csv", "a file that ends in .html"),
        ("estimate t.csv --x copy --y =1+1 --report no/r.html", "no folder no"),
        ("estimate t.csv --x copy --y =1+1 --recipe smiel", "Did you mean 'smile'"),
        ("estimate t.csv --x copy --y =1+1 --given copy", "in x and in given"),
        ("advise --samples 0", "samples must be a whole number"),
        ("advise --samples 9 --findings t.csv", "is not a study's guidelines.json"),
        ("init t.csv/study", "cannot write in t.csv/study"),
    ],
)
def test_a_mistake_gets_one_message(studyrun, line, message):
    [said] = studyrun(line, status=2).splitlines()
    assert message in said


def regime(name, width, spread, **settings):
    """Its winner's estimates are `spread` off a truth of 1, so that is its relative error."""

    def cells(error, **more):
        estimates = 1 + error * np.resize([1, -1], 10)
        varied = [{**settings, **more, key: value} for value in (0.1, 0.2, 0.3)]
        return [measurement(cell, 1.0, estimates) for cell in varied]

    key = "noise" if "n" in settings else "information"
    trials = [trial(label, cells(0.9), "confirmation", 1) for label in BASELINES]
    trials.append(trial("proposal 1", cells(spread), "confirmation", 1, width=width))
    if name == "mi 50":
        larger = cells(spread / 4, samples=16_000)[2:]
        trials.append(trial("proposal 1", larger, "budget", 1, width=width))
    meaning = {"search": {key: [0.1, 0.2]}, "confirm": {key: [0.3]}, "space": {}}
    return RegimeFindings.of(name, {**settings, **meaning}, trials)


@pytest.fixture
def findings(studyrun, monkeypatch):
    learner, general = {"task": "gaussian-mean"}, {"task": "correlated-gaussian"}
    regimes = [
        regime("mi 5", 11, 0.1, **learner, quantity="mi", n=5, samples=1000),
        regime("mi 50", 12, 0.2, **learner, quantity="mi", n=50, samples=1000),
        regime("cmi", 13, 0.3, **learner, quantity="cmi", n=5, samples=1000),
        regime("small\n<script>", 14, 0.4, **general, dimension=2, samples=200),
        regime("large", 15, 0.5, **general, dimension=20, samples=20_000),
    ]
    header = {"study": {"name": "=1+1", "report": "standard"}, "meaning": {"seed": 0}}
    path = Path("guidelines.json")
    path.write_text(strict_json(guidelines_table(Findings(header, [], regimes, []))))
    monkeypatch.setattr(published, "shipped_findings", lambda: {"wide": path})


@pytest.mark.parametrize(
    ("question", "width", "error", "outside"),
    [
        ("--n 8 --samples 1000", 11, 0.1, None),
        ("--n 30 --samples 1000 --dimension 1", 12, 0.2, None),
        ("--n 50 --samples 10000", 12, 0.05, None),
        ("--n 500 --samples 1000", 12, 0.2, "N = 500 lies outside what was studied, N = 5 to 50"),
        ("--n 5 --samples 1000 --dimension 3", 11, 0.1, "dimension = 3 lies outside"),
        ("--quantity CMI --n 5 --budget 50", 13, 0.3, "M = 50 lies outside"),
        ("--samples 1000 --dimension 3 --findings .", 14, 0.4, None),
        ("--samples 5000 --dimension 10 --findings wide", 15, 0.5, None),
        ("--samples 20000 --regime cmi", 13, 0.3, "M = 20,000 lies outside"),
    ],
)
def test_advice_is_the_nearest_guideline(studyrun, findings, question, width, error, outside):
    found = strictly(studyrun(f"advise {question} --json"))
    assert load_recipe(found["recipe_file"]) == Recipe(width=width)
    assert found["relative_error"]["value"] == pytest.approx(error)
    assert [cell["rmse"] for cell in found["evidence"]] == pytest.approx([error])
    assert found["outside"] == bool(outside)
    assert not outside or outside in found["warnings"][0]


def test_advice_gives_the_budget_for_an_error(studyrun, findings):
    # The error falls as 1/√M, from 20% at 1,000 rows.
    assert "10% takes about 4,000 rows" in " ".join(studyrun("advise --n 50 --samples 99").split())


def test_an_estimate_can_follow_a_study_of_a_table(studyrun):
    bounds = [{"regime": name, "recipe": {"method": name}} for name in ("cca", "ksg")]
    table = {"format_version": 1, "guidelines": [], "lower_bounds": bounds}
    Path("found.json").write_text(json.dumps(table))
    line = "estimate t.csv --x copy --y =1+1 --recipe found.json --json"
    assert "--regime must be one of cca, ksg" in studyrun(line, status=2)
    assert strictly(studyrun(f"{line} --regime ksg"))["method"] == "ksg"


def test_the_error_is_that_at_the_nearest_n(studyrun, findings):
    table = json.loads(Path("guidelines.json").read_text())
    small, large = (own["confirmation"]["finalist"]["cells"] for own in table["guidelines"][:2])
    small += large
    Path("guidelines.json").write_text(json.dumps({**table, "guidelines": table["guidelines"][:1]}))
    found = strictly(studyrun("advise --n 40 --samples 1000 --json"))
    assert found["relative_error"] == {"value": pytest.approx(0.2), "low": None, "high": None}
    assert found["warnings"][0] == "You have N = 40, and this was measured at N = 50."


def test_advice_names_its_evidence_and_overwrites_no_recipe(studyrun, findings):
    Path("recipe.toml").write_text("width = 3\n")
    said = " ".join(studyrun("advise --n 8 --samples 1000").split())
    assert "error of 10 (10 to 10) percent of the truth" in said
    assert "'mi 5' of the study '=1+1': 10 fresh draws" in said
    assert "You have N = 8, and this was measured at N = 5." in said
    assert (load_recipe("recipe.toml").width, load_recipe("recipe-2.toml").width) == (3, 11)
    assert "not of 'ismi'" in studyrun("advise --quantity ismi --samples 100", status=2)


def test_an_estimate_can_follow_a_studys_guideline(studyrun, findings):
    line = "estimate t.csv --x copy --y =1+1 --recipe guidelines.json --json"
    found = strictly(studyrun(line))
    assert found["recipe"]["width"] == 14
    assert "dimension = 1 lies outside" in found["warnings"][-1]


def test_init_overwrites_nothing(studyrun):
    studyrun("init mine")
    assert load_study("mine/mine.toml").files.keys() == {"task.py"}  # what `submit` uploads
    Path("mine/task.py").write_text("edited")
    assert "already exists" in studyrun("init mine/other.toml", status=2)
    assert Path("mine/task.py").read_text() == "edited"


def test_the_starting_tasks_truth(studyrun):
    studyrun("init .")
    task = UserCode().load("task.py:SkewedSignal")(noise=0.7, dimension=2)
    x, y = task.sample(100_000, np.random.default_rng(0))
    joint = np.corrcoef(x, np.log(y), rowvar=False)
    assert task.truth().value == pytest.approx(-0.5 * np.linalg.slogdet(joint)[1], abs=0.01)


def test_the_manual_leads_from_a_public_table_to_a_verdict(studyrun):
    making, estimating = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)[0].splitlines()
    exec(shlex.split(making)[-1])
    lines = studyrun(estimating.removeprefix("studyrun ")).splitlines()
    assert lines[1].split() == ["verdict", "dependent"]
    # A linear fit explains 50% of the target's variance.
    assert float(lines[0].split()[1]) == pytest.approx(-0.5 * math.log(1 - 0.5), abs=0.05)
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names := {})
    assert names["found"].low < -0.5 * math.log(1 - 0.8**2) < names["found"].high


def test_the_manual_leads_from_init_to_a_guideline(studyrun):
    starting, running, advising = re.findall(r"```sh\n(studyrun init.*?)```", MANUAL, re.DOTALL)[
        0
    ].splitlines()
    assert running in studyrun(starting.removeprefix("studyrun "))
    smaller = ["--trials", "2", "--replicates", "2"]
    subprocess.run([sys.executable, "-m", *running.split(), *smaller], check=True, timeout=400)
    found = strictly(studyrun(f"{advising.removeprefix('studyrun ')} --json"))
    assert (found["regime"], found["outside"]) == ("skewed-signal", False)
    assert found["relative_error"]["value"] < 0.6
