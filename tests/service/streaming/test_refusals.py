"""What cannot be streamed is refused, naming the file and the cause."""

import numpy as np
import polars as pl
import pytest

from tests.service.samples import answer, refusal
from tests.service.streaming.data import plain, stream, write


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": [1, 2]}, "weight_column"),
        ({"fold_ids": [1, 2]}, "fold_column"),
        ({"y": [1, 2]}, "target"),
        ({"X": [[1]]}, "cannot be combined"),
        ({"target": None}, "target"),
        ({"target": "z"}, "no column 'z'"),
        ({"delimiter": ";"}, "does not apply to Parquet"),
        ({"penalty_factors": {"z": 1}}, "no column or feature 'z'"),
        ({"cv_folds": 31}, "needs 31 rows"),
    ],
)
def test_options(local, directory, options, words):
    refusal(stream(local, write(plain(30), directory), **options), 422, words)


def test_too_many_columns_levels_or_folds(local, directory):
    refusal(stream(local, write(plain(3, 4097), directory, files=1)), 422, "4,096", "4,097")
    refusal(stream(local, write(plain(30, 4000), directory, files=1), cv_folds=20), 422, "at most 16 folds")
    source = write(plain(15_000).with_columns(shop=pl.format("s{}", pl.int_range(15_000) % 5000)), directory)
    refusal(stream(local, source), 422, "4,096", "'shop'")
    refusal(stream(local, source, categorical=["shop"]), 422, "4,096", "'shop'")


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_other_columns(local, directory, kind):
    source = write(plain(30), directory, kind)
    getattr(plain(9).rename({"x2": "z"}), f"write_{kind}")(directory / f"z.{kind}")
    refusal(stream(local, source), 422, f"z.{kind}", "part-000", "lacks 'x2'", "adds 'z'")


def test_other_types(local, directory):
    source = write(plain(30), directory)
    plain(9).cast({"x1": pl.Float32}).write_parquet(directory / "y.parquet")
    assert answer(stream(local, source))["n_samples"] == 39
    plain(9).cast({"x1": pl.String}).write_parquet(directory / "z.parquet")
    refusal(stream(local, source), 422, "'x1' holds numbers", "text in", "z.parquet")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: data[:4] + bytes(200) + data[204:],
        lambda data: data.replace(b"\x02x1", b"\x02\xff1"),
        lambda data: data.replace(b"\x16\xc8\x01", b"\x16\xc7\x01"),
    ],
    ids=["cut short", "zeroed", "a name that is no text", "minus 100 rows"],
)
def test_a_damaged_file(local, directory, damage):
    source, file = write(plain(300), directory), directory / "part-001.parquet"
    file.write_bytes(damage(file.read_bytes()))
    refusal(stream(local, source), 422, "part-001.parquet", "damaged")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n1,\n2,\n", "missing in every row"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("é,y\n1,2\n".encode("cp1252"), "`encoding`"),
        (b"1 1:0.5 3:2\n-1 2:1\n", "libsvm"),
        (b"\x1f\x8bnot gzip", "damaged"),
        (b"x,y\n1,2\n2,3\n4,4\n5,1\n12,10\n", "line 6 looks like a totals row"),
    ],
)
def test_a_bad_text_file(local, directory, content, words):
    (directory / "a.csv").write_bytes(content)
    refusal(stream(local, directory / "a.csv"), 422, words)


@pytest.mark.parametrize(
    ("last", "words"),
    [("1,oops,2,", "line 5002, column 'z'"), ("1,2", "line 5002, which"), ("5000,10000,15000,", "line 5002 looks")],
)
def test_a_fault_late_in_a_long_file_is_placed(local, directory, last, words):
    (directory / "a.csv").write_text("x,z,y,note\n" + f"1,2,3,{'a' * 4000}\n" * 5000 + last)
    refusal(stream(local, directory / "a.csv"), 422, "a.csv", words)


def test_words_that_fill_one_file_are_still_strays(local, directory):
    frame = plain(300).with_columns(
        x1=pl.when(pl.int_range(300) >= 100).then(pl.col("x1").cast(str)).otherwise(pl.lit("<LOD"))
    )
    refusal(stream(local, write(frame, directory, "csv")), 422, "part-000.csv", "line 2, column 'x1'", "'<LOD'")


def test_a_missing_or_infinite_cell_is_placed(local, directory):
    frame = plain(30)
    frame[24, "x2"] = None
    refusal(stream(local, write(frame, directory), missing="error"), 422, "part-002.parquet", "row 5, column 'x2'")
    frame[24, "x2"] = float("inf")
    refusal(stream(local, write(frame, directory)), 422, "part-002.parquet", "row 5, column 'x2'", "infinite")


def test_a_source_is_fitted_only_by_least_squares_and_never_silently_so(local, directory):
    flags = pl.Series(np.arange(30) % 2)
    source = write(plain(30).with_columns(y=flags, two=flags + 1, word=pl.Series(["a", "b"] * 15)), directory)
    refusal(stream(local, source), 422, "only 0 and 1", "family=gaussian")
    refusal(stream(local, source, target="word"), 422, "labels 'a', 'b'")
    refusal(stream(local, source, family="poisson"), 422, "only for family=gaussian")
    assert answer(stream(local, source, family="gaussian"))["family"] == "gaussian"
    assert "family" in [notice["code"] for notice in answer(stream(local, source, target="two"))["warnings"]]
