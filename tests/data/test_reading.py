"""Tables as people save them, and the columns that are taken from them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studyrun.data import limits, tables
from studyrun.data.columns import read_variables
from studyrun.data.numerals import tidy, to_numbers
from studyrun.data.patterns import select
from studyrun.data.tables import read_table
from studyrun.errors import UsageError

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "net income": rng.normal(1500, 2000, 60).round(2),
        "height": rng.normal(1.7, 0.1, 60).round(3),
        "group": rng.permutation(["NA"] * 30 + ["dark blue"] * 20 + ["Grün"] * 10),
        "member": rng.random(60) < 0.5,
    }
)
X = TABLE[["net income", "height"]].to_numpy()
Y = np.c_[TABLE["group"].map({"NA": 0, "dark blue": 1, "Grün": 2}), TABLE["member"]]
CLEAN = TABLE.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


def spelt(spell, separator):
    return TABLE.assign(
        **{name: TABLE[name].map(spell) for name in ("net income", "height")}
    ).to_csv(index=False, sep=separator)


SAVED = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "thousands commas": spelt("{:,}".format, ","),
    "thousands points": spelt(lambda v: f"{v:,}".translate(str.maketrans(",.", ".,")), ";"),
    "thousands spaces": spelt(lambda v: f"{v:,}".translate(str.maketrans(",.", "\xa0,")), ";"),
    "minus signs": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": HEADER + "\n" + "".join(ROWS[:9]) + " \n,,,\n" + "".join(ROWS[9:]) + ",,,\n\n",
    "title": "Survey, second wave\n\n" + CLEAN,
    "padded title": "Survey,,,\nRows,60,,\n,,,\n" + CLEAN,
    "names": " NET_Income ,Height ,GROUP,Member\n" + "".join(ROWS),
    "spaces": CLEAN.replace(",", ", ").replace("True", "TRUE"),
    "index": TABLE.to_csv(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 3),
}


def assert_read(path, **options):
    x, y = read_variables(path, "net income,height", "group,member", **options)
    np.testing.assert_array_equal(x.values, X)
    np.testing.assert_array_equal(y.values, Y)
    assert (x.nominal, y.nominal, x.notes + y.notes) == ((False, False), (True, False), ())


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it(saved, way):
    assert_read(saved(SAVED[way]))


def test_parquet_and_workbooks(tmp_path):
    TABLE.set_index("height").to_parquet(tmp_path / "t.parquet")
    assert_read(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
        book.sheets["data"]["A1"] = "A title"
    assert_read(tmp_path / "t.xlsx")
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        TABLE[::-1].to_excel(book, sheet_name="more")
    with pytest.raises(UsageError, match=r"\['data', 'more'\]. Choose one with --sheet"):
        read_table(tmp_path / "t.xlsx")
    assert_read(tmp_path / "t.xlsx", sheet="data")


def test_arrays_are_flattened_and_must_be_equally_long(tmp_path):
    cube, path = rng.normal(size=(60, 4, 3)), tmp_path / "t.npz"
    np.savez(path, x=cube, y=X[:, 0], short=X[:59])
    x, y = read_variables(path, "x", "y")
    np.testing.assert_array_equal(np.c_[x.values, y.values], np.c_[cube.reshape(60, 12), X[:, 0]])
    with pytest.raises(UsageError, match="'short' has 59 rows, and 'x' has 60"):
        read_variables(path, "x", "short")
    np.savez(path, x=np.array([{}]))
    with pytest.raises(UsageError, match="cannot be read: Object arrays"):
        read_table(path)


@pytest.mark.parametrize(("header", "names"), [("", ["1", "2"]), ("0,1\n", ["0", "1"])])
def test_no_row_is_lost_to_a_header_that_is_not_there(saved, header, names):
    table = read_table(saved(header + pd.DataFrame(X).to_csv(index=False, header=False)))
    assert list(table) == names
    np.testing.assert_array_equal(table, X)


def test_a_table_of_labels_alone_under_a_title(saved):
    labels = TABLE[["group", "member"]]
    table = read_table(saved("Members\n\n" + labels.to_csv(index=False)))
    assert table.to_dict("list") == labels.to_dict("list")


def with_cell(text):
    """In the height column, as the file's fifth row."""
    cells = ROWS[3].split(",")
    return "".join([HEADER, *ROWS[:3], ",".join([cells[0], text, *cells[2:]]), *ROWS[4:]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell(""), "'height' is empty in 1 of 60 rows, first in row 5"),
        ("Title\n\n" + with_cell("n/a"), "'height' is empty in 1 of 60 rows, first in row 7"),
        (with_cell("-inf"), "'height' is infinite in 1 of 60 rows, first in row 5"),
        (with_cell("tall"), "'height' holds numbers, but row 5 has 'tall'"),
        (with_cell("1,75"), "row 5 has 5 fields, and the header in row 1 has 4"),
        (CLEAN + "".join(ROWS) * 3 + "1,2,3,4,5\n", "Expected 4 fields in line 242, saw 5"),
        ("height;group\n1.234;a\n987;b\n", "'1.234' in row 2, column 1, may have a decimal mark"),
        (CLEAN.replace("member", "height"), "several columns are named 'height'"),
        (CLEAN.replace("height", "hieght"), "no column matches 'height'. Did you mean 'hieght'"),
        (CLEAN.encode("cp1252"), "is not UTF-8 text"),
        (HEADER, "has no rows of data"),
        ("", "is empty"),
    ],
    ids=lambda value: value[:30] if len(value) < 70 else "",
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(UsageError, match=message):
        read_variables(saved(text), "height", "group")


