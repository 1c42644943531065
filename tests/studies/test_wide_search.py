"""Racing, cost, follow-ups and tables of data, with real trials run in this process."""

import json
import math
import re
from dataclasses import replace
from itertools import compress

import numpy as np
import optuna
import pandas as pd
import pytest
from harness import TINY, studyrun, write_study
from synthetic import measurement

from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe
from studyrun.registry import UserCode
from studyrun.reporting.html_page import as_html
from studyrun.tasks.cell import Cell
from studyrun.tuning.analysis.knobs import pareto_front
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.plan import follow_ups
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.racing import has_lost, rounds
from studyrun.tuning.record import Record
from studyrun.tuning.report.page import study_page
from studyrun.tuning.report.views import publish
from studyrun.tuning.search.proposals import Proposer
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.search.worker import measure_jobs, run_jobs

WIDE = """
objectives = ["error", "cost"]

[budget]
trials = 12
replicates = 4
confirmation_replicates = 8
finalists = 1

[space]
variant = "infonce"
critic = "quadratic"
negatives = 7
width = 4
depth = 1
readout = "midpoint"
debias = [false, true]
learning_rate = { low = 0.001, high = 3, log = true }
stopping = "fixed"
max_epochs = 2

[[regime]]
name = "mi"
task = "gaussian-mean"
quantity = "mi"
n = 3
samples = 400
search = { noise = [0.3, 0.6] }
confirm = { noise = 0.4 }
"""

TABLE = """
[budget]
trials = 3
replicates = 2
confirmation_replicates = 4
finalists = 1

[space]
critic = "quadratic"
width = 8
learning_rate = { low = 0.001, high = 0.01 }
max_epochs = 5

[[regime]]
name = "mine"
task = "table"
file = "data.csv"
x = "dose, site"
y = "response"
"""


def study_in(folder, text):
    return load_study(str(folder / write_study(folder, text)))


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    study = study_in(folder, WIDE)
    record = Record.of(study, folder)
    scheduler, propose = Scheduler(study, record), Proposer(study, record)
    while trial := scheduler.start(propose):
        record.finish(trial, run_jobs([trial.job], UserCode(), 1, 0)[0])
        scheduler.finished(trial)
    return Record(folder)


def test_a_race_drops_nothing_that_is_clearly_better_than_its_winner(record):
    proposals = [trial for trial in record.trials if trial.job.proposed]
    best = min(proposals, key=lambda trial: trial.objective)
    dropped = [trial for trial in proposals if trial.dropped]
    assert dropped
    assert not best.dropped
    for trial in dropped:
        full = measure_jobs([replace(trial.job, rival=None)], UserCode(), "cpu")[0]
        assert np.mean([math.log(cell.nmse) for cell in full]) > best.objective - math.log(2)


@pytest.mark.parametrize(("worse", "least", "most"), [(0.1, 0, 0.03), (1, 0.5, 0.8), (10, 0.99, 1)])
def test_how_often_a_race_is_lost(worse, least, most):
    rng, lost = np.random.default_rng(0), []
    for _ in range(500):
        rival, own = rng.normal(0, 0.01, (2, 2, 16))
        so_far = (own[:, : numbers.stop] * math.sqrt(worse) for numbers in list(rounds(16))[:-1])
        cells = ([measurement({"samples": 9}, 1.0, 1 + e) for e in errors] for errors in so_far)
        lost.append(any(has_lost(found, rival) for found in cells))
    assert least <= np.mean(lost) <= most


def test_the_front_is_optunas_own(record):
    search = optuna.load_study(study_name="mi/search", storage=record.storage)
    [regime] = Findings.of(record).regimes
    near = [not t.far_behind for t in regime.trials if t.job.proposed and t.succeeded]
    front = pareto_front(list(compress(regime.proposals, near)))
    theirs = sorted(trial.values[1] for trial in search.best_trials)
    assert [point.seconds for point in front] == pytest.approx(theirs)


def test_the_path_runs_from_the_paper_recipe_to_the_winner(record):
    guideline = Findings.of(record).regimes[0].guideline.confirmation
    names = [step.name for step in guideline.path]
    assert names == ["paper", "paper-honest", "+ critic", "+ bound", "+ optimiser", "+ read-out"]
    product = math.prod(step.ratio.value for step in guideline.path)
    assert product == pytest.approx(guideline.finalist.ratio_to_paper.value)
    changes = {knob: value for step in guideline.path[2:] for knob, value in step.changes.items()}
    assert Recipe(**changes).to_dict().items() >= guideline.finalist.recipe.items()


