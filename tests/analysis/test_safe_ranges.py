"""What a sweep decides, on made-up errors whose true MSEs are known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic import measurement, trial

from studyrun.estimators.recipe import Recipe
from studyrun.reporting.blocks import Page
from studyrun.reporting.html_page import as_html
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.error_grid import ErrorGrid
from studyrun.tuning.analysis.four_knobs import four_knobs, worked_out
from studyrun.tuning.analysis.safe_ranges import finding, kept_safe, rare_failures
from studyrun.tuning.analysis.sweeps import PlannedSweep, SweepResults, decide
from studyrun.tuning.report.recommendation import recommendation_blocks

CELLS = [{"samples": 1000, "n": n} for n in (10, 20)]
LOOKS = [16, 32, 64, 128, 256]


def swept(mses, rng, replicates=256, scale=0.05, looks=LOOKS, failures=()):
    """Value i of λ has the MSE `mses[i]`. Paired errors have a correlation of 0.9.

    Each (value, replicate) in `failures` is 200% off.
    """
    values = [float(2**index) for index in range(len(mses))]
    shared, trials = rng.normal(size=(2, replicates)), []
    for value, mse in zip(values, mses, strict=True):
        errors = scale * mse**0.5 * (0.9**0.5 * shared + 0.1**0.5 * rng.normal(size=shared.shape))
        errors[0, [replicate for failing, replicate in failures if failing == value]] = 2
        for cell, of_cell in zip(CELLS, errors, strict=True):
            found = [measurement(cell, 1.0, 1 + of_cell)]
            trials.append(trial("", found, "sweep", variant="remine", penalty=value))
    recipes = [each.job.recipe for each in trials[::2]]
    plan = PlannedSweep("penalty", "winner", {}, {}, CELLS, values, recipes, 1.0, "sweep", looks)
    return decide(plan, SweepResults(trials))


def test_a_range_comes_with_what_it_costs_to_leave():
    found = swept([30, 4, 1, 1, 1, 9], np.random.default_rng(0)).found
    assert [each.value for each in found.safe] == [4, 8, 16]
    assert finding(found).startswith("safe from 4 to 16; λ = 2 costs ")
    for each, mse in zip(found.values, [30, 4, 1, 1, 1, 9], strict=True):
        assert each.times_best.low <= mse <= each.times_best.high * 1.1
    assert found.values[0].replicates == 16  # far behind, so it ran no further


def test_no_effect_is_shown_and_never_assumed():
    rng = np.random.default_rng(1)
    assert finding(swept([1, 1, 1], rng).found) == "no effect over 1.5× from 1 to 4"
    progress = swept([1, 1, 1], rng, replicates=16)
    assert finding(progress.found).endswith("undecided after 16 replicates")
    assert set(progress.wanted.values()) == {32}
    assert not swept([1, 100], rng, replicates=4, looks=[4]).found.decided


def test_a_safe_value_is_safe_no_longer_once_it_has_drawn_a_rare_failure():
    def second(looks):
        rng = np.random.default_rng(2)  # the third value keeps this sweep going past 64
        found = swept([1, 1, 1.2], rng, looks=looks, failures=[(2, 100)]).found
        return found.values[1], finding(found)

    assert second([16, 32, 64])[0].status == "safe"
    value, words = second([16, 32, 64, 128])
    assert (value.status, value.outliers) == ("open", 1)
    assert "a rare estimate with 2 was far off" in words


def test_only_the_winners_own_far_estimates_count_as_its_rare_failures():
    def failures(value):
        rng = np.random.default_rng(2)
        sweep = swept([1, 1], rng, looks=[64], failures=[(value, 3)]).found
        return list(rare_failures([sweep], sweep.centre.recipe))

    assert failures(1) == ["1 of 128 estimates"]
    assert failures(2) == []


def test_a_clip_that_is_safe_only_when_low_is_not_to_be_carried_over():
    def words(mses, clips=(1, 2, 4)):
        sweep = swept(mses, np.random.default_rng(7)).found
        values = [
            replace(each, value=clip, recipe=Recipe(variant="smile", clip=clip).to_dict())
            for each, clip in zip(sweep.values, clips, strict=True)
        ]
        return finding(replace(sweep, knob="clip", values=values))

    assert "no reliable τ" in words([1, 1, 9])
    assert "no reliable τ" not in words([9, 1, 1])
    assert "no reliable τ" not in words([9, 1], [1, "0.1*M^0.5"])
    assert words([1, 1, 1], [0.5, 1, 2]).endswith("to 2; no τ of 3 or more was tried")


def test_values_that_all_fail_are_not_called_safe():
    found = swept([1, 1, 1], np.random.default_rng(2), scale=1.2).found
    assert finding(found).startswith("every value fails")


def test_an_unsafe_value_is_seldom_called_safe_however_often_it_is_looked_at():
    rng = np.random.default_rng(3)
    sweeps = [swept([1, 1.5, 1.5, 1.5], rng).found for _ in range(150)]
    mislabelled = [
        found.values[0].status == "worse" or any(v.status == "safe" for v in found.values[1:])
        for found in sweeps
    ]
    assert np.mean(mislabelled) <= 0.05
    assert all(found.decided for found in sweeps)


@pytest.mark.parametrize(("mses", "penalty"), [([5, 1, 5], 2), ([1, 1, 5], 1)])
def test_advice_leaves_a_value_only_if_its_sweep_warns_against_it(mses, penalty):
    sweep = swept(mses, np.random.default_rng(4)).found
    recipe, notes = kept_safe(sweep.centre.recipe, [sweep], 5000)
    assert (recipe["penalty"], len(notes)) == (penalty, penalty != 1)
    other_variant = replace(sweep, fixed={"variant": "smile-remine"})
    assert kept_safe(sweep.centre.recipe, [other_variant], 5000)[0]["penalty"] == 1


def test_a_report_ships_the_value_that_it_advises_and_says_why():
    sweep = swept([5, 1, 5], np.random.default_rng(4)).found
    quick = read_guidelines(Path(__file__).parents[2] / "dashboards" / "quick").guidelines[0]
    guideline = replace(quick, recipe=sweep.centre.recipe, sweeps=[sweep])
    page = as_html(Page("", recommendation_blocks(guideline), []))
    assert "penalty = 2.0" in page
    assert "is not the search" in page


@pytest.mark.parametrize(("penalty", "advised"), [(0.5, 4), (3, 3), (5, 5), (8, 4)])
def test_a_value_that_was_not_swept_is_judged_by_its_neighbours(penalty, advised):
    sweep = replace(swept([9, 9, 1, 9], np.random.default_rng(5)).found, own_value=None)
    recipe = Recipe(variant="remine", penalty=penalty).to_dict()
    assert kept_safe(recipe, [sweep], 5000)[0]["penalty"] == advised


def test_the_four_knobs_are_each_stated_or_said_not_to_apply():
    rule = Recipe(variant="remine", batch_size="2*M^0.5", contexts="0.1*M/N").to_dict()
    assert list(four_knobs(rule).values()) == [
        "does not apply to ReMINE",
        "0.25",
        "2/√M, which is 2√M rows",
        "M₀ = 0.1M/N supersamples, with L = 10N masks each",
    ]
    assert list(four_knobs(worked_out(rule, 2500, 5), 2500).values())[2:] == [
        "0.040, which is 100 rows",
        "M₀ = 50 supersamples, with L = 50 masks each",
    ]
    unclipped = Recipe(variant="smile", readout="midpoint").to_dict()
    assert four_knobs(unclipped)["clip"].startswith("does not apply")


def test_an_error_that_follows_a_power_law_is_interpolated_exactly():
    def result(n, samples, task="mean"):
        estimates = 1 + (n / samples) ** 0.5 * np.resize([1, -1], 16)
        return CellResult.of(measurement({"task": task, "n": n, "samples": samples}, 1, estimates))

    cells = [result(n, m) for n in (5, 50) for m in (1000, 10_000)]
    grid = ErrorGrid.among([*cells, other := result(10, 2000, "median")])
    assert grid.nmse(20, 5000).value == pytest.approx(20 / 5000)
    assert grid.nmse(500, 100).value == pytest.approx(50 / 1000)
    assert grid.others == [other]
    assert ErrorGrid.among(cells[1:]) is None
