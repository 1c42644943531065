import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic import measurement

from studyrun.tasks import Truth
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.budget import SampleBudget
from studyrun.tuning.analysis.conclusions import budget_advice


def at(samples, error):
    return [measurement({"samples": samples}, 1.0, 1 + error * np.array([1, -1] * 4))]


def test_an_error_that_falls_as_one_over_m_is_read_off_exactly():
    found = SampleBudget.of(at(1000, 0.004**0.5), [at(m, (4 / m) ** 0.5) for m in (62, 4000)])
    needed = [(wanted.needed.basis, round(wanted.needed.samples)) for wanted in found.wanted]
    assert needed == [("at most", 62), ("about", 400), ("perhaps", 4444), ("perhaps", 40_000)]
    assert found.wanted[1].at_the_floor == pytest.approx(50)
    assert found.hopeless_under == pytest.approx(0.5)


def test_a_lucky_small_budget_is_not_promised_and_m_crit_is_where_half_underfit():
    underfit = [measurement({"samples": 100}, 1.0, [0.1] * 8)]
    found = SampleBudget.of(at(400, 0.2), [at(25, 0.01), underfit, at(1600, 0.05)])
    assert found.wanted[1].needed.samples == pytest.approx(800)
    assert (found.critical.basis, found.critical.samples) == ("about", pytest.approx(200))


def budget(nmse_at, **changes):
    """At M = 250, 1,000 and 4,000."""
    levels = [[replace(at(m, nmse_at(m) ** 0.5)[0], **changes)] for m in (250, 1000, 4000)]
    return SampleBudget.of(levels[0], levels[1:])


def needed(found):
    return [(wanted.needed.basis, pytest.approx(wanted.needed.samples)) for wanted in found.wanted]


def test_a_slower_fall_is_carried_on_at_its_own_rate_and_not_for_ever():
    found = budget(lambda m: 0.02 * (4000 / m) ** 0.5)
    assert needed(found)[1:] == [
        ("perhaps", 16_000),
        ("perhaps", 4000 * (0.02 / 0.0009) ** 2),
        ("at least", 5000),
    ]


@pytest.mark.parametrize("nmse_at", [lambda m: 0.2, lambda m: m / 20_000])
def test_an_error_that_does_not_fall_is_not_extrapolated(nmse_at):
    assert needed(budget(nmse_at)) == [("at least", 4000)] * 3 + [("at least", 5000)]


def test_a_fall_within_the_noise_is_not_extrapolated():
    errors = 2 * np.random.default_rng(0).normal(size=8)
    first, last = ([measurement({"samples": m}, 1.0, 1 + errors / m**0.1)] for m in (1000, 4000))
    assert {basis for basis, _ in needed(SampleBudget.of(first, [last]))} == {"at least"}


def test_a_bias_that_stays_is_not_extrapolated_away():
    signs = np.array([1, -1] * 50)
    first, last = (
        [measurement({"samples": m}, 1.0, 1.02 + 2 * signs / m**0.5)] for m in (1000, 4000)
    )
    assert needed(SampleBudget.of(first, [last]))[2:] == [("perhaps", 8000), ("at least", 5000)]


def test_no_error_is_promised_under_what_a_fixed_m0_allows():
    found = budget(lambda m: 0.04 + 100 / m, truth=Truth(1.0, 0.5, 0, 0.04), contexts=1)
    assert found.wanted[0].needed.basis == "about"
    assert needed(found)[1:] == [("never", math.inf)] * 3
    assert "keeps the error above 20% at any M" in budget_advice(found)


def test_lucky_replicates_never_ask_for_less_than_the_floor():
    found = budget(lambda m: 4 / m, truth=Truth(1.0, 40))
    assert [basis for basis, _ in needed(found)] == ["about", "about", "perhaps", "perhaps"]
    assert all(wanted.needed.samples == wanted.at_the_floor for wanted in found.wanted)


def test_a_released_file_is_read_by_the_same_rules():
    released = Path(__file__).parents[1] / "studies/stored/2"
    for budget in [g.confirmation.budget for g in read_guidelines(released).guidelines]:
        least = budget.levels[-1].accuracy.context_nmse ** 0.5
        for wanted in budget.wanted:
            assert wanted.needed.samples >= wanted.at_the_floor
            assert (wanted.needed.basis == "never") == (wanted.error <= least)