def test_the_report_has_plain_baselines_and_a_budget(record):
    findings = Findings.of(record)
    guideline = findings.regimes[0].guideline.confirmation
    assert [own.result.label for own in guideline.plain] == ["ksg", "cca"]
    assert [level.samples for level in guideline.budget.levels] == [25, 100, 400, 1600]
    assert guideline.budget.ceiling == pytest.approx(math.log(33))
    page = as_html(study_page(findings))
    for heading in "From the paper's settings", "How many samples", "no cheaper one beats":
        assert heading in page


def test_a_step_that_cannot_run_alone_is_taken_with_a_later_one():
    cell = Cell.from_table(
        {"task": "dense-gaussian", "dimension": 1, "correlation": 0.5, "samples": 100}
    )
    winner = Recipe(batch_fraction=0.6, folds=5, ensemble=2)
    assert [name for name, _ in follow_ups.path(winner, [cell])] == [
        "optimiser and splits",
        "ensemble",
    ]


def test_a_recipe_that_was_seen_is_not_fitted_again(tmp_path):
    study = study_in(tmp_path, WIDE.replace("{ low = 0.001, high = 3, log = true }", "0.01"))
    record = Record.of(study, tmp_path)
    scheduler, propose, fitted = Scheduler(study, record), Proposer(study, record), 0
    while (trial := scheduler.start(propose)).job.stage == "search":
        known = scheduler.known_outcome(trial)
        fitted += trial.job.proposed and not known
        record.finish(
            trial, known or run_jobs([replace(trial.job, replicates=4)], UserCode(), 1, 0)[0]
        )
        scheduler.finished(trial)
    assert fitted == 2


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    dose, site = rng.normal(size=1200), rng.choice(["north", "south"], 1200)
    response = 1e4 * (0.8 * dose + 0.6 * rng.normal(size=1200))
    pd.DataFrame({"dose": dose, "site": site, "response": response}).to_csv(
        tmp_path / "data.csv", index=False
    )
    return tmp_path


@pytest.mark.slow
def test_a_table_is_searched_for_a_lower_bound_and_a_costly_proposal_is_given_up(table):
    slow = TINY[TINY.index("[[regime]]") :] + "space = { stopping = 'fixed', max_epochs = 100000 }"
    text = TABLE.replace("finalists = 1", "finalists = 1\nproposal_seconds = 6") + slow
    printed = studyrun(table, "run", write_study(table, text), "--trials", 2, status=3).stdout
    assert "This is not an MSE" in printed
    assert "no proposal finished within proposal_seconds" in " ".join(printed.split())
    assert "failed" not in printed
    [found] = json.loads((table / "results/tiny/guidelines.json").read_text())["lower_bounds"]
    assert 0.3 < found["nats"]["low"] < 0.511 < found["nats"]["high"] + 0.05
    assert found["recipe"]["readout"] == "infonce"
    (table / "data.csv").write_text((table / "data.csv").read_text().replace("north", "south"))
    assert "data.csv was edited" in studyrun(table, "run", "tiny.toml", status=2).stderr


def test_a_tables_halves_share_no_row_and_no_read_out_may_inflate_it(table):
    [regime] = study_in(table, TABLE).regimes
    rng = np.random.default_rng(0)
    halves = [cell.task.sample(cell.samples, rng).y for cell in regime.seen + regime.unseen]
    assert len(np.unique(halves)) == 1200
    for knob in "debias = true", 'readout = "midpoint"', 'method = "auto"':
        with pytest.raises(UsageError, match="held-out lower bound"):
            study_in(table, TABLE.replace("width = 8", knob))


def test_publishing_keeps_text_as_text_and_links_every_figure(record, tmp_path):
    renamed = Record(record.folder)
    renamed.header["study"]["title"] = "<script> *x* | $y$"
    publish(renamed, tmp_path)
    page = (tmp_path / "README.md").read_text()
    assert page.startswith(r"# &lt;script> \*x\* \| \$y\$")
    figures = re.findall(r"\]\((figure-\d+\.svg)\)", page)
    assert sorted(figures) == sorted(path.name for path in tmp_path.glob("*.svg")) != []
