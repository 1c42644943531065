import math
from dataclasses import replace

import numpy as np
import pytest
from synthetic import measurement, trial

from studyrun.reporting.numbers import format_number
from studyrun.tuning.analysis.accuracy import Accuracy
from studyrun.tuning.analysis.intervals import nmse_interval, nmse_ratio
from studyrun.tuning.analysis.knobs import knobs, points
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.report.overview import overview_section
from studyrun.tuning.report.page import leading, study_sections
from studyrun.tuning.report.regime_figures import confirmation_picture
from studyrun.tuning.trial import Outcome

SEEN, UNSEEN = [0.1, 0.4], [0.2, 0.3]
MEANING = {
    "task": "gaussian-mean",
    "quantity": "mi",
    "n": 5,
    "samples": 1000,
    "search": {"noise": SEEN},
    "confirm": {"noise": UNSEEN},
    "space": {},
}


def cells(rng, noises, spread, bias=0.0, replicates=30):
    """Of truth 1, so that the true nMSE is bias² + spread²."""
    return [
        measurement(
            {"noise": noise, "samples": 1000}, 1.0, rng.normal(1 + bias, spread, replicates)
        )
        for noise in noises
    ]


def confirmation(rng, spreads, after=10, **shape):
    return [
        trial(label, cells(rng, SEEN + UNSEEN, spread, **shape), "confirmation", after)
        for label, spread in spreads.items()
    ]


def regime(trials):
    return RegimeFindings.of("mi", MEANING, trials)


@pytest.mark.parametrize(("bias", "replicates"), [(0, 16), (0, 50), (2, 16)])
def test_intervals_cover_at_about_their_level(bias, replicates):
    rng, truth = np.random.default_rng(0), 1 + bias**2
    single, paired = [], []
    for _ in range(1500):
        errors = rng.normal(bias, 1, (2, replicates))
        rival = 2 * (bias + 0.8 * (errors - bias) + 0.6 * rng.normal(size=errors.shape))
        own, ratio = nmse_interval(errors), nmse_ratio(errors, rival)
        single.append(own.low < truth < own.high)
        paired.append(ratio.low < 0.25 < ratio.high)
    assert np.mean(single) == pytest.approx(0.95, abs=0.02)
    assert np.mean(paired) == pytest.approx(0.95, abs=0.02)


def test_among_identical_recipes_the_winner_is_not_flattered():
    rng = np.random.default_rng(0)
    labels = [*(f"proposal {i}" for i in range(6)), "paper", "paper-honest"]
    found = [regime(confirmation(rng, dict.fromkeys(labels, 0.1))).guideline for _ in range(120)]
    assert np.mean([g.finalist.nmse.value for g in found]) == pytest.approx(0.01, rel=0.06)
    assert np.mean([g.verdict == "not distinguishable" for g in found]) > 0.88


@pytest.mark.parametrize(
    ("spread", "verdict", "words", "recommended"),
    [
        (0.03, "better", "Use MINE with", "proposal 1"),
        (0.1, "not distinguishable", "not distinguishable from the paper recipe", "proposal 1"),
        (0.3, "worse", "Keep the paper recipe", "paper"),
    ],
)
def test_the_advice_follows_the_comparison(spread, verdict, words, recommended):
    spreads = {"proposal 2": 0.9, "proposal 1": spread, "paper": 0.1, "paper-honest": 0.3}
    found = regime(confirmation(np.random.default_rng(1), spreads))
    assert (found.guideline.verdict, found.guideline.recommended.label) == (verdict, recommended)
    assert words in found.advice
    assert f"nMSE {format_number(found.guideline.recommended.nmse.value)} " in found.advice


def test_a_finalist_that_the_honest_baseline_beats_is_not_recommended():
    spreads = {"proposal 1": 1.5, "paper": 3, "paper-honest": 0.3}
    found = regime(confirmation(np.random.default_rng(1), spreads))
    assert (found.guideline.verdict, found.guideline.recommended.label) == (
        "better",
        "paper-honest",
    )
    assert found.advice.startswith("Use the paper's knob values")


def test_a_recipe_that_learned_the_searched_truths_is_exposed():
    rng = np.random.default_rng(0)
    trials = confirmation(rng, {"paper": 0.1, "paper-honest": 0.1})
    memoriser = cells(rng, SEEN, 0.001) + cells(rng, UNSEEN, 0.001, bias=0.5)
    found = regime([*trials, trial("proposal 1", memoriser, "confirmation", 10)])
    assert found.guideline.finalist.nmse.value == pytest.approx(0.25, rel=0.01)
    assert found.guideline.verdict == "worse"


@pytest.mark.parametrize(
    ("spreads", "shape", "words"),
    [
        ((0.03, 0.1, 0.03), {}, "Tuning is not shown to help"),
        ((0.005, 0.1, 0.1), {}, "under the floor"),
        ((0.001, 0.1, 0.1), {"replicates": 4}, "no difference is claimed"),
        ((0.03, 0.1, 0.1), {}, "cannot expose a learned answer"),
        ((2, 4, 4), {}, "Trust none"),
        ((0.01, 0.01, 0.01), {"bias": -0.99}, "less than half the truth"),
    ],
)
def test_what_would_mislead_is_said(spreads, shape, words):
    labelled = dict(zip(["proposal 1", "paper", "paper-honest"], spreads, strict=True))
    found = regime(confirmation(np.random.default_rng(2), labelled, **shape))
    assert words in " ".join([found.advice, *found.caveats])


