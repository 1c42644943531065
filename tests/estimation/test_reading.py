"""Tables as people save them, and the columns that are taken from them."""

import gzip
import zipfile
from compression import zstd

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studyrun.errors import UsageError
from studyrun.estimation.reading import limits
from studyrun.estimation.reading.cells import encode
from studyrun.estimation.reading.columns import read_variables
from studyrun.estimation.reading.numerals import tidy, to_numbers
from studyrun.estimation.reading.patterns import select
from studyrun.estimation.reading.tables import read_table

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
    "Windows-1252": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "old Mac line endings": CLEAN.replace("\n", "\r"),
    "comments": '# a, b, c, d\n#\n# 5,"inches\n\n' + CLEAN,
    "comments with no space": "#source=survey\n#wave=2\n" + CLEAN,
    "many comments": "# one, two\n" * 300 + CLEAN,
    "header as a comment": "# Survey\n# " + CLEAN,
    "header behind a bare #": "#" + CLEAN,
    "spaces under a title": "The second wave of our survey\n" + TABLE.to_csv(index=False, sep=" "),
    "one space": TABLE.to_csv(index=False, sep=" "),
    "runs of spaces": "# My survey, wave 2\n"
    + TABLE.to_csv(index=False, sep="|")
    .replace("net income", "net_income")
    .replace("dark blue", '"dark blue"')
    .replace("|", "   ")
    .replace("\n", " \n  "),
    "spaces and decimal commas": TABLE.to_csv(index=False, sep=" ", decimal=","),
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