def test_rows_are_dropped_only_on_request_and_are_counted(saved):
    x, y = read_variables(saved(with_cell("")), "height", "member", drop_incomplete=True)
    np.testing.assert_array_equal(np.c_[x.values, y.values], np.delete(np.c_[X, Y], 3, 0)[:, 1::2])
    assert x.notes[0].startswith("1 of 60 rows were dropped")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("who", [f"user {number}" for number in range(60)]),
        ("counter", range(1, 61)),
        ("patient_id", rng.choice(10**6, 60, replace=False)),
    ],
)
def test_an_identifier_is_refused(saved, name, column):
    path = saved(TABLE.assign(**{name: column}).to_csv(index=False))
    with pytest.raises(UsageError, match=f"column '{name}' looks like an identifier"):
        read_variables(path, f"height,{name}", "group")


def test_a_column_on_both_sides_is_refused(saved):
    with pytest.raises(UsageError, match="'height' is on both sides, in x and in y"):
        read_variables(saved(CLEAN), "*", "HEIGHT")


def test_dates_codes_and_labels_that_nearly_agree(saved):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, 60), "D")
    table = pd.DataFrame({"day": days, "zip": [7, 3, 7] * 20, "colour": ["red", "Red"] * 30})
    x, y = read_variables(saved(table.to_csv(index=False)), "day", "zip,colour", categorical="zip")
    assert x.values[:, 0].tolist() == [(day - days.min()).days * 86400 for day in days]
    assert y.nominal == (True, True)
    assert "both 'Red' and 'red'" in y.notes[0]


@pytest.mark.parametrize(
    "spelling", ["%d/%m/%Y", "%Y/%m/%d %H:%M", "%d-%b-%y", "%B %d, %Y", "%Y-%m-31"]
)
def test_dates_are_never_taken_for_labels_in_silence(saved, spelling):
    days = pd.date_range("2024-01-15", periods=6, freq="30D").repeat(10).strftime(spelling)
    path = saved(TABLE.assign(day=days).to_csv(index=False))
    [found] = read_variables(path, "day")
    assert "'day' looks like dates" in found.notes[0]
    assert not read_variables(path, "day", categorical="day")[0].notes


@pytest.mark.parametrize(
    ("patterns", "chosen"),
    [
        ("g*", ["g2", "g10"]),
        ("*, !g?, !a*", ["g10", "m[0]", "m[1]"]),
        ("a, b", ["a, b"]),
        (["M", "G2"], ["m[0]", "m[1]", "g2"]),
        ("m[1]", ["m[1]"]),
    ],
)
def test_patterns(patterns, chosen):
    assert select(["g10", "a, b", "g2", "m[0]", "m[1]"], patterns) == chosen


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(allow_nan=False), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_survives_any_spelling(number, marks):
    text = f"{number:,}".translate(str.maketrans(",.", marks))
    assert to_numbers(tidy(pd.Series([text])), marks[1]).item() == number


def test_limits(saved, monkeypatch):
    with pytest.raises(UsageError, match="more than 10,000 columns"):
        read_table(saved("1," * 10_001))
    for module in (limits, tables):
        monkeypatch.setattr(module, "MAX_ROWS", 59)
    with pytest.raises(UsageError, match="more than 59 rows"):
        read_table(saved(CLEAN))


@pytest.fixture
def amounts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.uniform(1, 90, (60, 2)).round(1), columns=["a", "b"])


def test_quoted_decimal_commas_are_numbers(amounts, tmp_path):
    amounts.to_csv(tmp_path / "t.csv", decimal=",", index=False)
    [found] = read_variables(tmp_path / "t.csv", "a,b")
    assert found.values == pytest.approx(amounts.to_numpy())


@pytest.mark.parametrize("dress", ["{}%", "${}", "{} €"])
def test_dressed_numbers_are_never_taken_for_labels(amounts, tmp_path, dress):
    amounts.map(dress.format).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(UsageError, match="'a' holds numbers, but row 2"):
        read_variables(tmp_path / "t.csv", "a")


def test_a_row_of_totals_is_refused(amounts, tmp_path):
    amounts.loc["total"] = amounts.sum()
    amounts.to_csv(tmp_path / "t.csv")
    with pytest.raises(UsageError, match="row 62 is the total"):
        read_table(tmp_path / "t.csv")


def test_an_empty_label_in_a_workbook_is_missing(amounts, tmp_path):
    amounts.assign(label=["yes", None] * 30).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx").label.isna().sum() == 30