@pytest.mark.parametrize(
    ("spreads", "truth"), [((0.03, 0.3, 0.3), 0.02), ((0.3, 0.03, 0.3), 0.02), ((1, 4, 4), 1)]
)
def test_no_recipe_is_recommended_where_the_report_asks_for_more_samples(spreads, truth):
    def scaled(cell):
        estimates = [truth * estimate for estimate in cell.estimates]
        return replace(cell, truth=replace(cell.truth, value=truth), estimates=estimates)

    rng, labels = np.random.default_rng(2), ["proposal 1", "paper", "paper-honest"]
    found = regime(
        [
            trial(label, list(map(scaled, cells(rng, SEEN + UNSEEN, spread))), "confirmation", 10)
            for label, spread in zip(labels, spreads, strict=True)
        ]
    )
    assert found.advice.startswith("Get more samples")
    assert overview_section([found]).blocks[0].rows[0][1].startswith("more samples")


@pytest.mark.parametrize(("spread", "marked"), [(1e-4, True), (0.3, False)])
def test_a_variance_off_the_charts_scale_is_marked(spread, marked):
    spreads = dict.fromkeys(["proposal 1", "paper", "paper-honest"], spread)
    found = regime(confirmation(np.random.default_rng(2), spreads, bias=0.4))
    assert (b"variance, off the scale" in confirmation_picture(found.guideline).svg) == marked


@pytest.mark.parametrize(("penalty", "warned"), [(0.2, True), (0.3, False)])
def test_a_winner_that_can_drift_is_marked(penalty, warned):
    rng, recipe = np.random.default_rng(2), {"variant": "smile-remine", "penalty": penalty}
    winner = trial("proposal 1", cells(rng, SEEN + UNSEEN, 0.03), "confirmation", 10, **recipe)
    found = regime([winner, *confirmation(rng, {"paper": 0.1, "paper-honest": 0.1})])
    assert any("drift" in caveat for caveat in found.caveats) == warned


def test_many_regimes_open_with_a_table_and_keep_their_caveats():
    def confirmed(*spreads):
        labelled = dict(zip(["proposal 1", "paper", "paper-honest"], spreads, strict=True))
        return regime(confirmation(np.random.default_rng(2), labelled))

    regimes = [confirmed(0.03, 0.1, 0.1), confirmed(2, 4, 4), *[regime([])] * 5]
    findings = Findings({"study": {"report": "standard"}}, [], regimes, [])
    overview, first, *_ = study_sections(findings)
    good, hopeless, unfinished, *_ = overview.blocks[0].rows
    assert float(good[2].split()[0]) == pytest.approx(0.03**2, rel=0.4)
    assert hopeless[1].startswith("more samples")
    assert unfinished[1].startswith("No guideline")
    assert not leading(findings)
    assert regimes[0].caveats[0] in first.blocks


def test_the_latest_finished_confirmation_is_the_one_published():
    rng = np.random.default_rng(0)
    spreads = {"proposal 1": 0.1, "paper": 0.1, "paper-honest": 0.1}
    first, second = confirmation(rng, spreads, after=10), confirmation(rng, spreads, after=20)
    assert regime(first + second).guideline.proposals == 20
    assert regime([*first, *second[:2]]).guideline.proposals == 10
    assert regime([*first, *second[:2], replace(second[2], outcome=None)]).guideline.proposals == 10
    failed = regime([*first, replace(second[0], outcome=Outcome(failure="boom")), *second[1:]])
    assert failed.guideline is None
    assert "boom" in failed.advice


def test_bias_and_variance_add_up():
    found = Accuracy.of([measurement({"samples": 10}, 2.0, [1.0, 2.0])])
    assert (found.bias2, found.variance, found.nmse) == pytest.approx((1 / 16, 1 / 16, 1 / 8))


def search(rng, spread, count=60):
    drawn = np.exp(rng.uniform(math.log(0.05), 0, (count, 2))).tolist()
    return points(
        [
            trial(
                f"proposal {i}",
                cells(rng, SEEN, spread(penalty), replicates=16),
                variant="remine",
                penalty=penalty,
                batch_fraction=fraction,
            )
            for i, (penalty, fraction) in enumerate(drawn)
        ]
    )


SPACE = {knob: {"low": 0.05, "high": 1, "log": True} for knob in ("penalty", "batch_fraction")}


def test_the_knob_that_matters_is_found_with_its_good_range():
    found = search(np.random.default_rng(0), lambda penalty: 0.1 + abs(math.log(penalty / 0.2)) / 3)
    penalty, fraction = knobs(found, SPACE)
    assert (penalty.matters, fraction.matters) == (True, False)
    assert 0.1 < penalty.good[0] < 0.2 < penalty.good[-1] < 0.4


def test_repeating_a_proposal_does_not_make_its_knob_matter():
    rng, variants = np.random.default_rng(0), ["mine", "mine-ema"]
    alike = [trial("proposal", cells(rng, SEEN, 0.1), variant=variant) for variant in variants]
    [variant] = knobs(points(alike * 15), {"variant": variants})
    assert not variant.matters


def test_knobs_that_do_nothing_are_seldom_said_to_matter():
    rng = np.random.default_rng(0)
    searches = (knobs(search(rng, lambda _: 0.1, count=20), SPACE) for _ in range(100))
    assert np.mean([any(knob.matters for knob in own) for own in searches]) <= 0.1
    assert math.isnan(knobs(search(rng, lambda _: 0.1, count=5), SPACE)[0].p_value)
