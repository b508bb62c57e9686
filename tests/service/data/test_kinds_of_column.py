"""Codes, amounts, times and periods in text, and what a typed file declares."""

import io
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from service.data.formats.reading import as_data
from service.errors import TableError
from service.server.parsing.json_body import loads

YEAR = date.today().year


def column(*cells):
    return "a,y\n" + "".join(f'"{cell}",{at * at % 7}\n' for at, cell in enumerate(cells))


def days(*texts):
    return [(date.fromisoformat(text) - date(1970, 1, 1)).days for text in texts]


def parquet(table, **settings):
    pq.write_table(table, content := io.BytesIO(), **settings)
    return content.getvalue()


def saved(frame, form):
    if form == "frame":
        return as_data(frame)
    getattr(frame, f"to_{form}")(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,000.50", "-$2.25", "($3.00)", " $-   ", "$ (4.00)", "7"], [1000.5, -2.25, -3, 0, -4, 7]),
        (["$1,000", "$25"], [1000, 25]),
        (["1.234,50 €", "-5,00 €"], [1234.5, -5]),
        (["USD 5", "USD -6.5"], [5, -6.5]),
        (["3%", "12.5 %", "0", "-100%"], [0.03, 0.125, 0, -1]),
        (["06:00", "18:00", "36:00", "-1:30"], [0.25, 0.75, 1.5, -1 / 16]),
        (["12:00 AM", "6:00 pm", "12:00:00 PM"], [0, 0.75, 0.5]),
        (["18.00.00", "06.00.00"], [0.75, 0.25]),
        (["0 days 06:00:00", "2 days 12:00:00"], [0.25, 2.5]),
        (["01:30.5", "0:00:01.5"], [90.5 / 86400, 1.5 / 86400]),
        (["2020Q1", "2020-Q2", "Q3 2020", "4Q20"], days("2020-01-01", "2020-04-01", "2020-07-01", "2020-10-01")),
        (["Jan-20", "2020M02", "03/2020", "2020 Apr"], days("2020-01-01", "2020-02-01", "2020-03-01", "2020-04-01")),
        (["15/03/55", "20/07/70", "25/01/01"], days("1955-03-15", "1970-07-20", "2001-01-25")),
        (["1", "2", "03"], [1, 2, 3]),
    ],
)
def test_quantities(train, encode, cells, values):
    trained = train(column(*cells))
    np.testing.assert_allclose(trained.X[:, 0], values)
    np.testing.assert_allclose(encode(trained, [{"a": cell} for cell in cells])[0][:, 0], values)


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        (["$1", "$2", "€3"], "'€3' is not in '\\$'"),
        (["1%", "2%", "3%", "4"], "line 5.*mixes plain numbers with per cent"),
        (["1.000 €", "2,000 €"], "ambiguous"),
        (["59:30", "1:02:10"], "'59:30' may be hours or minutes"),
        ([f"15/03/{(YEAR + ahead) % 100:02}" for ahead in range(-2, 3)], "century"),
    ],
)
def test_unclear_quantities_are_refused(train, cells, says):
    with pytest.raises(TableError, match=says):
        train(column(*cells))


@pytest.mark.parametrize(("trained", "sent"), [(["5", "7"], "6%"), (["$5", "$7"], "€6"), (["5", "7"], "06:00")])
def test_a_unit_other_than_that_of_training_is_refused(train, encode, trained, sent):
    with pytest.raises(TableError, match="not written as in training"):
        encode(train(column(*trained)), column(sent))


@pytest.mark.parametrize("cells", [["9:00", "13:08", "10:15"], ["2020Q1", "2021Q1", "2020Q3"], ["01", "03", "02"]])
def test_such_quantities_may_be_the_time_column(train, cells):
    assert train(column(*cells), time_column="a").per_row["times"].argsort().tolist() == [0, 2, 1]


