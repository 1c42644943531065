import subprocess
import sys

import optuna
import pytest
from harness import CMI_REGIME, TINY, write_study

from studyrun.errors import UsageError
from studyrun.estimators.critics import CRITICS
from studyrun.tuning.plan.study import differences
from studyrun.tuning.plan.study_file import load_study, shipped_studies
from studyrun.tuning.record import Record


def load(tmp_path, text):
    return load_study(str(tmp_path / write_study(tmp_path, text)))


@pytest.mark.parametrize("name", sorted(shipped_studies().keys() - {"guidelines"}))
def test_shipped_studies_load(name):
    study = load_study(name)
    assert study.regimes or study.grids


@pytest.mark.slow  # its learners' truths take most of a minute
def test_guidelines_is_confirmed_on_sizes_and_learners_that_its_search_never_sees():
    for regime in load_study("guidelines").regimes:
        seen, unseen = ([cell.to_dict() for cell in side] for side in (regime.seen, regime.unseen))
        for key in "n", "samples", "learner":
            assert {c.get(key) for c in seen} & {c.get(key) for c in unseen} <= {None}
        assert not any(CRITICS[name].starts_gaussian for name in regime.space.extremes("critic"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("trials = 6", "trails = 6", "[budget]: unknown key 'trails'. Did you mean 'trials'?"),
        (
            "trials = 6",
            "trials = true",
            "trials must be a whole number from 1 to 100,000, got True",
        ),
        ("[space]", "[spcae]", "unknown key 'spcae'. Did you mean 'space'?"),
        ("n = 2", "N = 2", "regime 'mi': unknown key 'N'. Did you mean 'n'?"),
        ("n = 2", "", "n is required"),
        ("n = 2", "n = []", "n must be a value or a list of values, got []"),
        ("search =", "serach =", "unknown key 'serach'. Did you mean 'search'?"),
        ("low = 1,", "low = 0,", "[space]: clip must be a number above 0, got 0"),
        ("low = 1,", "low = nan,", "clip must be a number above 0, got nan"),
        ("low = 1,", "low = 9,", "clip must be a range of numbers with low < high"),
        ("low = 1,", "lo = 1,", "clip: unknown key 'lo'"),
        ('"smile",', '"smiel",', "unknown variant 'smiel'. Did you mean 'smile'?"),
        ("[1, 3]", "[1, 61]", "contexts must be at most the 60 samples (M₀ ≤ M), got 61"),
        ("low = 0.1, high = 0.3", "low = 0.02, high = 0.3", "got 0.02: a batch of 1"),
        ("low = 0.1, high = 0.3", "low = 0.1, high = 0.9", "a batch of 2 to 24 rows"),
        ("[0.3, 0.6]", "[0.3, 0]", "is infinite"),
        ("[0.3, 0.6]", "[0.3]", "at least 2 different truths"),
        ("noise = 0.4", "noise = 0.6", "confirm must be on truths not in search"),
        ('"smile", "smile-remine"', '"demi"', "has no effect with the variants here (demi, mine)"),
        ("width = 8", 'protocol = "holdout"', "protocol must be cross-fit or split in a search"),
        ('"smile",', '"leave-one-out",', "needs a known conditional density p(y|x)"),
        ("samples = 60", "samples = 1e12", "samples must be a whole number from 8 to 100,000,000"),
        ('name = "cmi"', 'name = "mi"', "name must be different for every regime and grid"),
        ('"gaussian-mean"', '"absent.py:Task"', "there is no file absent.py"),
        ('"gaussian-mean"', '"tasks.py:Pairs"', "must be a Task"),
        ("seed = 3", "seed = ", "is not valid TOML"),
        pytest.param("seed = 3", "seed = " + "9" * 400, "seed must be a whole", id="400 digits"),
        pytest.param("seed = 3", "seed = " + "9" * 5000, "is not valid TOML", id="5000 digits"),
        ("width = 8", "width = 4096\ndepth = 16\nensemble = [1, 32]", "weights, and the limit is"),
    ],
)
def test_a_bad_file_is_refused_with_the_field_the_rule_and_the_value(tmp_path, old, new, words):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, (TINY + CMI_REGIME).replace(old, new))
    assert words in str(refusal.value)
    assert "tiny.toml" in str(refusal.value)