@pytest.mark.parametrize("name", ["t.csv.gz", "t.txt.bz2", "t.dat.xz", "t.csv.zst", "T.CSV.zip"])
def test_compressed_text(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".zst":
        path.write_bytes(
            zstd.compress(CLEAN.encode(), options={zstd.CompressionParameter.checksum_flag: 1})
        )
    else:
        TABLE.to_csv(path, index=False)
    assert_read(path)
    whole = path.read_bytes()
    for damaged in (whole[:-40], whole[:100] + bytes(50) + whole[150:], CLEAN.encode()):
        path.write_bytes(damaged)
        with pytest.raises(UsageError, match="cannot be read"):
            read_table(path)


def test_an_archive_holds_one_table(tmp_path):
    path = tmp_path / "t.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
    assert_read(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", CLEAN)
    with pytest.raises(UsageError, match="holds 2 files"):
        read_table(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["€", "Ça", "°", "À", "‰"])
@pytest.mark.parametrize("rows_before", [0, 1000])
def test_a_rare_symbol_survives_any_encoding(saved, encoding, label, rows_before):
    text = "a|b\n" + "x|1\n" * rows_before + f"{label}|2\n" * 9
    assert read_table(saved(text.encode(encoding)))["a"].iloc[-1] == label


@pytest.mark.parametrize("name", ["[a]*.csv", "it's; a ?.csv", "site=a.parquet", "s3:b.parquet"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (TABLE.to_csv if name.endswith("csv") else TABLE.to_parquet)(tmp_path / name, index=False)
    assert read_table(name).shape == TABLE.shape


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["1", "2", "3"]),
        ({"header": "a b c"}, ["a", "b", "c"]),
        ({"header": "Run 7, seed 0\na b c"}, ["a", "b", "c"]),
        ({"header": "Simulated"}, ["1", "2", "3"]),
        ({"header": "a,b,c", "delimiter": ","}, ["a", "b", "c"]),
        ({"header": "a\tb\tc", "delimiter": "\t"}, ["a", "b", "c"]),
        ({"header": "a b c", "delimiter": "\t"}, ["a", "b", "c"]),
        ({"header": "a, b, c"}, ["a", "b", "c"]),
        ({"header": "a b c", "comments": "", "fmt": "%30.18e"}, ["a", "b", "c"]),
    ],
)
def test_savetxt(tmp_path, options, names):
    values = np.random.default_rng(1).normal(size=(60, 3))
    np.savetxt(tmp_path / "t.dat", values, **options)
    table = read_table(tmp_path / "t.dat")
    assert list(table) == names
    np.testing.assert_array_equal(table, values)


@pytest.mark.parametrize("first", ["#", "# of pets"])
def test_a_hash_in_a_name_or_a_label_starts_no_comment(saved, first):
    path = saved(f"{first},colour\n" + "3,#ff0000\n1,#00ff00\n" * 5)
    x, y = read_variables(path, first, "colour")
    assert np.c_[x.values, y.values].tolist() == [[3, 1], [1, 0]] * 5
    assert len(read_table(saved("#ff0000,3\n#00ff00,1\n" * 5))) == 10


def test_npy(tmp_path):
    path = tmp_path / "t.npy"
    for array in (X, X.astype(">f8"), np.asfortranarray(X), X.reshape(60, 1, 2)):
        np.save(path, array)
        np.testing.assert_array_equal(read_variables(path, "1,2")[0].values, X)
    np.save(path, TABLE.to_records(index=False, column_dtypes={"group": "U9"}))
    assert_read(path)
    np.save(path, np.array([{}]))
    with pytest.raises(UsageError, match=r"cannot be read: .*Python objects"):
        read_table(path)


def test_a_folder_of_parquet_files(tmp_path):
    with pytest.raises(UsageError, match=r"a folder with no \.parquet file"):
        read_table(tmp_path)
    for part in range(12):
        TABLE[5 * part : 5 * part + 5].to_parquet(tmp_path / f"part-{part}.parquet")
    for name in ("_SUCCESS", "README.md", "._part-0.parquet"):
        (tmp_path / name).write_text("not a table")
    assert_read(tmp_path)
    (tmp_path / "part-12.parquet").write_text("cut short")
    with pytest.raises(UsageError, match=r"cannot be read: .*part-12\.parquet"):
        read_table(tmp_path)


def test_partitions_are_a_column_and_parts_may_differ(tmp_path):
    TABLE.to_parquet(tmp_path / "by", partition_cols=["group"])
    found = read_table(tmp_path / "by").sort_values("net income")
    assert found[list(TABLE)].values.tolist() == TABLE.sort_values("net income").values.tolist()
    (tmp_path / "parts").mkdir()
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "parts/0.parquet")
    pd.DataFrame({"a": [1.5], "b": [2.0]}).to_parquet(tmp_path / "parts/1.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "parts"), [[1, np.nan], [1.5, 2]])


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
    with pytest.raises(UsageError, match=r"\['data', 'more'\]. Save one .* it with --sheet"):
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


def test_labels_alone_with_no_header_keep_their_first_row(saved):
    assert (
        len(read_table(saved(TABLE[["group", "member"]].to_csv(index=False, header=False)))) == 60
    )


@pytest.mark.parametrize(
    "text", ["nan 1\n2 3\n4 5\n", "1,\n2,3\n4,5\n", "17/06/2024,a\n18/06/2024,a\n19/06/2024,b\n"]
)
def test_an_unusual_first_row_is_neither_a_header_nor_a_title(saved, text):
    assert read_table(saved(text)).shape == (3, 2)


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
        (with_cell("1,75"), "row 5 has 5 fields, and the table has 4 columns"),
        (CLEAN + "".join(ROWS) * 3 + "1,2,3,4,5\n", "row 242 has 5 fields"),
        ("# Note\n" + CLEAN + "".join(ROWS) * 3 + "1,2,3,4,5,6\n", "row 243 has 6 fields"),
        ("# Note\n#\n" + with_cell("tall"), "'height' holds numbers, but row 7 has 'tall'"),
        ("a height group\n1 2 3\n4 5\n6 7 8\n", "row 3 has 2 fields, and the table has 3"),
        (with_cell('"1.7'), "a quote that is never closed"),
        ("height;group\n1.234;a\n987;b\n", "'1.234' in row 2, column 1, may have a decimal mark"),
        (CLEAN.replace("member", "height"), "several columns are named 'height'"),
        (CLEAN.replace("height", "hieght"), "no column matches 'height'. Did you mean 'hieght'"),
        (np.arange(99.0).tobytes(), "is not text"),
        ("# Only a comment\n", "is empty"),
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
        ("row", range(1, 61)),
        ("patient_id", rng.choice(10**6, 60, replace=False)),
    ],
)
def test_an_identifier_is_refused(saved, name, column):
    path = saved(TABLE.assign(**{name: column}).to_csv(index=False))
    with pytest.raises(UsageError, match=f"column '{name}' looks like an identifier"):
        read_variables(path, f"height,{name}", "group")


def test_a_count_of_the_rows_is_a_time_axis_only_if_it_is_named(saved):
    path = saved(TABLE.assign(step=range(60)).to_csv(index=False))
    with pytest.raises(UsageError, match=r"'step' looks like an identifier.*!step.*or name it"):
        read_variables(path, "*,!group", "group")
    for patterns in ("step", "*,!group,STEP"):
        x, _ = read_variables(path, patterns, "group")
        assert x.values[:, x.names.index("step")].tolist() == list(range(60))


