import numpy as np
import pytest
from synthetic import measurement

from studyrun.findings.budget import BudgetGuideline


def at(samples, error):
    return [measurement({"samples": samples}, 1.0, 1 + error * np.array([1, -1] * 4))]


def test_an_error_that_falls_as_one_over_m_is_read_off_exactly():
    found = BudgetGuideline.of(at(1000, 0.004**0.5), [at(m, (4 / m) ** 0.5) for m in (62, 4000)])
    needed = [(own.needed.basis, round(own.needed.samples)) for own in found.wanted]
    assert needed == [("at most", 62), ("about", 400), ("perhaps", 4444), ("perhaps", 40_000)]
    assert found.wanted[1].at_the_floor == pytest.approx(50)
    assert found.hopeless_under == pytest.approx(0.5)


def test_a_lucky_small_budget_is_not_promised_and_m_crit_is_where_half_underfit():
    underfit = [measurement({"samples": 100}, 1.0, [0.1] * 8)]
    found = BudgetGuideline.of(at(400, 0.2), [at(25, 0.01), underfit, at(1600, 0.05)])
    assert found.wanted[1].needed.samples == pytest.approx(800)
    assert (found.critical.basis, found.critical.samples) == ("about", pytest.approx(200))
