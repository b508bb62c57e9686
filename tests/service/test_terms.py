"""Curves, interactions, calendar parts, pooled levels and a logged target, from the raw table to a prediction."""

import re
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

from service import Model, train
from service.model.report.render import render
from service.training import search
from tests.service.samples import answer, refusal
from tests.service.streaming.data import upload
from tests.solver.test_searched import FAMILIES, target

BOTH = {"curves": True, "interactions": True}


def table(n=800, seed=0, extra=0):
    """y bends in `age`, is a U in `dose`, and has the products a·b and a·(town is Ayr)."""
    random = np.random.default_rng(seed)
    columns = {"age": random.uniform(0, 60, n), "town": random.choice(["Ayr", "Bath", "Cork"], n)}
    columns |= {name: random.standard_normal(n) for name in ["dose", "a", "b", *(f"noise{at}" for at in range(extra))]}
    frame, a = pl.DataFrame(columns), pl.col("a")
    signal = (pl.col("age") - 28).clip(0) / 8 + pl.col("dose") ** 2 + a + pl.col("b") * (1 + a)
    return frame.with_columns(y=signal + 2 * a * (pl.col("town") == "Ayr") + 0.3 * random.standard_normal(n))


def predicted(model, data, **options):
    return model.predict_in_full(data, **options)["predictions"]


@pytest.fixture(scope="module")
def model():
    return Model.from_json(train(table(), target="y", **BOTH).to_json())


@pytest.mark.parametrize("extra", [0, 150])
def test_the_search_finds_the_shapes_and_cross_validation_agrees_with_a_holdout(extra):
    frame = table(4800, extra=extra)
    model = train(frame[:800], target="y", **BOTH)
    assert train(frame[:800], target="y").cv.r2 < 0.65
    assert 0.95 < model.cv.r2 == pytest.approx(model.score(frame[800:])["r2"], abs=0.015)
    assert model.score(frame[:800])["r2"] == pytest.approx(model.r2)
    assert {("a", "b"), ("town", "a")} <= set(model.inputs.owners)
    assert len(model.inputs.terms) <= search.MOST_CANDIDATES + search.MOST_PRODUCTS


@pytest.mark.parametrize("width", [6, 60])
def test_on_pure_noise_the_cross_validated_r2_is_about_zero(width):
    random = np.random.default_rng(width)
    scores = [train(random.normal(size=(120, width)), y=random.normal(size=120), **BOTH).cv.r2 for _ in range(12)]
    assert abs(np.mean(scores)) < 0.025


def test_a_curves_names_are_its_formula():
    frame = table().with_columns(pl.col("dose").exp()).drop("town")
    model, total = train(frame, target="y", curves=True), 0
    names = {"max": np.maximum, "min": np.minimum, "clip": np.clip, **{own.name: own.to_numpy() for own in frame}}
    for name, coefficient in model.coefficients.items():
        total += coefficient * eval(name.replace("−", "-"), names)
    np.testing.assert_allclose(model.intercept + total, predicted(model, frame), atol=1e-9)
    assert any(re.fullmatch(r"m..\(0, age − [\d.]+\)", name) for name in model.coefficients)


def test_a_row_far_outside_gets_the_prediction_at_the_edge(model):
    frame = table()
    edge, far = (
        frame[:1].with_columns(pl.lit(frame[name].max() * scale).alias(name) for name in ("age", "a", "b"))
        for scale in (1, 1e9)
    )
    assert predicted(model, far) == pytest.approx(predicted(model, edge))
    assert model.predict_in_full(far.to_dicts())["out_of_range"].tolist() == [True]


def test_every_form_of_rows_gives_the_same_predictions(model):
    frame = table(30, seed=1).with_columns(pl.when(pl.col("a") > -1).then("a"))
    expected = predicted(model, frame)
    for data in (frame.to_dicts(), frame.write_csv().encode(), frame[:, ::-1].to_pandas()):
        np.testing.assert_allclose(predicted(model, data), expected)
    towns = [predicted(model, frame.with_columns(town=pl.lit(town))) for town in ("Ayr", "Bath", "Cork", "new")]
    np.testing.assert_allclose(towns[3], model.inputs.columns[1]["means"] @ np.array(towns[:3]))


def test_terms_of_a_sparse_table_are_those_of_the_dense_one():
    frame = table(1500).with_columns(shop=pl.format("s{}", pl.int_range(1500) % 700), age=pl.col("age") + 5)
    model = train(frame, target="y", n_lambdas=10, cv_folds=3, **BOTH)
    rows = frame.with_columns(age=pl.when(pl.int_range(1500) % 2 == 0).then("age").otherwise(0))
    assert model.score(frame)["path"]["r2"] == pytest.approx(model.path.r2, abs=1e-9)
    end = {"lambda": model.path.lambdas[-1]}
    np.testing.assert_allclose(predicted(model, rows, **end)[:9], predicted(model, rows[:9], **end))


def test_named_products_are_plain():
    frame = table().rename({"b": "b*"})
    model = train(frame, target="y", interactions=["a*b*", "A*town", "b**a", "dose*dose"], exclude=["age"], lambda_=0)
    assert model.feature_names[6:] == ["a*b*", "a*town=Ayr", "a*town=Bath", "a*town=Cork", "dose*dose"]
    towns, (dose, a, b) = frame["town"].to_dummies().to_numpy(), frame.select("dose", "a", "b*").to_numpy().T
    X = np.column_stack([towns, dose, a, b, a * b, towns * a[:, None], dose**2])
    np.testing.assert_allclose(predicted(model, frame), LinearRegression().fit(X, frame["y"]).predict(X), atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES[1:])
