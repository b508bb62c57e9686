"""A streamed source means what the same rows mean as one upload."""

import gzip
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from service.data.sources import parquet
from service.data.sources.roots import find_files
from tests.service.samples import answer, refusal
from tests.service.streaming.data import assert_same_model, messy, plain, stream, upload, write

OPTIONS = [
    {},
    {"weight_column": "weight", "offset_column": "base", "seed": 5, "cv_folds": 4},
    {"fold_column": "fold", "select": "1se", "categorical": ["family"]},
    {"group_column": "family", "weight_column": "weight", "missing": "drop"},
    {"time_column": "seen", "cv_folds": 3},
    {"penalty_factors": {"town": 0, "x2": 3}, "upper_bounds": {"x0": 1}, "l1_ratios": [0.3, 0.9]},
    {"relax": True, "max_features": 4, "exclude": ["town"]},
    {"exact_path": True, "exclude": ["town"], "na_values": [0.5]},
    {"select": "bic", "exclude": ["town"]},
    {"lambda": 0.1, "standardize": False, "fit_intercept": False, "positive": True},
    {"l1_budget": 2.0},
]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
def test_options(local, directory, kind, options):
    frame, options = messy(), options | {"tol": 1e-10}
    if "lambda" not in options and "l1_budget" not in options and "exclude" not in options:
        options["lambda_min_ratio"] = 0.02  # below, a full set of indicators has many solutions
    whole = frame if kind == "parquet" else frame.write_csv().encode()
    assert_same_model(stream(local, write(frame, directory, kind), **options), upload(local, whole, **options))


@pytest.mark.parametrize("use_pyarrow", [False, True])
def test_a_wide_row_group_of_every_type_is_read_a_few_columns_at_a_time(local, directory, use_pyarrow):
    frame = messy().hstack(plain(900, 60, seed=1).drop("y").rename(lambda name: f"probe.{name}"))
    frame = frame.with_columns(pl.col("town").cast(pl.Categorical), probe=pl.struct("x0", "fold"))
    frame.write_parquet(file := directory / "wide.parquet", use_pyarrow=use_pyarrow)
    [piece], _ = parquet.describe(*find_files(str(file), [str(directory)]))
    assert piece.by_column
    options = {"exclude": ["probe"], "lambda_min_ratio": 0.02, "tol": 1e-10}
    assert_same_model(stream(local, file, **options), upload(local, frame, **options))


def test_a_fold_of_minus_one_is_never_tested(local, directory):
    frame = plain(300).with_columns(fold=np.arange(300) % 4 - 2)
    reply = stream(local, write(frame, directory), fold_column="fold")
    assert answer(reply)["cv"]["n_folds"] == 3
    assert_same_model(reply, upload(local, frame, fold_column="fold"))


@pytest.mark.parametrize("files", [1, 2, 7])
@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_division_into_files_changes_nothing(local, directory, kind, files):
    frame = plain(500).with_columns(x3=pl.col("x3") + 1.7e9)
    whole = frame if kind == "parquet" else frame.write_csv().encode()
    reply, expected = answer(stream(local, write(frame, directory, kind, files))), answer(upload(local, whole))
    assert reply["cv"]["mse"] == pytest.approx(expected["cv"]["mse"], rel=1e-9)
    assert reply["coefficients"] == pytest.approx(expected["coefficients"], rel=1e-9)


LATE = {
    "a gap": [1.0, 2.0] * 100 + [None, 3.0] * 50,
    "a level": ["a", "b"] * 100 + ["a", "c"] * 50,
    "a level in another case": ["a"] * 200 + ["A"] * 100,
    "values in an empty column": [None] * 200 + ["u", "v"] * 50,
    "numbers in an empty column": [None] * 200 + [15, 25] * 50,
    "words after codes": ["01", "1"] * 50 + ["u", "v"] * 100,
    "a third answer": ["True", "False"] * 100 + ["Maybe", "True"] * 50,
    "repeats of an apparent identifier": [f"k{at % 100}" for at in range(300)],
    "ambiguous dates": ["25/03/2020", "04/03/2020"] * 50 + ["01/02/2020", "03/04/2020"] * 100,
    "leading zeros": ["94110", "10001"] * 100 + ["02139", "10001"] * 50,
    "money": [None] * 100 + ["$1,000.50", "-$2.25"] * 100,
    "times of day": [None] * 100 + ["13:08", "06:30"] * 100,
    "a code for missing": [at % 50 for at in range(150)] + [-200, 7, 30] * 50,
    "a row counter": list(range(300)),
    "ambiguous numbers": ["1,5", "2,25"] * 50 + ["1,234", "2,345"] * 100,
}


@pytest.mark.parametrize("missing", ["impute", "drop"])
@pytest.mark.parametrize("late", LATE)
def test_what_the_first_file_does_not_foretell(local, directory, late, missing):
    frame = plain(300).with_columns(late=pl.Series(LATE[late])).with_columns(pl.nth(0, 1, 2, 3, 4).mul(99).round())
    frame, options = frame.cast(dict.fromkeys(frame.columns[:5], pl.Int64)), {"missing": missing, "lambda": 10}
    expected = upload(local, frame.write_csv().encode(), **options)
    assert_same_model(stream(local, write(frame, directory, "csv"), **options), expected)


