import itertools
import math

import numpy as np
import pytest
import torch
from scipy import special
from synthetic import measurement, trial

from studyrun.estimators.recipe import Recipe
from studyrun.reporting.blocks import Picture
from studyrun.reporting.intervals import mean_interval
from studyrun.reporting.numbers import Interval
from studyrun.reproductions.paper.claims import Region, judged
from studyrun.reproductions.paper.grid import PaperGrid, critical_budgets
from studyrun.reproductions.paper.report import paper_sections
from studyrun.reproductions.staircase import conjecture
from studyrun.reproductions.staircase.report import staircase_sections
from studyrun.tasks.cell import Cell
from studyrun.tuning.analysis.study import GridFindings
from studyrun.tuning.plan.study_file import load_study

REPLICATES = 12


def world(model):
    """The shipped grids, filled by a model: (label, cell, truth, normal draws) → estimates."""
    study, rng = load_study("paper"), np.random.default_rng(0)
    grids = []
    for grid in study.grids:
        trials = []
        for cell in grid.cells:
            truth, luck = cell.task.truth().value, rng.normal(size=REPLICATES)
            for label in grid.recipes:
                estimates = model(label, cell.to_dict(), truth, luck)
                epochs = 30 + luck + 10 * (label == "DEMI")
                trials.append(trial(label, [measurement(cell.to_dict(), truth, estimates, epochs)]))
        grids.append(GridFindings(grid.name, study.meaning()["grid"][grid.name], trials))
    return grids


def as_the_paper_says(label, cell, truth, luck):
    n, m = cell["n"], cell["samples"]
    luck = (luck - luck.mean()) / luck.std()
    if cell["quantity"] == "cmi":
        if cell["noise"] == 0:
            return 4 + 0.02 * luck
        share = {"M₀ = 1": 1.4, "M₀ = 5": 1, "M₀ = 50": n < 10, "M₀ = M": 0}[label]
        return truth * (share + 0.02 * luck)
    if math.isinf(truth):
        return 0.4 * math.log(m / n) + 0.02 * luck
    gain = 0.7 if label == "DEMI" else 1
    if cell["quantity"] == "ismi":
        return truth * (1 + gain * (0.2 + 0.01 * luck))
    bias = -0.1 if label.startswith("SMILE") else -gain / math.sqrt(m)
    works = special.ndtri((np.arange(REPLICATES) + 0.5) / REPLICATES) < 1.5 * math.log(m / (4 * n))
    if m >= 1000:
        works[:] = True
    return truth * np.where(works, 1 + bias + 0.1 * gain * luck / math.sqrt(m), 0.01 * luck)


def verdicts(grids):
    return {claim.claim: claim.verdict for claim in judged(grids)}


@pytest.fixture(scope="module")
def agreeing():
    return world(as_the_paper_says)


def test_no_claim_fails_in_a_world_where_the_paper_is_right(agreeing):
    found = verdicts(agreeing)
    unsettled = {text for text, verdict in found.items() if verdict != "holds"}
    assert all(found[text] == "undecided" for text in unsettled)
    # Twelve replicates cannot pin these down.
    assert all("M_crit" in text for text in unsettled)


def test_m_crit_is_recovered(agreeing):
    [errors] = (grid for grid in agreeing if grid.name == "figure-2")
    found = critical_budgets(PaperGrid.of(errors), "paper")
    assert found == pytest.approx({n: 4 * n for n in (5, 10, 20, 50)}, rel=0.15)


def test_claims_fail_in_a_world_where_it_is_wrong():
    def otherwise(label, cell, truth, luck):
        if cell["quantity"] == "cmi":
            return truth * (1 + 0.01 * luck)
        if cell["quantity"] == "ismi":
            return truth * (1 + luck / math.sqrt(cell["samples"]))
        return as_the_paper_says("MINE", cell, truth, luck)

    failing = {text for text, verdict in verdicts(world(otherwise)).items() if verdict == "fails"}
    assert failing >= {
        "M₀ = 1 is biased",
        "M₀ = M underfits",
        "At σ_ε = 0, CMI estimates level off",
        "At σ_ε = 0, CMI estimates stop near 4 nats",
        "ISMI's error reaches a plateau",
        "SMILE's bias stops falling",
    }


def test_the_jackknife_of_a_mean_is_students_interval(agreeing):
    experiment = PaperGrid.of(agreeing[2])
    found = experiment.interval(lambda e: e.at("paper", "mi", 5, 100).estimates.mean())
    expected = mean_interval(experiment.at("paper", "mi", 5, 100).estimates)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.1, 1.9, "holds"),
        (0.5, 1.5, "undecided"),
        (2.1, 3, "fails"),
        (math.nan,) * 2 + ("undecided",),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert Region(1, 2).judge(Interval(low, low, high)) == verdict


def test_the_report_draws_what_it_has_and_says_what_it_lacks(agreeing):
    def pictures(sections):
        return sum(isinstance(block, Picture) for own in sections for block in own.blocks)

    partial = paper_sections([grid for grid in agreeing if grid.name == "figure-1"])
    assert pictures(partial) == 1
    assert "absent or unfinished" in partial[2].blocks[0]
    assert pictures(paper_sections(agreeing)) == 5


def test_a_staircase_is_scored_level_by_level():
    cell = Cell.from_table({"task": "staircase", "levels": 2, "samples": 1000}).to_dict()
    found = measurement(cell, 3.0, [2.5])
    found.traces.append([1.0, 2.0, 3.0, 4.0])
    meaning = {**{k: [v] for k, v in cell.items()}, "recipes": {"NWJ": {}}, "replicates": 1}
    [section, _] = staircase_sections([GridFindings("g", meaning, [trial("NWJ", [found])])])
    assert section.blocks[2].rows == [["NWJ", "−0.50 / 0.25 / 0.50", "−0.50 / 0.25 / 0.50"]]


def test_the_exact_bound_is_the_slides_own_sum():
    joint, alpha = conjecture.DISTRIBUTIONS["ternary, skewed"], 0.3
    critic = np.random.default_rng(0).normal(size=joint.shape)
    p_x, p_y, expected = joint.sum(1), joint.sum(0), 1.0
    for first, second, y in itertools.product(range(3), repeat=3):
        own, other = np.exp(critic[[first, second], y])
        ratio = own / (alpha * (own + other) / 2 + 1 - alpha)
        expected += p_x[second] * (joint[first, y] * math.log(ratio) - p_x[first] * p_y[y] * ratio)
    recipe = Recipe(variant="i-alpha", alpha=alpha)
    found = conjecture.expected_readout(recipe, joint, torch.tensor(critic), negatives=2)
    assert found.item() == pytest.approx(expected)


def test_the_conjectured_critic_is_optimal_only_at_the_ends():
    for case in conjecture.comparisons():
        assert case.conjectured <= case.best <= case.truth + 1e-12
        assert case.optimal == (case.alpha in (0, 1))
