import math
import re
from dataclasses import replace

import numpy as np
import pytest
from synthetic import HEADER, measurement, trial

from studyrun.reporting.html_page import as_html
from studyrun.reporting.numbers import format_number
from studyrun.tuning.analysis.accuracy import Accuracy
from studyrun.tuning.analysis.intervals import nmse_interval, nmse_ratio
from studyrun.tuning.analysis.knobs import knob_effects, knob_tests, matters, scored_proposals
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.report.figures import confirmation_picture
from studyrun.tuning.report.page import study_page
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
    shared = {key: value for key, value in MEANING.items() if not isinstance(value, dict)}
    return [
        measurement(shared | {"noise": noise}, 1.0, rng.normal(1 + bias, spread, replicates))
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
        baseline = 2 * (bias + 0.8 * (errors - bias) + 0.6 * rng.normal(size=errors.shape))
        alone, ratio = nmse_interval(errors), nmse_ratio(errors, baseline)
        single.append(alone.low < truth < alone.high)
        paired.append(ratio.low < 0.25 < ratio.high)
    assert np.mean(single) == pytest.approx(0.95, abs=0.02)
    assert np.mean(paired) == pytest.approx(0.95, abs=0.02)


def test_a_cell_on_which_the_winner_fails_is_named():
    rng, noises = np.random.default_rng(0), [0.2, 0.3, 0.5]
    trials = [
        trial(label, cells(rng, noises, 0.2), "confirmation", 10)
        for label in ("paper", "paper-honest")
    ]
    found = cells(rng, noises[:2], 0.01) + cells(rng, noises[2:], 0.8)
    guideline = regime([*trials, trial("proposal 1", found, "confirmation", 10)]).guideline
    [caveat] = [text for text in guideline.caveats if "falls short" in text]
    assert (guideline.verdict, "σ_ε = 0.5" in caveat) == ("better", True)


def test_among_identical_recipes_the_winner_is_not_flattered():
    rng = np.random.default_rng(0)
    labels = [*(f"proposal {i}" for i in range(6)), "paper", "paper-honest"]
    found = [regime(confirmation(rng, dict.fromkeys(labels, 0.1))).guideline for _ in range(120)]
    assert np.mean([g.best_searched.nmse.value for g in found]) == pytest.approx(0.01, rel=0.06)
    assert np.mean([g.verdict == "not distinguishable" for g in found]) > 0.88


@pytest.mark.parametrize(
    ("spread", "verdict", "words", "recommended"),
    [
        (0.03, "better", "Use MINE with", "proposal 1"),
        (0.1, "not distinguishable", "not distinguishable from the paper's settings", "proposal 1"),
        (0.3, "worse", "Keep the paper's settings", "paper"),
    ],
)
def test_the_advice_follows_the_comparison(spread, verdict, words, recommended):
    spreads = {"proposal 2": 0.9, "proposal 1": spread, "paper": 0.1, "paper-honest": 0.3}
    found = regime(confirmation(np.random.default_rng(1), spreads))
    assert (found.guideline.verdict, found.guideline.recommended.label) == (verdict, recommended)
    assert words in found.advice
    error = 100 * math.sqrt(found.guideline.recommended.nmse.value)
    assert f"Typical error: {format_number(error)}% " in found.advice


def test_a_finalist_that_the_honest_baseline_beats_is_not_recommended():
    spreads = {"proposal 1": 1.5, "paper": 3, "paper-honest": 0.3}
    found = regime(confirmation(np.random.default_rng(1), spreads))
    assert (found.guideline.verdict, found.guideline.recommended.label) == (
        "better",
        "paper-honest",
    )
    assert found.advice.startswith("Use the paper's settings, cross-fitted")


def test_a_recipe_that_learned_the_searched_truths_is_exposed():
    rng = np.random.default_rng(0)
    trials = confirmation(rng, {"paper": 0.1, "paper-honest": 0.1})
    memoriser = cells(rng, SEEN, 0.001) + cells(rng, UNSEEN, 0.001, bias=0.5)
    found = regime([*trials, trial("proposal 1", memoriser, "confirmation", 10)])
    assert found.guideline.best_searched.nmse.value == pytest.approx(0.25, rel=0.01)
    assert found.guideline.verdict == "worse"


@pytest.mark.parametrize(
    ("spreads", "shape", "words"),
    [
        ((0.03, 0.1, 0.03), {}, "Tuning is not shown to help"),
        ((0.005, 0.1, 0.1), {}, "under the floor"),
        ((0.001, 0.1, 0.1), {"replicates": 4}, "no difference is claimed"),
        ((0.03, 0.1, 0.1), {}, "may have learned the answer"),
        ((2, 4, 4), {}, "Trust none"),
        ((0.01, 0.01, 0.01), {"bias": -0.99}, "less than half the truth"),
    ],
)
def test_what_would_mislead_is_said(spreads, shape, words):
    labelled = dict(zip(["proposal 1", "paper", "paper-honest"], spreads, strict=True))
    found = regime(confirmation(np.random.default_rng(2), labelled, **shape))
    assert words in " ".join([found.advice, *found.guideline.caveats])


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
    _, overview, *_ = study_page(Findings(HEADER, [], [found] * 2, [])).lead
    assert overview.rows[0][3].startswith("more samples")


@pytest.mark.parametrize(("spread", "marked"), [(1e-4, True), (0.3, False)])
def test_a_variance_off_the_charts_scale_is_marked(spread, marked):
    spreads = dict.fromkeys(["proposal 1", "paper", "paper-honest"], spread)
    found = regime(confirmation(np.random.default_rng(2), spreads, bias=0.4))
    assert (
        b"variance, off the scale" in confirmation_picture(found.guideline.confirmation).svg
    ) == marked


@pytest.mark.parametrize(("penalty", "warned"), [(0.2, True), (0.3, False)])
def test_a_winner_that_can_drift_is_marked(penalty, warned):
    rng, recipe = np.random.default_rng(2), {"variant": "smile-remine", "penalty": penalty}
    winner = trial("proposal 1", cells(rng, SEEN + UNSEEN, 0.03), "confirmation", 10, **recipe)
    found = regime([winner, *confirmation(rng, {"paper": 0.1, "paper-honest": 0.1})])
    assert any("drift" in caveat for caveat in found.guideline.caveats) == warned


def test_many_regimes_open_with_a_table_and_keep_their_caveats():
    def confirmed(*spreads):
        labelled = dict(zip(["proposal 1", "paper", "paper-honest"], spreads, strict=True))
        return regime(confirmation(np.random.default_rng(2), labelled))

    regimes = [confirmed(0.03, 0.1, 0.1), confirmed(2, 4, 4), *[regime([])] * 5]
    page = study_page(Findings(HEADER, [], regimes, []))
    good, hopeless, unfinished, *_ = page.lead[1].rows
    assert float(good[1].partition("%")[0]) == pytest.approx(3, rel=0.2)
    assert hopeless[3].startswith("more samples")
    assert unfinished[3].startswith("No guideline")
    assert page.sections[0].blocks[0].notes == regimes[0].guideline.caveats
    links, anchors = (re.findall(f'{key}(.*?)"', as_html(page)) for key in ('href="#', ' id="'))
    assert links == anchors == list(dict.fromkeys(anchors))
    assert len(links) == 8


def test_a_reduced_run_says_so_at_its_top():
    spreads = dict.fromkeys(["proposal 1", "paper", "paper-honest"], 0.1)
    trials = confirmation(np.random.default_rng(2), spreads)
    trials[0].outcome = None  # it has no hardware to report
    header = HEADER | {"study": HEADER["study"] | {"most_replicates": 2}}
    thinned, shortened, *_ = study_page(Findings(header, trials[:1], [], [])).lead
    assert "at most 2 replicates" in thinned.text
    assert "10 of the 30 planned" in shortened.text


def test_the_latest_finished_confirmation_is_the_one_published():
    rng = np.random.default_rng(0)
    spreads = {"proposal 1": 0.1, "paper": 0.1, "paper-honest": 0.1}
    first, second = confirmation(rng, spreads, after=10), confirmation(rng, spreads, after=20)
    assert regime(first + second).guideline.confirmation.proposals == 20
    assert regime([*first, *second[:2]]).guideline.confirmation.proposals == 10
    assert (
        regime(
            [*first, *second[:2], replace(second[2], outcome=None)]
        ).guideline.confirmation.proposals
        == 10
    )
    failed = regime([*first, replace(second[0], outcome=Outcome(failure="boom")), *second[1:]])
    assert failed.guideline is None
    assert "boom" in failed.advice


def test_bias_and_variance_add_up():
    found = Accuracy.of([measurement({"samples": 10}, 2.0, [1.0, 2.0])])
    assert (found.bias2, found.variance, found.nmse) == pytest.approx((1 / 16, 1 / 16, 1 / 8))


def search(rng, spread, count=60):
    drawn = np.exp(rng.uniform(math.log(0.05), 0, (count, 2))).tolist()
    return scored_proposals(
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
    penalty, fraction = knob_effects(found, SPACE)
    assert (matters(penalty.p_value), matters(fraction.p_value)) == (True, False)
    assert 0.1 < penalty.good[0] < 0.2 < penalty.good[-1] < 0.4


def test_searches_together_show_an_effect_that_none_shows_alone():
    rng = np.random.default_rng(0)
    searches = [search(rng, lambda penalty, s=s: s * penalty**0.1, 8) for s in (0.01, 0.1, 1) * 3]
    alone = [matters(knob_tests([one], list(SPACE))["penalty"][1]) for one in searches]
    together = {knob: matters(p) for knob, (_, p) in knob_tests(searches, list(SPACE)).items()}
    assert (sum(alone) < 3, together) == (True, {"penalty": True, "batch_fraction": False})


def test_repeating_a_proposal_does_not_make_its_knob_matter():
    rng, variants = np.random.default_rng(0), ["mine", "mine-ema"]
    alike = [trial("proposal", cells(rng, SEEN, 0.1), variant=variant) for variant in variants]
    [variant] = knob_effects(scored_proposals(alike * 15), {"variant": variants})
    assert not matters(variant.p_value)


def test_knobs_that_do_nothing_are_seldom_said_to_matter():
    rng = np.random.default_rng(0)
    searches = (knob_effects(search(rng, lambda _: 0.1, count=20), SPACE) for _ in range(100))
    assert np.mean([any(matters(knob.p_value) for knob in knobs) for knobs in searches]) <= 0.1
    assert math.isnan(knob_effects(search(rng, lambda _: 0.1, count=5), SPACE)[0].p_value)
