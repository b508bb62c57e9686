"""Each doubt is raised where a colleague would speak, and none on ordinary data."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from service import Model, train
from service.data.columns.extremes import Extremes

N = 300


def ordinary(seed=0):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "size": random.normal(80, 10, N),
            "age": random.integers(18, 90, N),
            "visits": random.poisson(2, N),
            "income": random.lognormal(8, 1.2, N).round(),
            "loan": random.integers(1000, 1500, N) * (random.random(N) < 0.5),
            "dose": random.choice([0, 1, 10, 100], N),
            "sign": random.choice([-1, 0, 1], N),
            "town": random.choice(["Ayr", "Bath", "Cork"], N),
            "day": [date(2020, 1, 1) + timedelta(at) for at in range(N)],
        }
    )
    return frame.with_columns(y=pl.col("size") + pl.col("age") / 2 + 8 * random.standard_normal(N))


def with_value(frame, name, value, rows):
    return frame.with_columns(frame[name].clone().scatter(rows, value))


def doubts(data, **options):
    model = train(data, **{"target": "y", **options})
    return {notice.code: notice.message for notice in model.warnings if notice.level == "doubt"}


@pytest.mark.parametrize("seed", range(8))
def test_ordinary_data_raises_none(seed):
    assert doubts(ordinary(seed)) == {}


@pytest.mark.parametrize(
    ("name", "value", "rows"),
    [
        ("size", -200, 9),
        ("size", -999.9, 1),
        ("income", -200, 4),
        ("age", 999, 1),
        ("age", -1, 20),
        ("visits", 99, 3),
        ("y", 5000, 3),
        ("day", date(9999, 12, 31), 1),
        ("day", date(1970, 1, 1), 5),
    ],
)
def test_a_code_for_missing(name, value, rows):
    frame = with_value(ordinary(), name, value, range(7, 7 + rows))
    assert f"{value} in '{name}' ({rows})" in doubts(frame)["suspected_sentinel"]
    assert doubts(frame, na_values=[str(value)]) == {}


def test_extremes_of_chunks_merge_into_those_of_the_whole():
    random = np.random.default_rng(0)
    numbers = random.integers(20, 60, (400, 30)).astype(float)
    numbers[random.random(numbers.shape) < 0.01] = np.nan
    numbers[random.random(numbers.shape) < np.linspace(0, 0.03, 30)] = -200
    numbers[:, 0] = np.arange(400)
    whole, merged = Extremes.of(numbers), Extremes.of(numbers[:1])
    for part in np.array_split(numbers[1:], 7):
        merged = merged.merge(Extremes.of(np.asfortranarray(part)))
    expected = [(at, -200, count) for at, count in enumerate((numbers == -200).sum(axis=0)) if count >= 3]
    assert whole.sentinels() == merged.sentinels() == expected
    for found in (whole, merged):
        assert np.flatnonzero(found.rising).tolist() == [0]
        np.testing.assert_array_equal([found.low, found.high], [np.nanmin(numbers, 0), np.nanmax(numbers, 0)])
    numbers[:200, ::2] = 0
    np.testing.assert_array_equal(Extremes.of(sparse.csr_array(numbers)).least, Extremes.of(numbers).least)


def test_na_values_that_match_nothing():
    message = doubts(ordinary(), na_values=["-200, -999", -7, 18, "unknown"])["unused_na_values"]
    assert "is '-200, -999', '-7';" in message


@pytest.mark.parametrize("width", [0, 400])
def test_columns_that_give_the_target(width):
    noise = pl.DataFrame(np.random.default_rng(1).standard_normal((N, width)), orient="row")
    frame = ordinary().hstack(noise if width else []).with_columns(rest=pl.col("y") - 3 * pl.col("age"))
    found = doubts(frame)
    assert found.keys() - {"minimum_at_grid_end"} == {"suspected_leak"}
    assert sorted(found["suspected_leak"].split("'")[1::2]) == ["age", "rest"]


def test_a_column_that_gives_the_class():
    frame = ordinary().with_columns(y=pl.col("town") == "Ayr")
    assert "from 'town'." in doubts(frame)["suspected_leak"]


@pytest.mark.parametrize("ids", [np.arange(N) + 1461, np.random.default_rng(0).permutation(N), np.arange(N) * 11 // 10])
def test_a_row_counter(ids):
    frame = ordinary().with_columns(id=ids)
    assert "'id'" in doubts(frame)["row_counter"]
    assert "row_counter" not in doubts(frame, time_column="id") | doubts(frame, exclude=["id"])


def test_a_leading_coefficient_from_two_rows():
    frame = with_value(with_value(ordinary(), "town", "Troon", [3, 4]), "y", 260.5, [3, 4])
    assert "'town=Troon' (2)" in doubts(frame)["rare_level"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_noise_has_no_signal_and_a_weak_signal_has(family):
    random, flagged = np.random.default_rng(2), 0
    for _ in range(20):
        flagged += "no_signal" in doubts(
            random.normal(size=(80, 30)), target=None, y=random.integers(2, size=80), family=family
        )
    assert flagged >= 17
    X = random.standard_normal((20_000, 3))
    assert not doubts(X, target=None, y=1.0 * (0.1 * X[:, 0] > random.standard_normal(20_000)), family=family)


def test_the_end_of_the_grid_is_a_doubt_only_where_the_curve_falls():
    assert "minimum_at_grid_end" in doubts(ordinary(), lambda_min_ratio=0.3)
    model = train(ordinary().select("size", "age", "y"), target="y", lambda_min_ratio=0.004)
    assert (model.lambda_, model.warnings) == (model.path.lambdas[-1], [])


def test_rows_far_outside_the_training_range():
    frame = ordinary()
    model = Model.from_json(train(frame, target="y", max_features=2).to_json())
    rows = with_value(with_value(frame[:4], "size", 800, [1]), "age", -40, [3]).with_columns(visits=10**6)
    for data in (rows, rows.to_dicts(), rows.write_csv().encode()):
        answer = model.predict_in_full(data)
        assert answer["out_of_range"].tolist() == [False, True, False, True]
        assert "'size' in 1 row, such as 800 at" in answer["warnings"][0].message
    assert [(notice.code, notice.level) for notice in model.score(rows, select=None)["warnings"]] == [
        ("out_of_range", "doubt")
    ]
    assert not model.predict_in_full(frame)["out_of_range"].any()
    assert model.predict_in_full([{"size": 80, "age": 95}])["out_of_range"].tolist() == [False]


def test_sparse_rows_far_outside_the_training_range():
    model = train(b"".join(b"%d 1:%d 2:%d\n" % (2 * k + k % 3, k, k % 3) for k in range(30)))
    assert model.predict_in_full(b"0 1:5\n0 2:50\n0 1:-90 2:1\n")["out_of_range"].tolist() == [False, True, True]
