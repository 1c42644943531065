"""The permutation test and the check for dependent rows, where the right answer is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from studyrun.estimation.independence import p_value, shuffled_rows
from studyrun.estimation.inputs import as_groups, as_variable
from studyrun.estimation.question import Question
from studyrun.estimation.rows.checks import with_rows_checked
from studyrun.estimation.rows.dependence import row_dependence


def variables(*arrays):
    return [None if own is None else as_variable(own, "xyz"[at]) for at, own in enumerate(arrays)]


def alarms(draw, tries):
    rng = np.random.default_rng(0)
    return np.mean([p_value(*variables(*draw(rng)), rng) <= 0.05 for _ in range(tries)])


def common_cause(rng, link=0.0):
    z, own, noise = rng.normal(size=(3, 300))
    return z**2 + own, np.tanh(2 * z) + z**2 + noise + link * own, z


def common_label(rng):
    z = rng.integers(0, 3, 300)
    return z + rng.integers(0, 2, 300), z * rng.normal(size=300), z


def curved_cause_of_three_columns(rng):
    z = rng.normal(size=(200, 3))
    cause = z.sum(1) / 3**0.5
    return *(2 * np.tanh(2 * cause) + cause**2 + rng.normal(size=(2, 200))), z


def counts_given_a_count(rng):
    z = rng.poisson(5, 300)
    return *rng.poisson(1 + z, (2, 300)), z


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: (rng.standard_cauchy((100, 3)), rng.integers(0, 2, 100), None),
        common_cause,
        common_label,
        curved_cause_of_three_columns,
        counts_given_a_count,
    ],
)
def test_false_alarms_are_at_most_about_one_in_twenty(draw):
    assert 0 < alarms(draw, 150) <= 0.08


def test_groups_keep_the_false_alarms_down():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(30), 10)
    draws = [rng.normal(size=(2, 30))[:, person] + rng.normal(0, 0.5, (2, 300)) for _ in range(100)]
    shares = [
        np.mean([p_value(*variables(x, y, None), rng, groups) <= 0.05 for x, y in draws])
        for groups in (None, person)
    ]
    assert shares[0] > 0.5
    assert shares[1] <= 0.09


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: (x := rng.normal(size=300), 0.4 * x + rng.normal(size=300), None),
        lambda rng: (x := rng.normal(size=300), x * rng.normal(size=300), None),
        lambda rng: (x := rng.normal(size=(300, 2)), x.prod(1) > 0, None),
        lambda rng: common_cause(rng, link=0.5),
        lambda rng: (x := rng.random(300) < 0.5, x ^ (z := rng.random(300) < 0.5), z),
    ],
    ids=["linear", "spread", "interaction", "past a common cause", "a sign that z sets"],
)
def test_dependence_of_many_kinds_is_found(draw):
    assert alarms(draw, 10) >= 0.9


def test_a_shuffle_keeps_each_row_among_its_like():
    rng = np.random.default_rng(0)
    z = np.c_[rng.integers(0, 3, 900), rng.random(900)]
    rows = shuffled_rows(900, as_variable(z, "z"), rng)
    assert sorted(rows) == list(range(900))
    assert (rows != np.arange(900)).mean() > 0.7
    assert (z[rows, 0] == z[:, 0]).mean() > 0.99
    assert np.abs(z[rows, 1] - z[:, 1]).mean() < 0.02


def series(rng, memory, rows=4000):
    return lfilter([1], [1, -memory], rng.normal(size=rows + 500))[500:]


def checked_alarms(draw, tries):
    """With the rows grouped as `estimate` groups them. `draw` gives x, y, Z and the groups."""
    rng, count = np.random.default_rng(0), 0
    for _ in range(tries):
        *sides, groups = draw(rng)
        groups = None if groups is None else as_groups(groups)
        question, _ = with_rows_checked(Question(*variables(*sides)), groups, False)
        count += p_value(question.x, question.y, question.given, rng, question.clusters) <= 0.05
    return count


def codes_beside_a_covariate(rng):
    shop, age = rng.integers(30, size=300), rng.normal(size=300)
    return *(rng.normal(size=30)[shop] + age + rng.normal(size=(2, 300))), np.c_[shop, age], None


def many_cycles_of_z(rng):
    z = rng.random(800)
    return *(np.sin(24 * np.pi * z) + rng.normal(0, 0.5, (2, 800))), z, None


def a_cycle_and_a_slow_series(rng):
    return np.arange(720) // 10 % 12, series(rng, 0.9, 720), None, None


def a_panel_sorted_by_date(rng):
    x, y = lfilter([1], [1, -0.97], rng.normal(size=(2, 130, 20)), axis=1)[:, 100:].reshape(2, -1)
    return x, y, None, None


def slow_switches(rng):
    return *((rng.random((2, 1500)) < 0.04).cumsum(1) % 2), None, None


def a_trait_of_sorted_people(rng):
    age, level = rng.normal(size=(2, 40)).repeat(15, 1)
    return age, level + rng.normal(size=600), None, None


def a_treatment_given_age(rng, effect=0):
    person, age = np.arange(400) // 10, rng.uniform(20, 80, 40)
    treated = rng.random(40) < age / 100
    level = effect * treated + age / 30 + rng.normal(0, 0.3, 40)
    return treated[person], level[person] + rng.normal(size=400), age[person], person


def one_large_group(rng, effect=0):
    site = np.repeat(np.arange(10), [400, 60, 40, 30, 20, 20, 20, 10, 10, 10])
    x, other = rng.normal(size=(2, 10))[:, site] + rng.normal(size=(2, 620))
    return x, effect * x + other, None, site


@pytest.mark.parametrize(
    "draw",
    [
        codes_beside_a_covariate,
        many_cycles_of_z,
        a_cycle_and_a_slow_series,
        a_panel_sorted_by_date,
        slow_switches,
        a_trait_of_sorted_people,
        a_treatment_given_age,
        one_large_group,
    ],
)
def test_structure_in_the_rows_is_no_evidence(draw):
    assert checked_alarms(draw, 15) <= 3


@pytest.mark.parametrize("draw", [a_treatment_given_age, one_large_group])
def test_groups_leave_the_test_its_power(draw):
    assert checked_alarms(lambda rng: draw(rng, effect=2), 5) == 5


def test_a_shuffle_of_groups_keeps_each_whole():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(20), rng.integers(2, 9, 20)))
    swaps = np.unique(np.c_[groups, groups[shuffled_rows(len(groups), None, rng, groups)]], axis=0)
    assert sorted(swaps[:, 1]) == list(range(20)) != list(swaps[:, 1])


@pytest.mark.parametrize("memory", [0.5, 0.9, 0.97])
def test_the_stride_is_the_one_that_the_autocorrelation_implies(memory):
    rng = np.random.default_rng(0)
    found = row_dependence(*variables(series(rng, memory), series(rng, memory)))
    # The sum over j of memory^(2jk) is 0.05 where memory^(2k) is 1/21.
    assert found.stride == pytest.approx(np.log(21) / (-2 * np.log(memory)), rel=0.3, abs=1)


def test_memory_on_one_side_needs_no_stride():
    rng = np.random.default_rng(0)
    found = row_dependence(*variables(series(rng, 0.99), rng.normal(size=4000)))
    assert (found.stride, found.remembering) == (1, ("x",))


@pytest.mark.parametrize("rows", [80, 3000])
@pytest.mark.parametrize("key", ["x", "y", "label", "label, then x", "unseen"])
def test_sorted_rows_are_no_time_series(rows, key):
    rng = np.random.default_rng(0)
    unseen, label = rng.normal(size=rows), rng.integers(0, 4, rows)
    x = unseen + label + rng.normal(0, 0.3, rows)
    y = np.sin(x) + unseen + rng.normal(0, 0.1, rows)
    keys = {"x": [-x], "y": [y], "label": [label], "label, then x": [x, label], "unseen": [unseen]}
    order = np.lexsort(keys[key])
    found = row_dependence(*variables(x[order], np.c_[y, label][order]))
    assert (found.stride, found.remembering) == (1, ())
    assert key == "unseen" or not found.drifting
