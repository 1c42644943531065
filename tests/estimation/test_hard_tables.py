"""Ordinary tables whose structure misleads an estimator, each against its truth."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, special, stats
from scipy.signal import lfilter

import studyrun
from studyrun.errors import UsageError
from studyrun.estimation.inputs import as_variable
from studyrun.estimation.result import Verdict
from studyrun.estimation.rows.dependence import row_dependence

OF_CORRELATION_06 = -0.5 * math.log(1 - 0.6**2)


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def estimate(*sides, **more):
    """None of these tables needs the networks, which take most of the time."""
    return studyrun.estimate(*sides, **{"recipe": "auto-quick", **more})


def of_equally_likely_means(means, noise):
    """h(Y) − h(noise), for Y = one of the means plus Gaussian noise."""
    ends = np.min(means) - 8 * noise, np.max(means) + 8 * noise
    entropy, _ = integrate.quad(
        lambda y: special.entr(stats.norm.pdf(y, means, noise).mean()), *ends, limit=200
    )
    return entropy - stats.norm(0, noise).entropy()


def assert_near(found, truth, tolerance):
    assert found.value == pytest.approx(truth, abs=tolerance)
    assert found.low <= truth <= found.high
    assert found.rows_used == found.rows
    assert found.verdict != Verdict.INDEPENDENT


@pytest.mark.parametrize("spelling", [str, int])
def test_a_lookup_holds_the_entropy_of_its_key(rng, spelling):
    shares = stats.zipfian(1.5, 80).pmf(np.arange(1, 81))
    item, prices = rng.choice(80, 2000, p=shares), rng.uniform(1, 500, 80).round(2)
    assert_near(estimate(item.astype(spelling), prices[item]), stats.entropy(shares), 0.1)


@pytest.mark.parametrize("key", ["two labels", "label and count", "sparse codes"])
def test_a_lookup_by_any_key_is_no_set_of_copies(rng, key):
    (first, second), prices = rng.integers(12, size=(2, 800)), rng.uniform(5, 300, 144).round(2)
    keys = {
        "two labels": np.c_[first, second].astype(str),
        "label and count": pd.DataFrame({"product": first.astype(str), "count": second}),
        "sparse codes": rng.choice(90_000, 144, replace=False)[12 * first + second],
    }
    assert_near(estimate(keys[key], prices[12 * first + second]), math.log(144), 0.05)


@pytest.mark.parametrize(
    ("labels", "rows"), [(150, 3000), pytest.param(700, 5000, marks=pytest.mark.slow)]
)
def test_labels_coded_as_whole_numbers(rng, labels, rows):
    shop, levels = rng.integers(labels, size=rows), rng.normal(size=labels)
    sales = levels[shop] + 0.5 * rng.normal(size=rows)
    assert_near(estimate(shop, sales), of_equally_likely_means(levels, 0.5), 0.06)


@pytest.mark.parametrize("form", ["plain", "swapped", "among idle columns", "sorted", "given"])
def test_many_cycles_of_a_sine(rng, form):
    time, idle = rng.random(2000), rng.normal(size=(2000, 5))
    y = np.sin(60 * np.pi * time) + 0.3 * rng.normal(size=2000)
    found = {
        "plain": lambda: estimate(time, y),
        "swapped": lambda: estimate(y, time),
        "among idle columns": lambda: estimate(np.c_[idle, time], y),
        "sorted": lambda: estimate(np.sort(time), y[time.argsort()]),
        "given": lambda: estimate(time, y, given=idle[:, 0]),
    }[form]()
    assert_near(found, of_equally_likely_means(np.sin(np.linspace(0, 2 * np.pi, 500)), 0.3), 0.07)


def test_many_cycles_in_the_spread(rng):
    time, spreads = rng.random(1500), np.exp(np.sin(np.linspace(0, 2 * np.pi, 200)))
    grid = np.linspace(-15, 15, 3001)
    density = stats.norm.pdf(grid[:, None], 0, spreads).mean(1)
    truth = np.trapezoid(special.entr(density), grid) - stats.norm.entropy()
    y = np.exp(np.sin(30 * np.pi * time)) * rng.normal(size=1500)
    assert_near(estimate(time, y), truth, 0.06)


@pytest.mark.parametrize("fitted", [True, False])
def test_cycles_across_two_columns_are_never_called_small(rng, monkeypatch, fitted):
    x = rng.random((1200, 2))
    y = np.sin(10 * np.pi * x.sum(1)) + 0.3 * rng.normal(size=1200)
    truth = of_equally_likely_means(np.sin(np.linspace(0, 2 * np.pi, 500)), 0.3)
    if fitted:
        assert_near(estimate(x, y), truth, 0.25)
    else:
        monkeypatch.setattr("studyrun.estimators.auto.candidates.surface", lambda *sides: None)
        assert estimate(x, y).high == math.inf


def test_a_table_sorted_by_what_is_given_is_as_when_shuffled(rng):
    z, (u, v), order = np.sort(rng.random(800)), rng.normal(size=(2, 800)), rng.permutation(800)
    x, y = 2 * np.sin(12 * np.pi * z) + [u, 0.6 * u + 0.8 * v]
    assert row_dependence(*(as_variable(side, "side") for side in (x, y, z))).stride == 1
    assert_near(estimate(x[order], y[order], given=z[order]), OF_CORRELATION_06, 0.06)


def test_a_design_whose_levels_recur_is_as_when_shuffled(rng):
    dose = np.repeat(np.tile(np.arange(3), 2), rng.integers(90, 110, 6))
    y, order = 2 * dose + rng.normal(size=len(dose)), rng.permutation(len(dose))
    assert estimate(dose, y) == estimate(dose[order], y[order])


def test_a_table_sorted_by_a_class_that_is_not_passed(rng):
    x, y = np.arange(150) // 50 * np.array([[2], [3]]) + rng.normal(size=(2, 150))
    found, order = estimate(x, y), rng.permutation(150)
    assert found.value == estimate(x[order], y[order]).value
    assert any("pass `groups`" in warning for warning in found.warnings)


def test_a_rare_event_is_not_still_rising(rng):
    x = rng.normal(size=1500)
    found = estimate(x, x > 2.4)
    assert_near(found, stats.bernoulli(stats.norm.sf(2.4)).entropy(), 0.02)
    assert not any("rising" in warning for warning in found.warnings)


def test_a_value_and_its_decile(rng):
    value = rng.exponential(size=2000)
    found = estimate(value, np.floor(10 * stats.expon.cdf(value)))
    assert_near(found, math.log(10), 0.02)
    assert found.high == math.log(10)


@pytest.mark.parametrize("recipe", ["auto-quick", "ksg", "cca"])
def test_nothing_is_above_a_labels_entropy(rng, recipe):
    label = rng.integers(10, size=300)
    found = estimate(label + rng.normal(0, 0.05, 300), label, recipe=recipe)
    assert 2 < found.low <= found.value <= found.high <= math.log(10)


def test_a_small_effect_in_many_rows_is_weak_and_in_few_unknown(rng):
    x, noise = rng.normal(size=(2, 6000))
    weak = estimate(x, 0.1 * x + noise)
    assert (weak.verdict, weak.high < 0.015) == (Verdict.WEAK, True)
    assert estimate(x[:80], 0.6 * x[:80] + noise[:80]).verdict == Verdict.TOO_FEW_ROWS


def test_a_row_counter_is_a_time_axis(rng):
    time = np.arange(1000)
    found = estimate(time, time / 300 + rng.normal(size=1000))
    assert_near(found, of_equally_likely_means(time / 300, 1), 0.06)


@pytest.mark.parametrize(
    ("visits", "spelling"), [pytest.param(4, int, marks=pytest.mark.slow), (20, str)]
)
def test_visits_sorted_by_person_are_as_when_shuffled(rng, visits, spelling):
    person = np.arange(2000) // visits
    u, v = rng.normal(size=(2, 2000))
    x, y = 2 * rng.normal(size=(2, 2000))[:, person] + [u, 0.6 * u + 0.8 * v]
    person, order = person.astype(spelling), rng.permutation(2000)
    found = estimate(x, y, given=person)
    assert found == estimate(x[order], y[order], given=person[order])
    assert_near(found, OF_CORRELATION_06, 0.06)


@pytest.mark.parametrize("replicates", ["together", "in rounds", "with gaps"])
def test_an_experiment_in_its_run_order_is_as_when_shuffled(rng, replicates):
    settings = np.array(list(product(range(4), range(5), range(6))))
    runs = np.tile(settings, (10, 1)) if replicates == "in rounds" else settings.repeat(10, 0)
    runs = runs[rng.random(1200) < 0.9] if replicates == "with gaps" else runs
    y, order = runs @ [1, 0.5, 0.3] + rng.normal(size=len(runs)), rng.permutation(len(runs))
    found = estimate(runs, y)
    assert found == estimate(runs[order], y[order])
    assert_near(found, of_equally_likely_means(settings @ [1, 0.5, 0.3], 1), 0.07)


def test_transfer_entropy_between_slow_series(rng):
    source = lfilter([0.2], [1, -0.98], rng.normal(size=6000))
    target = lfilter([1], [1, -0.9], 0.3 * np.roll(source, 1) + rng.normal(size=6000))
    covariance = linalg.solve_discrete_lyapunov([[0.98, 0], [0.3, 0.9]], np.diag([0.04, 1]))
    truth = 0.5 * math.log(1 + 0.3**2 / np.linalg.inv(covariance)[0, 0])
    assert_near(estimate(source[500:-1], target[501:], given=target[500:-1]), truth, 0.01)


def test_a_step_in_a_slow_series_is_no_evidence():
    def alarm(seed):
        series = lfilter([1], [1, -0.9], np.random.default_rng(seed).normal(size=700))[100:]
        return estimate(np.arange(600) < 300, series, recipe="cca").verdict != Verdict.INDEPENDENT

    assert sum(map(alarm, range(20))) <= 3


def people(rng, correlation):
    """40 people with 15 visits each, in no order. Most of the variance lies between people."""
    person = rng.permutation(600) % 40
    x, other = rng.normal(size=(2, 40))[:, person] + rng.normal(0, 0.1, (2, 600))
    return x, correlation * x + math.sqrt(1 - correlation**2) * other, person


@pytest.mark.parametrize("recipe", ["auto", "infonce"])
def test_groups_keep_a_critic_from_learning_people_by_heart(rng, recipe):
    x, y, person = people(rng, 0)
    found = estimate(x, y, groups=pd.Series(person).map("p{}".format), recipe=recipe)
    assert (found.value < 0.1, found.verdict) == (True, Verdict.INDEPENDENT)
    assert estimate(x, y).low > 0.2


@pytest.mark.slow
def test_the_interval_allows_for_groups():
    def covers(seed):
        x, y, person = people(np.random.default_rng(seed), 0.6)
        found = estimate(x, y, groups=person)
        return found.low <= OF_CORRELATION_06 <= found.high

    assert sum(map(covers, range(12))) >= 10


def test_groups_that_are_also_given(rng):
    person, (u, v) = np.arange(1500) % 30, rng.normal(size=(2, 1500))
    x, y = rng.normal(size=(2, 30))[:, person] + [u, 0.6 * u + 0.8 * v]
    assert_near(estimate(x, y, given=person, groups=person), OF_CORRELATION_06, 0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda person: {"groups": person % 3}, "3 groups, and an interval needs 8"),
        (lambda person: {"groups": person[1:]}, "`groups` has 599"),
        (lambda person: {"groups": np.where(person, person, np.nan)}, "'groups' is empty in 15"),
        (lambda person: {"groups": person, "x": person}, "x names the groups"),
        (lambda person: {"groups": person, "recipe": "ksg"}, "ksg needs 50 rows"),
    ],
)
def test_a_mistake_in_the_groups_is_named(rng, change, message):
    x, y, person = people(rng, 0)
    with pytest.raises(UsageError, match=message):
        estimate(**{"x": x, "y": y, **change(person)})
