"""The manual, against the code."""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
from harness import studyrun

from studyrun.cli import app
from studyrun.estimators.recipe import KNOBS, load_recipe
from studyrun.estimators.variants import VARIANTS
from studyrun.tasks import TASKS
from studyrun.tasks.catalogue import KEPT_OUT, SEARCHED
from studyrun.tasks.maps import MAPS
from studyrun.tuning.plan.study_file import load_study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "dashboards/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings
            ]


def test_every_variant_and_knob_is_documented():
    text = (ROOT / "docs" / "estimators.md").read_text()
    rows = {
        name: line
        for line in text[: text.index("## Critics")].splitlines()
        if line.startswith("| `")
        for name in re.findall(r"`(.*?)`", line.split(" | ")[0])
    }
    assert rows.keys() == VARIANTS.keys()
    for name, variant in VARIANTS.items():
        assert f"| {variant.kind.name.lower()} |" in rows[name]
        assert all(f"`{knob.name}`" in rows[name] for knob in variant.knobs)
        assert ("†" in rows[name]) == variant.stops_on_loss
    assert all(f"| `{knob}` |" in text for knob in KNOBS)


def test_the_example_files_load(tmp_path):
    path = tmp_path / "example.toml"
    path.write_text("\n".join(examples("study-file.md", "toml")))
    study = load_study(str(path))
    assert (len(study.regimes), len(study.grids)) == (2, 1)
    path.write_text(examples("estimators.md", "toml")[0])
    assert load_recipe(str(path)).clip == 5


def test_the_python_examples_run(tmp_path):
    core, parts, critic = examples("architecture.md", "python")
    truth = subprocess.check_output([sys.executable, "-c", core], text=True).split()[0]
    assert float(truth) == pytest.approx(0.58503563)
    (tmp_path / "parts.py").write_text(parts)
    (tmp_path / "critic.py").write_text(critic)
    for command in examples("architecture.md", "sh"):
        printed = studyrun(tmp_path, *shlex.split(command)[1:]).stdout
        assert float(re.search(r"mean +(\S+)", printed)[1]) == pytest.approx(0.805, abs=0.1)


def test_the_ranking_and_the_density_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("ranking.md", "python")), {})
    assert "['bmi' 's4' 's5']" in capsys.readouterr().out
    assert (tmp_path / "pairs.png").exists()
    exec(examples("density.md", "python")[0], names := {})
    assert names["found"].certified < names["found"].low < 16.3 < names["found"].high


@pytest.mark.slow
def test_the_comparison_example_runs(tmp_path):
    (tmp_path / "example.py").write_text(examples("compare.md", "python")[0])
    printed = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, text=True)
    assert len(re.findall(r"^(Mine|KSG|Gaussian) +(un)?tuned", printed, re.MULTILINE)) == 5
    (tmp_path / "file.toml").write_text(examples("compare.md", "toml")[0])
    assert len(load_study(tmp_path / "file.toml").regimes) == 4


def test_the_training_loop_finds_its_truth(capsys):
    exec("import torch; torch.manual_seed(0)\n" + examples("training-loop.md", "python")[0], {})
    estimates = list(map(float, capsys.readouterr().out.split()))
    assert sum(estimates[-50:]) / 50 == pytest.approx(0.8, abs=0.07)


@pytest.mark.slow
def test_a_first_study_goes_as_told(tmp_path):
    (tmp_path / "first.toml").write_text(examples("first-study.md", "toml")[0])
    lines = "".join(examples("first-study.md", "sh")).splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    printed = [studyrun(tmp_path, *own[1:]).stdout for own in commands if own[0] == "studyrun"]
    assert "nMSE" in printed[-1]
    # The command that the report gives, as a reader would copy it.
    report = (tmp_path / "results/first/report.html").read_text()
    [command] = re.findall("<pre>studyrun (measure .*?)</pre>", report)
    assert "nMSE" in studyrun(tmp_path, *shlex.split(command), "--replicates", 2).stdout
    [guideline] = json.loads((tmp_path / "results/first/guidelines.json").read_text())["guidelines"]
    assert tomllib.loads((tmp_path / "recipe.toml").read_text()) == guideline["recipe"]


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_help_has_an_example_that_the_command_accepts(name):
    command = typer.main.get_command(app).commands[name]
    found = re.findall(rf"Example: studyrun {name}\b(.*)", command.help)
    assert found
    for arguments in found:
        assert command.make_context(name, shlex.split(arguments)).params


def test_make_help_lists_every_target_that_the_manual_names():
    listed = subprocess.check_output(["make", "help"], cwd=ROOT, text=True)
    named = {own for page in PAGES for own in re.findall(r"`make (\w+)", page.read_text())}
    assert named <= set(re.findall(r"make (\w+)", listed))


def test_auto_ships_with_the_settings_that_its_published_study_chose():
    [guideline] = json.loads((ROOT / "dashboards/auto/guidelines.json").read_text())["guidelines"]
    assert load_recipe("auto").to_dict() == guideline["recipe"]
    assert guideline["unseen"]["case"] == sorted(KEPT_OUT)
    assert guideline["searched"]["case"] == sorted(SEARCHED)


def test_every_task_and_map_is_documented():
    text = (ROOT / "docs" / "study-file.md").read_text()
    assert [name for name in [*TASKS, *MAPS] if f"| `{name}` |" not in text] == []
