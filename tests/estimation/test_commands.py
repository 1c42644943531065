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

from studyrun.cli import main
from studyrun.registry import UserCode
from studyrun.tuning.plan.study_file import load_study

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


def test_json_and_a_report_go_together(studyrun):
    line = "estimate t.csv --x '<script>' --y =1+1 --recipe cca --json --report page.html"
    assert strictly(studyrun(line))["verdict"] in Path("page.html").read_text()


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


@pytest.mark.slow
def test_the_manual_leads_from_init_to_a_guideline(studyrun):
    starting, running, advising = re.findall(r"```sh\n(studyrun init.*?)```", MANUAL, re.DOTALL)[
        0
    ].splitlines()
    assert running in studyrun(starting.removeprefix("studyrun "))
    smaller = ["--trials", "2", "--replicates", "2", "--set", "follow_ups=false"]
    subprocess.run([sys.executable, "-m", *running.split(), *smaller], check=True, timeout=400)
    found = strictly(studyrun(f"{advising.removeprefix('studyrun ')} --json"))
    assert (found["regime"], found["outside"]) == ("skewed-signal", False)
    assert found["relative_error"]["value"] < 0.6


def test_rank_keeps_names_as_text_and_replaces_its_own_files(studyrun):
    found = json.loads(studyrun("rank t.csv --target =1+1 --columns <* --json"))
    assert [row["column"] for row in found["ranking"]] == ["<script>"]
    for _ in range(2):
        studyrun("rank t.csv --csv pairs.csv --heat-map pairs.svg")
    assert "'=1+1" in set(pd.read_csv("pairs.csv").other)
    assert "&lt;script&gt;" in Path("pairs.svg").read_text()


def test_an_estimator_that_prints_spoils_no_json(studyrun):
    Path("own.py").write_text("def chatty(x, y):\n    print('working')\n    return 0.5\n")
    measuring = "measure --quantity mi --n 2 --noise 1 --replicates 2"
    for line in "estimate t.csv --x '<script>' --y =1+1", measuring:
        assert strictly(studyrun(f"{line} --recipe own.py:chatty --json"))


def test_unpack_names_the_study_that_was_meant(studyrun):
    assert "Did you mean 'guidelines'" in studyrun("unpack guidlines", status=2)
