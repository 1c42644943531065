import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter
from sklearn.feature_selection import SelectKBest

from studyrun import UsageError, mutual_info, rank
from studyrun.estimation.ranking.column import Column
from studyrun.estimation.ranking.significance import p_value, q_values


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture
def frame():
    a, b, noise, idle, slight = rng().normal(size=(5, 800))
    columns = {"a": a, "copy of a": a + 0.05 * slight, "b": b, "idle": idle}
    return pd.DataFrame(columns | {"kind": np.where(b > 0, "high", "low"), "y": 2 * a + b + noise})


def test_known_truths_of_every_kind_of_column():
    rows = 4000
    y, noise = rng().normal(size=(2, rows))
    flips = rng(1).random(rows) < 0.1
    columns = {
        "warped": (np.exp(3 * (0.8 * y + 0.6 * noise)), -math.log(0.6)),
        "label": (np.where((y > 0) ^ flips, "a", "b"), math.log(2) - stats.entropy([0.1, 0.9])),
        "codes": (np.array([2, 0, 3, 1])[(4 * stats.norm.cdf(y)).astype(int)], math.log(4)),
        "size": (np.abs(y) > stats.norm.ppf(0.75), math.log(2)),
        "idle": (noise, 0),
        "constant": (np.ones(rows), 0),
    }
    table = rank(pd.DataFrame({k: v[0] for k, v in columns.items()}), y).table.set_index("column")
    for name, (_, truth) in columns.items():
        assert table.information[name] == pytest.approx(truth, abs=0.04)
        assert (table.q_value[name] < 0.05) == (truth > 0)
    assert table.correlation["warped"] == pytest.approx(0.8, abs=0.02)


def test_greedy_order_passes_over_a_copy_and_ends_when_nothing_is_added(frame):
    table = rank(frame, "y", greedy=True).table
    assert set(rank(frame, "y").table.column[:2]) == {"a", "copy of a"}
    assert table.column[1] == "b"
    assert table.added[1] == pytest.approx(math.log(2) / 2, abs=0.08)
    assert (table.added_low[2], table.added[3:].isna().all()) == (0, True)


def test_an_empty_cell_costs_only_its_own_pairs(frame):
    whole = rank(frame).table.set_index(["column", "other"])
    frame.loc[:99, "idle"], frame["none"] = np.nan, np.nan
    found = rank(frame)
    table = found.table.set_index(["column", "other"])
    assert table.information["a", "y"] == whole.information["a", "y"]
    assert (table["empty"]["a", "y"], table["empty"]["idle", "y"]) == (0, 100)
    assert np.isnan(table.q_value["y", "none"])
    assert found.matrix["y"]["a"] == found.matrix["a"]["y"] == whole.information["a", "y"]


def test_a_time_series_gives_no_false_discoveries():
    walks = np.zeros((4000, 21))
    for row, step in enumerate(rng().normal(size=(3999, 21))):
        walks[row + 1] = 0.95 * walks[row] + step
    assert (rank(walks[:, 1:], walks[:, 0], independent_rows=True).table.q_value < 0.05).sum() > 5
    found = rank(walks[:, 1:], walks[:, 0])
    assert found.table.q_value.min() > 0.05
    assert "time series" in found.warnings[0]


def test_few_rows_and_many_labels_invent_nothing():
    assert mutual_info(rng().normal(size=(25, 300)), rng(1).normal(size=25)).max() < 0.7
    labels, others = rng().integers(100, size=(2, 1000))
    copied = np.where(rng(1).random(1000) < 0.5, labels, others)
    [found] = rank(pd.DataFrame({"a": labels, "b": copied}, dtype="category")).table.itertuples()
    assert found.low < math.log(100) - stats.entropy([101, *[1] * 99]) < found.high < 2.3


def test_a_function_has_no_upper_limit_and_a_sparse_column_spoils_no_greedy_order(frame):
    frame["cubed"], frame["sparse"] = frame.y**3, frame.y.where(frame.index < 40) + frame.idle
    assert rank(frame, "y").table.high[0] == math.inf
    assert rank(frame[["sparse", "a", "y"]], "y", greedy=True).table.added.count() == 1


@pytest.mark.parametrize("share", [0.5, 0.02])
def test_p_values_are_not_too_small_even_for_rare_flags(share):
    def chance(seed):
        x, y = (Column.of(side, False) for side in 1.0 * (rng(seed).random((2, 200)) < share))
        return p_value(x, y, 10, rng(seed))

    chances = np.array(list(map(chance, range(1000))))
    assert (chances <= 0.05).mean() < 0.07
    assert (chances <= 0.005).mean() < 0.012


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_are_scipys(chances):
    found = q_values(np.array([*chances, np.nan]))
    assert found[:-1] == pytest.approx(stats.false_discovery_control(chances))


def test_it_is_a_score_function_for_scikit_learn(frame):
    x, y = frame[["idle", "a", "b"]], np.where(frame.y > 0, "up", "down")
    assert list(SelectKBest(mutual_info, k=2).fit(x, y).get_feature_names_out()) == ["a", "b"]
    table = rank(x, y).table.set_index("column")
    assert mutual_info(x, y) == pytest.approx(table.information[x.columns])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"greedy": True}, "with a target"),
        ({"target": [1, 2]}, "800 rows"),
    ],
)
def test_mistakes_are_named(frame, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        rank(frame, **arguments)


def test_a_table_with_a_cycle_and_a_series_is_ranked_on_unrelated_rows():
    rows = 6000
    temperature = lfilter([1], [1, -0.7], rng().normal(size=rows))
    load = temperature + rng(1).normal(size=rows)
    found = rank(pd.DataFrame({"hour": np.arange(rows) % 24, "t": temperature, "load": load}))
    best = found.table.iloc[0]
    assert {best["column"], best["other"]} == {"t", "load"}
    assert best["rows"] < rows / 2


def test_a_panel_of_too_few_series_is_refused():
    by_date = lfilter([1], [1, -0.9], rng().normal(size=(100, 12, 2)), axis=0)
    with pytest.raises(UsageError, match=r"needs 20 unrelated rows.*Only 12"):
        rank(by_date.reshape(-1, 2))