def test_a_model_chooses_the_century_by_its_own_dates(train, encode):
    recent, soon = train(column(f"{YEAR - 3}-03-15", f"{YEAR}-01-01")), f"15/03/{(YEAR + 2) % 100:02}"
    assert encode(recent, column(soon))[0].tolist() == [days(f"{YEAR + 2}-03-15")]
    assert encode(train(column("1950-01-01", "1990-01-01")), column(soon))[0].tolist() == [days(f"{YEAR - 98}-03-15")]
    del recent.inputs.columns[0]["min"], recent.inputs.columns[0]["max"]  # as a model without ranges has it
    assert encode(recent, column("15/03/60"))[0].tolist() == [days("2060-03-15")]


@pytest.mark.parametrize(
    "codes", [["02139", "00501"] * 2, ["94110", "10001"] * 60 + ["02139"], ["02139", "10001", "K1A"] * 2]
)
def test_leading_zeros_make_a_category_wherever_they_come(train, encode, codes):
    for data in (column(*codes).replace('"', ""), [{"a": code, "y": at} for at, code in enumerate(codes)]):
        assert train(data).inputs.columns[0]["levels"] == sorted(set(codes))
    assert train(column(*codes[:2]), numeric=["a"]).X[:, 0].tolist() == list(map(int, codes[:2]))


def test_integers_past_64_bits_stay_distinct(train):
    labels = [10**22 + 1, 10**22 + 2] * 2
    rows = loads(f"[{','.join(f'[{label},{at}]' for at, label in enumerate(labels))}]".encode(), 5)
    for data, options in (
        (column(*labels), {}),
        (rows, {"columns": ["a", "y"]}),
        (as_data(pd.DataFrame({"a": labels, "y": range(4)})), {}),
        (parquet(pa.table({"a": pa.array(map(Decimal, labels), pa.decimal128(38, 0)), "y": range(4)})), {}),
    ):
        assert train(data, **options).inputs.columns[0]["levels"] == list(map(str, labels[:2]))


@pytest.mark.parametrize("form", ["parquet", "feather", "frame"])
@pytest.mark.parametrize("levels", [[1, 2, 30], ["1", "2", "30"], [1.0, 2.0, 30.0]])
def test_a_declared_category_is_one(train, form, levels):
    frame = pd.DataFrame({"a": pd.Categorical([*levels, *levels, None]), "y": np.arange(7.0)})
    assert train(saved(frame, form)).inputs.columns[0]["levels"] == ["1", "2", "30", None]
    assert train(saved(frame, form), numeric=["a"]).X[:3, 0].tolist() == [1, 2, 30]
    assert train(saved(frame, form), target="a").classes == [1, 2, 30]


def test_na_is_a_level_where_the_file_has_nulls_or_the_caller_says_so(train, encode):
    frame = pl.DataFrame({"a": ["NA", "EU", None] * 2, "b": ["1", "NA", "3"] * 2, "y": np.arange(6.0)})
    text = frame.drop("b").write_csv()
    for trained in (train(parquet(frame.drop("b").to_arrow())), train(text, na_default=False)):
        assert trained.inputs.feature_names == ["a=EU", "a=NA", "a=(missing)"]
        for data in (text, frame, frame.to_dicts(), frame.to_dicts() * 2000):
            assert encode(trained, data)[0][:3].argmax(axis=1).tolist() == [1, 0, 2]
    assert encode(train(text), frame)[0][:3, 0].tolist() == [1, 0, 1]
    assert train(frame).X[:3, 3].tolist() == [1, 2, 3]
    with pytest.raises(TableError, match="'NA' is not a number"):
        train(frame.write_csv(), na_default=False)


@pytest.mark.parametrize("index", [[0, 1, 0, 1], list("uuvv"), pd.Index([5, 1, 9, 2], name="id")])
def test_a_saved_index_is_no_feature(train, index):
    content = saved(pd.DataFrame({"a": [1, 2, 4, 8], "y": [1.0, 3, 2, 5]}, index=index), "parquet")
    assert train(content).inputs.feature_names == ["a"]