def test_groups_come_last_as_labels_and_may_be_on_a_side(saved):
    table = TABLE.assign(patient_id=range(60), dose=["1,1", "1,10", "2,5"] * 20)
    path = saved(table.to_csv(index=False, sep=";", decimal=","))
    x, y, groups = read_variables(path, "height", "dose", groups="patient_id,dose")
    assert (x.nominal, y.nominal, groups.nominal) == ((False,), (False,), (True, True))
    assert y.values[:3, 0].tolist() == [1.1, 1.1, 2.5]
    assert [len(set(codes)) for codes in groups.values.T] == [60, 3]


@pytest.mark.parametrize("gap", ["", "NA"])
def test_a_row_with_no_group_is_refused_or_dropped(saved, gap):
    path = saved(TABLE.assign(person=[7, gap, *[8] * 58]).to_csv(index=False))
    with pytest.raises(UsageError, match=r"'person' is empty .* row 3"):
        read_variables(path, "height", "member", groups="person")
    found = read_variables(path, "height", "member", groups="person", drop_incomplete=True)
    assert list(map(len, found)) == [59] * 3


def test_a_late_word_among_numbered_labels_in_a_wide_file(saved):
    """Wide enough for pandas to type it in several chunks."""
    labels = [*"123" * 400, "X", *"123"]
    header = ",".join(["grade", *(f"c{place}" for place in range(1100))])
    path = saved("\n".join([header, *(label + ",0" * 1100 for label in labels)]))
    assert read_table(path)["grade"].tolist() == labels
    with pytest.raises(UsageError, match=r"row 1202 has 'X'.*--categorical"):
        read_variables(path, "grade")
    [grade] = read_variables(path, "grade", categorical="grade")
    assert np.bincount(grade.values[:, 0].astype(int)).tolist() == [401, 401, 401, 1]


@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_categorical_columns_are_told_apart_by_their_text(tmp_path, writer):
    codes = ["1.1", "1.10", "01.1", "9007199254740992", "9007199254740993"]
    path = tmp_path / f"t.{writer[3:].replace('excel', 'xlsx')}"
    getattr(TABLE.assign(code=codes * 12), writer)(path, index=False)
    [code] = read_variables(path, "code", categorical="co*")
    assert len(set(code.values[:, 0])) == 5


@pytest.mark.parametrize("column", [["1", "2", "X"], ["01/02/2024", "03/04/2024"], ["1:30", "?!"]])
def test_a_data_frame_gets_remedies_in_python(column):
    with pytest.raises(UsageError, match="pandas' `category` type") as refusal:
        encode(pd.DataFrame({"a": column}))
    assert "--" not in str(refusal.value)
    assert encode(pd.DataFrame({"a": column}, dtype="category")).nominal == (True,)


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
    monkeypatch.setattr(limits, "MAX_CELLS", 239)
    with pytest.raises(UsageError, match="more than 239 cells"):
        read_table(saved(CLEAN))
    monkeypatch.setattr(limits, "MAX_ROWS", 59)
    with pytest.raises(UsageError, match="more than 59 rows"):
        read_table(saved(CLEAN))


def test_a_huge_file_is_refused_before_it_is_all_unpacked(tmp_path):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(b"1,2\n" * 10**6) * 20 + b"damage that is never reached")
    with pytest.raises(UsageError, match="more than 10,000,000 rows"):
        read_table(path)


def test_a_header_of_thousands_of_long_names(saved):
    names = [f"expression of gene number {number}" for number in range(5000)]
    table = read_table(saved(",".join(names) + "\n" + "0.5," * 4999 + "1\n"))
    assert list(table) == names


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


@pytest.mark.parametrize("marker", ["NaN", "NA"])
def test_a_missing_value_does_not_make_the_first_row_a_header(tmp_path, marker):
    (tmp_path / "t.csv").write_text(f"1.2,{marker},3.4\n" + "1,2,3\n" * 5)
    assert read_table(tmp_path / "t.csv").shape == (6, 3)


def test_a_column_may_be_named_like_a_missing_value(tmp_path):
    (tmp_path / "t.csv").write_text("sample,Na\n" + "".join(f"s{i},{i}.5\n" for i in range(5)))
    assert list(read_table(tmp_path / "t.csv")) == ["sample", "Na"]


def test_quoted_decimal_commas_make_a_bare_dot_a_separator_of_thousands(tmp_path):
    (tmp_path / "t.csv").write_text('a,b\n"3,5",1.234\n"2,1",987\n')
    assert read_table(tmp_path / "t.csv").to_numpy().tolist() == [[3.5, 1234], [2.1, 987]]
