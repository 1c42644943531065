"""Dates and times of day are measurements, however they are written."""

import numpy as np
import pandas as pd
import pytest

from studyrun.errors import UsageError
from studyrun.estimation.reading.cells import encode
from studyrun.estimation.reading.columns import read_variables

rng = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("2023-11-01") + pd.to_timedelta(rng.integers(0, 400, 60), "D"))
CLOCK = pd.Series(pd.to_timedelta([0, 30, 720, 750, *rng.integers(0, 1440, 56)], "min"))


def seconds(times):
    return (times - times.min()).dt.total_seconds().tolist()


def measured(*cells):
    variable = encode(pd.DataFrame({"when": cells}))
    assert (variable.nominal, variable.notes) == ((False,), ())
    return variable.values[:, 0].tolist()


@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", ", %I:%M %p"])
@pytest.mark.parametrize(
    "date",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%a, %d %b %Y"),
    ],
)
def test_dates_in_a_file(tmp_path, date, clock):
    times, path = DAYS + CLOCK if clock else DAYS, tmp_path / "t.csv"
    table = pd.DataFrame({"when": times.dt.strftime(date + clock), "y": 0.5})
    path.write_text("A title of some words\n" + table.to_csv(index=False))
    [when] = read_variables(path, "when")
    assert (when.values[:, 0].tolist(), when.nominal) == (seconds(times), (False,))


@pytest.mark.parametrize("spelling", ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S%p"])
def test_times_of_day(spelling):
    assert measured(*(DAYS + CLOCK).dt.strftime(spelling)) == seconds(CLOCK)


@pytest.mark.parametrize(("writer", "name"), [("to_excel", "t.xlsx"), ("to_parquet", "t.parquet")])
def test_dates_and_times_that_a_file_stores_as_such(tmp_path, writer, name):
    times = DAYS + CLOCK
    table = pd.DataFrame({"day": times.dt.date, "time": times.dt.time, "both": times})
    getattr(table, writer)(tmp_path / name, index=False)
    [found] = read_variables(tmp_path / name, "day,time,both")
    assert found.values.T.tolist() == [seconds(DAYS), seconds(CLOCK), seconds(times)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1/2/2024", "13/2/2024"], [0, 12 * 86400]),
        (["2/1/2024", "2/13/2024"], [0, 12 * 86400]),
        (["01/01/2024", "02/02/2024"], [0, 32 * 86400]),
        (["2024-09-01", "2 Sept. 2024", "September 3rd, 2024"], [0, 86400, 2 * 86400]),
        (["17/06/2024", "17/06/2024 0:01", "NA"], [0, 60, np.nan]),
        (
            ["17/06/2024 12:00 +02:00", "17/06/2024 12:00 UTC", "17/06/2024 12:00-0030"],
            [0, 7200, 9000],
        ),
        (["0:00:00", "0:00:01,5", "36:00:00"], [0, 1.5, 36 * 3600]),
    ],
)
def test_spellings_that_take_the_whole_column(cells, expected):
    np.testing.assert_array_equal(measured(*cells), expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 1, which may be 01 February 2024 or 02 January 2024"),
        (["24/06/17", "24/06/28"], "may be 24 June 2017 or 17 June 2024.*like 2024-01-31"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 2 has '01/15/2024'"),
        (["2024-01-31", "2024-02-31"], "row 1 has '2024-02-31'"),
        (["2024-02-31"], "row 0 has '2024-02-31'"),
        (["17 Jun 2024", "unknown"], "holds dates or times, but row 1 has 'unknown'"),
        (["17 Jun 2024 10:00 EST"], "row 0 has '17 Jun 2024 10:00 EST'"),
        (["12:10", "35:12"], "row 1 has '35:12'"),
    ],
)
def test_a_doubtful_date_is_refused(cells, message):
    with pytest.raises(UsageError, match=f"column 'when' .*{message}"):
        measured(*cells)


@pytest.mark.parametrize("cells", [["May", "June"], ["Mon", "Tue"], ["Q1 2024", "Q2 2024"]])
def test_the_names_of_periods_are_labels(cells):
    assert encode(pd.DataFrame({"when": cells})).nominal == (True,)


def test_a_reading_each_second_is_no_count_of_the_rows(tmp_path):
    times = pd.date_range("2024-06-17", periods=60, freq="s")
    pd.DataFrame({"when": times, "y": 0.5}).to_csv(tmp_path / "t.csv", index=False)
    assert read_variables(tmp_path / "t.csv", "w*")[0].values[:, 0].tolist() == list(range(60))
