"""Resuming from every point at which a kill could land, with trials run in this process."""

import math
from collections import Counter
from itertools import count

import optuna
import pytest
from harness import TASKS, TINY, grid, write_study
from optuna.storages import RDBStorage
from synthetic import measurement

from studyrun.errors import UsageError
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.record import FORMAT_VERSION, Record
from studyrun.tuning.recorded_recipes import can_drift
from studyrun.tuning.report.page import provenance_section
from studyrun.tuning.search import proposals
from studyrun.tuning.search.proposals import Proposer
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Outcome

WRITES = ("create_new_trial", "set_trial_param", "set_trial_user_attr", "set_trial_state_values")
PLACE = {"device": "cpu", "processor": "none", "threads": 1, "torch": "none"}


class Killed(BaseException):
    pass


def drive(study, folder, ran, seconds=0.0):
    """Smaller batch fractions score better."""
    record = Record.of(study, folder)
    scheduler, propose = Scheduler(study, record), Proposer(study, record)
    while scheduler.keep_time(seconds * len(ran), 1) or (trial := scheduler.start(propose)):
        job, error = trial.job, trial.job.recipe.get("batch_fraction", 0.5)
        found = [measurement(cell, 1.0, [1 + error] * job.replicates) for cell in job.cells]
        assert trial.id not in [other.id for other in record.trials if other.outcome]
        ran.append(trial.id)
        record.finish(trial, Outcome(found, seconds=seconds * job.work / 240, place=PLACE))
        scheduler.finished(trial)
    assert scheduler.left == 0
    return record


def study_in(folder, text=TINY, **budget):
    return load_study(str(folder / write_study(folder, text))).with_budget(**budget)


@pytest.mark.parametrize("writes_a_life", [1, 2, 3])
def test_a_kill_after_any_write_loses_and_doubles_nothing(tmp_path, monkeypatch, writes_a_life):
    def dying(write):
        def wrapped(*arguments, **options):
            result = write(*arguments, **options)
            # Taking a half-proposed trial up again costs two writes before anything new is done.
            renewal = arguments[2:3] == (optuna.trial.TrialState.WAITING,)
            renewal |= options.get("state") == optuna.trial.TrialState.RUNNING
            if not renewal and next(writes) % writes_a_life == 0:
                raise Killed
            return result

        return wrapped

    study, ran, writes, record = study_in(tmp_path, trials=3), [], count(1), None
    for name in WRITES:
        monkeypatch.setattr(RDBStorage, name, dying(getattr(RDBStorage, name)))
    for _ in range(100):
        try:
            record = drive(study, tmp_path, ran)
            break
        except Killed:
            continue
    assert len(ran) == len(set(ran)) == len(record.trials)
    assert len({(trial.job.label, trial.job.after) for trial in record.trials}) == len(ran)
    stages = Counter(trial.job.stage for trial in record.trials)
    assert (stages["search"], stages["confirmation"]) == (1 + 3, 2 + 4)
    assert min(stages["budget"], stages["path"]) > 0
    for own in record.storage.get_all_studies():
        states = optuna.load_study(study_name=own.study_name, storage=record.storage).trials
        assert all(trial.state.name == "COMPLETE" for trial in states)
    assert Findings.of(record).answered


def test_the_search_learns_and_its_best_are_confirmed(tmp_path):
    record = drive(study_in(tmp_path, trials=40), tmp_path, [])
    fractions = [t.job.recipe["batch_fraction"] for t in record.trials if t.job.proposed]
    assert sum(fractions[10:]) / 30 < 0.17  # random draws would average 0.2 ± 0.01
    finalists = [t.job.recipe.get("batch_fraction") for t in record.trials if t.job.after][:2]
    steady = [t for t in record.trials if t.job.proposed and not can_drift(t.job.recipe)]
    assert len(steady) < len(fractions)
    assert finalists == sorted(t.job.recipe["batch_fraction"] for t in steady)[:2]
    best = optuna.load_study(study_name="mi/search", storage=record.storage).best_value
    assert best == pytest.approx(2 * math.log(min(fractions)))


def test_a_search_tries_the_best_of_its_kin(tmp_path):
    text = TINY.replace("n = 2", "n = [2, 3]")
    record = drive(study_in(tmp_path, text, trials=11), tmp_path, [])
    first, second = (record.series(f"mi n={n}/search") for n in (2, 3))
    assert first[10].job.recipe == min(second[:10], key=lambda trial: trial.objective).job.recipe
    assert record.storage.get_trial(first[10].id).params


def test_a_borrowed_recipe_has_contexts_only_on_cmi(tmp_path):
    text = TINY.replace('quantity = "mi"', 'quantity = ["mi", "cmi"]')
    record = drive(study_in(tmp_path, text, trials=11, follow_ups=False), tmp_path, [])
    for quantity in "mi", "cmi":
        borrowed = record.series(f"mi quantity={quantity}/search")[10]
        assert ("contexts" in borrowed.job.recipe) == (quantity == "cmi")