def test_every_family_gains_from_terms(family):
    frame = table(400)
    y = target(family, frame["y"].to_numpy().clip(-3, 9), np.random.default_rng(0))
    frame = frame.with_columns(y=y[:, 0], died=y[:, 1]) if family == "cox" else frame.with_columns(y=y)
    options = {"target": "y", "family": family, "cv_folds": 4, **({"event_column": "died"} if family == "cox" else {})}
    model = train(frame, **options, **BOTH, stability=True)
    assert model.converged
    assert model.cv.r2 > 1.15 * train(frame, **options).cv.r2
    assert Model.from_json(model.to_json()).score(frame)["r2"] == pytest.approx(model.r2)
    assert "Columns that interact" in render(model)


@pytest.mark.parametrize(
    "options",
    [
        {"lambda": 0.05},
        {"select": "bic"},
        {"relax": True},
        {"exact_path": True, "lambda_min_ratio": 0.05},
        {"time_column": "age"},
        {"l1_ratios": [0.5, 1]},
        {"max_features": 9},
        {"fit_intercept": False},
        {"l1_budget": 4},
        {"weight_column": "age"},
        {"offset_column": "b"},
    ],
)
def test_a_search_goes_with_other_options(options):
    model = train(table(200), target="y", **BOTH, **options)
    assert model.converged
    assert Model.from_json(model.to_json()).score(table(200))["r2"] == pytest.approx(model.r2)


def test_options_that_name_a_column_reach_its_terms():
    model = train(table(), target="y", **BOTH, penalty_factors={"a": 1e9})
    assert not [
        name
        for name, own in zip(model.feature_names, model.inputs.owners, strict=True)
        if "a" in own and name in model.coefficients
    ]
    rising = train(table(), target="y", curves=["dose"], lower_bounds={"dose": 0})
    assert (np.diff(predicted(rising, table()[[0] * 50].with_columns(dose=np.linspace(-4, 4, 50)))) >= 0).all()


def test_a_logged_target_comes_back_in_its_own_units():
    frame = table().with_columns(pl.col("y").truediv(5).exp())
    model, plain = train(frame, target="y", log_target=True), train(frame.with_columns(pl.col("y").log()), target="y")
    ours, theirs = (own.predict_in_full(frame, interval=0.9) for own in (model, plain))
    for field in ("predictions", "lower", "upper"):
        np.testing.assert_allclose(ours[field], np.exp(theirs[field]))
    assert model.score(frame)["mse"] == pytest.approx(((frame["y"] - ours["predictions"]) ** 2).mean())


def test_the_parts_in_which_dates_vary():
    moments = [datetime(1969, 12, 20) + timedelta(hours=6 * at) for at in range(120)]
    y = [3 * (at.hour == 18) + 2 * (at.weekday() == 5) + (at.month == 1) for at in moments]
    frame = pl.DataFrame({"at": moments, "y": y})
    model = train(frame, target="y", calendar=True, lambda_=1e-7)
    assert [name for name in model.feature_names if "weekday" not in name] == [
        "at",
        "month(at)=Dec",
        *(f"hour(at)={hour}" for hour in (0, 6, 12, 18)),
    ]
    assert predicted(model, [{"at": "1970-01-31T18:59"}, {"at": "1969-12-01 06:00"}]) == pytest.approx([6, 0], abs=1e-3)
    daily = train(frame[::4], target="y", calendar=["at"], interactions=["weekday(at)*month(at)"])
    assert [column["part"] for column in daily.inputs.calendar] == ["month", "weekday"]


def test_rare_and_unseen_levels_share_an_indicator():
    frame = pl.DataFrame({"g": [*"aaaabbbbcd", None], "y": [1] * 4 + [2] * 4 + [7, 9, 11]})
    model = Model.from_json(train(frame, target="y", min_level_rows=3, lambda_=0).to_json())
    assert model.feature_names == ["g=a", "g=b", "g=(other)"]
    assert predicted(model, [{"g": "c"}, {"g": None}, {"g": "b"}]) == pytest.approx([9, 9, 2])
    unseen = model.predict_in_full([{"g": "z"}])
    assert (unseen["predictions"], unseen["warnings"][0].code) == (pytest.approx([9]), "unseen_level")


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"log_target": True}, "log_target needs a target above 0"),
        ({"log_target": True, "family": "poisson"}, "only for family=gaussian"),
        ({"curves": ["town"]}, "'town' must be features that hold numbers"),
        ({"curves": ["agee"]}, "did you mean 'age'"),
        ({"calendar": ["age"]}, "must be features that hold dates"),
        ({"interactions": ["a"]}, "as a*b"),
        ({"interactions": ["a*y"]}, "'y' is not a feature"),
        ({"interactions": ["town*town"]}, "by itself"),
    ],
)
def test_refusals(client, options, says):
    refusal(upload(client, table(50), **options), 422, says)


def test_a_form_takes_true_or_a_list(client):
    found, named = (answer(upload(client, table(200), curves=curves)) for curves in (True, "age"))
    assert len(found["feature_names"]) > len(named["feature_names"]) > 7
    assert (found["format_version"], answer(upload(client, table(200), curves=False))["format_version"]) == (2, 1)


def test_the_report_draws_effects_and_lists_interactions(model):
    page = render(model)
    assert re.search(r"<bdi>dose</bdi></figcaption>.*?<polyline", page, re.DOTALL)
    assert "<bdi>a</bdi> × <bdi>b</bdi>" in page
    heights = [
        float(point.split(",")[1])
        for point in re.search(r'dose</bdi></figc.*?points="(.*?)"', page, re.DOTALL)[1].split()
    ]
    assert max(heights[0], heights[-1]) < 70 < 95 < heights[50]  # a U, drawn from the top down