def test_files_without_rows_that_count_or_in_another_column_order(local, directory):
    frame = plain(300).with_columns(y=pl.when(pl.int_range(300) >= 100).then("y"))
    source = write(frame, directory)
    frame.clear().write_parquet(directory / "empty.parquet")
    frame[200:, ::-1].write_parquet(directory / "part-002.parquet")
    assert_same_model(stream(local, source), upload(local, frame))


def test_the_terms_that_need_no_search(local, directory):
    frame = messy().with_columns(pl.col("y").truediv(9).exp())
    options = {"curves": ["x1", "seen"], "interactions": ["x0*town"], "calendar": True, "min_level_rows": 200}
    options |= {"log_target": True, "lambda": 0.01}
    assert_same_model(stream(local, source := write(frame, directory), **options), upload(local, frame, **options))
    for option in ("curves", "interactions", "stability"):
        refusal(stream(local, source, **{option: True}), 422, option, "source")


def test_what_parquet_declares(local, directory):
    frame = plain(300).to_pandas().set_index(np.arange(300) % 7)
    frame["site"] = pd.Categorical(np.arange(300) % 3)
    frame["region"] = ["NA", "EU", None] * 100
    frame["month"] = pd.period_range("2020-01", periods=300, freq="M")
    frame["band"] = pd.arrays.IntervalArray.from_tuples([(0, 1), (1, 5)] * 150)
    frame["at"] = pd.date_range("2020-01-01", periods=300, tz=timezone(timedelta(hours=5.5)))
    frame.to_parquet(path := directory / "pandas.parquet", row_group_size=100)
    assert_same_model(stream(local, path, **{"lambda": 0.1}), upload(local, path.read_bytes(), **{"lambda": 0.1}))


@pytest.mark.parametrize("rows", [100, 9000])
def test_rows_that_are_not_data(local, directory, rows):
    frame = plain(rows).select(pl.all().abs()).with_columns(note=pl.lit("x" * 4000))
    totals = frame.select(pl.exclude("note").sum(), note=pl.lit("")).write_csv(include_header=False)
    content = f"# a comment\n{frame.write_csv()}{totals}Source: a survey,,,,,\n".encode()
    (path := directory / "totals.csv").write_bytes(content)
    assert f"add [{rows + 3}] to `skip_rows`" in refusal(stream(local, path, exclude=["note"]), 422)
    options = {"exclude": ["note"], "skip_rows": [rows + 3, rows + 4]}
    assert_same_model(stream(local, path, **options), upload(local, content, **options))


def test_many_levels_are_encoded_sparsely(local, directory):
    frame = plain(9000).with_columns(shop=pl.format("s{}", pl.int_range(9000) % 301))
    assert_same_model(
        stream(local, write(frame, directory, files=2), **{"lambda": 0.02}), upload(local, frame, **{"lambda": 0.02})
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_long_csv_file_is_cut_between_rows(local, directory, packed):
    """The cells with line feeds fill most of the file, so that a block ends inside one."""
    note = pl.lit('say "so",\n' * 20 + "x" * 4000 + "\n.")
    content = plain(9000).with_columns(note=note).write_csv().encode()
    (directory / "long.csv").write_bytes(gzip.compress(content, 1) if packed else content)
    expected = upload(local, content, exclude=["note"])
    assert_same_model(stream(local, directory / "long.csv", exclude=["note"]), expected)


def test_a_stray_quote_does_not_move_the_cuts(local, directory):
    note = pl.when(pl.int_range(9000) == 500).then(pl.lit('a 5" disk')).otherwise(pl.lit("x" * 4000))
    content = plain(9000).with_columns(note=note).write_csv(quote_style="never").encode()
    (directory / "long.csv").write_bytes(content)
    expected = upload(local, content, exclude=["note"])
    assert_same_model(stream(local, directory / "long.csv", exclude=["note"]), expected)


def test_a_long_row_group_is_read_in_chunks(local, directory):
    frame = plain(9000, 499)
    frame.write_parquet(directory / "long.parquet", row_group_size=9000, compression="uncompressed")
    options = {"cv_folds": 3, "lambdas": [1.0, 0.1]}
    assert_same_model(stream(local, directory / "long.parquet", **options), upload(local, frame, **options))


def test_more_distinct_values_than_are_kept(local, directory):
    rows = 60_000
    frame = plain(rows).with_columns(name=pl.format("p{}", pl.int_range(rows)), at=pl.int_range(rows))
    source = write(frame, directory)
    for option in ("time_column", "group_column"):
        model, expected = (
            answer(stream(local, source, **{option: "at"})),
            answer(upload(local, frame, **{option: "at"})),
        )
        assert model["feature_names"] == expected["feature_names"]
        assert model["warnings"][0]["code"] == "identifier"
        assert model["cv"]["n_folds"] == 10
        assert model["cv"]["mse"] == pytest.approx(expected["cv"]["mse"], rel=0.01)
        assert np.allclose(model["residual_quantiles"][10:-10], expected["residual_quantiles"][10:-10], atol=0.1)
    refusal(stream(local, source, fold_column="at"), 422, "group_column")


def test_the_model_predicts_and_can_be_a_job(streaming, local, directory):
    frame = messy()
    source = write(frame, directory)
    job = streaming.finished_job(answer(stream(local, source, "/jobs"), 202)["job_id"])
    assert_same_model(local.get(f"/models/{job['model_id']}"), stream(local, source))
    scored = local.post("/score", files={"file": frame.write_csv().encode()}, data={"model_id": job["model_id"]})
    assert answer(scored)["r2"] == pytest.approx(answer(local.get(f"/models/{job['model_id']}"))["r2"])