def test_a_long_search_remembers_its_best_and_its_latest(tmp_path, monkeypatch):
    monkeypatch.setattr(proposals, "_RECENT", 4)
    monkeypatch.setattr(proposals, "_BEST", 2)
    record = drive(study_in(tmp_path, trials=12), tmp_path, [])
    history = proposals._RecentAndBest(record.storage)
    shown = optuna.load_study(study_name="mi/search", storage=history).trials
    early = sorted(record.series("mi/search")[:8], key=lambda trial: trial.objective)
    assert [trial.number for trial in shown] == [*sorted(t.number for t in early[:2]), 8, 9, 10, 11]


def test_extending_proposes_new_recipes_and_confirms_on_new_seeds(tmp_path):
    drive(study_in(tmp_path, trials=3), tmp_path, [])
    record = drive(study_in(tmp_path, trials=6), tmp_path, [])
    assert len({str(t.job.recipe) for t in record.trials if t.job.proposed}) == 6
    stages = {trial.job.seed_stage for trial in record.trials}
    assert stages == {"search", "confirmation after 3", "confirmation after 6"}
    assert Scheduler(study_in(tmp_path, trials=2), record).left == 0


def test_a_time_budget_ends_with_a_confirmed_guideline_and_stays_ended(tmp_path):
    study = study_in(tmp_path, trials=1000, minutes=3)
    record = drive(study, tmp_path, [], seconds=10)
    assert 8 < Findings.of(record).regimes[0].guideline.confirmation.proposals < 14
    assert Scheduler(study, Record(tmp_path)).left == 0
    assert Scheduler(study.with_budget(minutes=6), Record(tmp_path)).left > 0


def test_a_time_budget_gives_each_regime_the_same_time(tmp_path):
    text = TINY.replace("samples = 60", "samples = [60, 240]")
    record = drive(study_in(tmp_path, text, trials=1000, minutes=11), tmp_path, [], seconds=10)
    cheap, costly = (
        own.guideline.confirmation.proposals + 1 for own in Findings.of(record).regimes
    )
    assert cheap == pytest.approx(4 * costly, abs=4)
    assert costly > 2


def test_only_finalists_with_rivals_run_again_on_the_searched_truths(tmp_path):
    for finalists, cells in (1, [1] * 5), (2, [3, 3, 1, 1, 1, 1]):
        (folder := tmp_path / str(finalists)).mkdir()
        record = drive(study_in(folder, trials=2, finalists=finalists), folder, [])
        assert [len(t.job.cells) for t in record.trials if t.job.stage == "confirmation"] == cells
        assert len(Findings.of(record).regimes[0].guideline.confirmation.paper.seen_cells) == 2


def test_what_is_set_reaches_the_study_and_the_command_that_reproduces_it(tmp_path):
    path = str(tmp_path / write_study(tmp_path, TINY))
    record = drive(load_study(path, {"seed": 9, "trials": 1, "racing": False}), tmp_path, [])
    assert {trial.job.seed for trial in record.trials} == {9}
    command = dict(provenance_section(Findings.of(record)).blocks[0].rows)["command"]
    assert command.endswith("--set seed=9 --set trials=1 --set racing=false")
    with pytest.raises(UsageError, match="--set: unknown key 'sead'"):
        load_study(path, {"sead": 9})


def test_code_may_be_mended_until_it_has_given_a_result(tmp_path):
    study = study_in(tmp_path, grid("g", level=1))
    Record.of(study, tmp_path)
    (tmp_path / "tasks.py").write_text(f"import helper\n{TASKS}")
    (tmp_path / "helper.py").write_text("def truth():\n    from pkg import deep")
    (tmp_path / "pkg").mkdir()
    (tmp_path / "pkg/deep.py").write_text("LEVEL = 1")
    study = load_study(str(study.path))
    assert list(study.files) == ["helper.py", "pkg/deep.py", "tasks.py"]
    drive(study, tmp_path, [])
    (tmp_path / "pkg/deep.py").write_text("LEVEL = 1  # a comment changes nothing")
    Record.of(study, tmp_path)
    for name in study.files:
        (tmp_path / name).write_text("LEVEL = 2")
        with pytest.raises(UsageError, match=f"{name} was edited"):
            Record.of(study, tmp_path)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_record_is_named(tmp_path, content):
    (tmp_path / "optuna.db").write_bytes(content)
    with pytest.raises(UsageError, match="damaged"):
        Record(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    Record.of(study_in(tmp_path), tmp_path).note("format_version", FORMAT_VERSION + 1)
    with pytest.raises(UsageError, match="newer studyrun"):
        Record(tmp_path)