def test_a_grid_shares_knobs_but_refuses_one_that_a_recipe_ignores(tmp_path):
    text = """
        [[grid]]
        name = "g"
        task = "correlated-gaussian"
        dimension = 1
        information = [0, 1]
        samples = 100
        knobs = { clip = 4, width = 7 }
        recipes = { a = { base = "paper" }, b = { variant = "smile" } }
    """
    a, b = load(tmp_path, text).grids[0].recipes.values()
    assert (a.protocol, a.width, b.protocol, b.clip) == ("holdout", 7, "cross-fit", 4)
    with pytest.raises(UsageError, match="penalty = 1 has no effect with variant = 'smile'"):
        load(tmp_path, text.replace('"smile"', '"smile", penalty = 1'))


def test_a_grid_takes_tasks_with_different_settings_in_any_order(tmp_path):
    def meaning(tasks):
        grid = f'name = "g", task = {tasks}, dimension = 2, correlation = 0.5, samples = 100'
        return load(tmp_path, f'grid = [{{ {grid}, recipes = "cca" }}]').meaning()

    tasks = ["sparse-gaussian", "dense-gaussian"]
    assert meaning(tasks) == meaning(tasks[::-1])


def test_rescaling_does_not_make_a_truth_unseen(tmp_path):
    scaled = CMI_REGIME.replace("0.6] }", "0.6], sigma = 1 }").replace("0.4 }", "1.2, sigma = 2 }")
    with pytest.raises(UsageError, match="confirm must be on truths not in search"):
        load(tmp_path, TINY + scaled)


def test_checking_a_study_imports_nothing_heavy():
    code = (
        "import sys, studyrun.cli, studyrun.tuning.plan.study_file as f;"
        "f.load_study('quick');"
        "print({'torch', 'ray', 'optuna', 'mlflow', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_spelling_and_order_do_not_change_the_meaning(tmp_path):
    plain = load(tmp_path, TINY).meaning()
    respelt = (
        TINY.replace("[0.3, 0.6]", "[6e-1, 0.30]")
        .replace('"mine", "smile"', '"smile", "mine"')
        .replace("samples = 60", "samples = 6e1\nsigma = 1")
        .replace("trials = 6", "trials = 99")
    )
    path = tmp_path / "windows.toml"
    path.write_bytes(f'title = "new"\n{respelt}'.replace("\n", "\r\n").encode("utf-8-sig"))
    assert differences(plain, load_study(str(path)).meaning()) == []


def test_a_changed_meaning_is_refused_by_name(tmp_path):
    Record.of(load(tmp_path, TINY), tmp_path)
    with pytest.raises(UsageError, match=r"regime\.mi\.space\.clip\.high was 5\.0 and is now 7\.0"):
        Record.of(load(tmp_path, TINY.replace("high = 5", "high = 7")), tmp_path)
    with pytest.raises(UsageError, match=r"regime\.cmi was added"):
        Record.of(load(tmp_path, TINY + CMI_REGIME), tmp_path)


def test_the_space_draws_a_knob_only_where_it_has_an_effect(tmp_path):
    mi, cmi = load(tmp_path, TINY + CMI_REGIME).regimes
    sampler = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = set()
    for regime in [mi, cmi] * 20:
        trial = sampler.ask()
        variant = regime.space.suggest(trial).variant
        drawn.add(
            (regime.name, variant, *sorted(trial.params.keys() - {"variant", "batch_fraction"}))
        )
    assert drawn == {
        ("mi", "mine"),
        ("mi", "smile", "clip"),
        ("mi", "smile-remine", "clip", "penalty"),
        ("cmi", "mine", "contexts"),
        ("cmi", "smile", "clip", "contexts"),
        ("cmi", "smile-remine", "clip", "contexts", "penalty"),
    }