def test_a_named_index_can_be_asked_for(train, encode):
    content = saved(pd.DataFrame({"id": [5, 1, 9], "a": [1, 2, 4], "y": [1.0, 3, 2]}).set_index("id"), "parquet")
    assert train(content, exclude=["id"], group_column="id").per_row["groups"].tolist() == [1, 0, 2]
    assert encode(train(content, numeric=["id"]), content)[0].tolist() == [[1, 5], [2, 1], [4, 9]]


@pytest.mark.parametrize("form", ["parquet", "feather", "frame"])
def test_the_types_of_pandas(train, form):
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=4, freq="M"),
            "quarter": pd.period_range("2020Q1", periods=4, freq="Q"),
            "at": pd.date_range("2020-01-01 05:30", periods=4, tz=timezone(timedelta(hours=5.5))),
            "hour": [time(6), time(12), time(18), time(0)],
            "band": pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 5)] * 2),
            "y": [1.0, 3, 2, 5],
        }
    )
    trained = train(saved(frame, form))
    assert trained.inputs.feature_names == ["month", "quarter", "at", "hour", "band=(1, 5]"]
    assert trained.X[1].tolist() == [*days("2020-02-01", "2020-04-01", "2020-01-02"), 0.5, 1]


def test_weeks_begin_where_pandas_says(train):
    for frequency in ("W", "W-WED"):
        weeks = pd.period_range("2020-01-01", periods=2, freq=frequency)
        trained = train(saved(pd.DataFrame({"a": weeks, "y": [1, 5]}), "parquet"))
        assert trained.X[:, 0].tolist() == days(*weeks.start_time.strftime("%F"))


@pytest.mark.parametrize("store_schema", [True, False])
def test_json_records_and_sparks_end_of_time(train, store_schema):
    table = pa.table(
        {
            "tags": pa.array(['{"k": 1}', "[]"] * 2, pa.json_()),
            "record": [{"k": [1], "v": 2}] * 4,
            "until": [datetime(2020, 1, 1), datetime(9999, 12, 31, 12), datetime(2020, 1, 3), None],
            "y": [1.0, 3, 2, 5],
        }
    )
    content = parquet(table, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert train(content, exclude=["record"]).X[1].tolist() == [0, days("9999-12-31")[0] + 0.5]
    assert train(content, exclude=["record"], na_values=["9999-12-31"]).X[1, 1] == days("2020-01-02")[0]


def test_the_model_keeps_its_encoding(train, encode):
    text = "town,y\nPlzeň,1\nDěčín,10\n"
    trained = train((text + text[7:]).encode("cp1250"), encoding="cp1250")
    for encoding in ("cp1250", "utf-8", "utf-16"):
        features, warnings = encode(trained, "town,n\nDěčín,1\nPlzeň,1\n".encode(encoding))
        assert (features.tolist(), warnings) == ([[0], [1]], {})
    with pytest.raises(TableError, match=r"no column 'cena'.*guessed"):
        train(text.encode("cp1250"), target="cena")


@pytest.mark.parametrize(
    ("levels", "alike"),
    [
        (["St. Ives", "st ives"], True),
        (["full-time", "Full time"], True),
        (["A+", "A-", "A"], False),
        (["a1.5", "a15"], False),
    ],
)
def test_levels_that_differ_in_case_or_punctuation_are_reported(train, levels, alike):
    assert ("similar_levels" in [notice.code for notice in train(column(*levels * 2)).warnings]) == alike


def test_levels_that_differ_in_unicode_form_are_one(train):
    assert train(column("Köln", "Ko\u0308ln", "Bonn", "Bonn")).inputs.feature_names == ["a=Köln"]


def test_points_taken_for_thousands_without_proof_are_a_doubt(train):
    text = "lat;a;y\n48.137;1,5;2\n52.520;2,5;4\n50.110;1,5;9\n"
    assert [(notice.code, notice.level) for notice in train(text).warnings] == [("thousands", "doubt")]
    assert not train(text, decimal=",").warnings
    assert not train(text.replace("52.520", "52.520,5")).warnings
