"""`/predict` and `/score`."""

import json

import numpy as np
import pytest
from sklearn import metrics

from tests.service.samples import answer, as_csv, fit, refusal, regression, without_id

NEW = regression(30, seed=1)
X, Y = np.array(NEW["X"]), np.array(NEW["y"])


@pytest.fixture(scope="module")
def model(client):
    return fit(client)


def by_hand(model, index, rows=X):
    point = model["path"]["coefficients"][index]
    return rows[:, point["indices"]] @ point["values"] + model["path"]["intercepts"][index]


def own(model, rows=X):
    return by_hand(model, model["path"]["lambdas"].index(model["lambda"]), rows)


def post(client, model, route="/predict", headers=None, **fields):
    return client.post(route, json={"model_id": model["model_id"], "X": NEW["X"]} | fields, headers=headers)


def test_every_way_of_asking_gives_the_documents_prediction(client, model):
    shuffled = [{"extra": "text", **{f"x{j}": row[j] for j in reversed(range(5))}} for row in NEW["X"]]
    for reply in (
        post(client, model),
        post(client, model, X=shuffled),
        post(client, model, X=X[:, ::-1].tolist(), columns=["x4", "x3", "x2", "x1", "x0"]),
        post(client, model, select="min"),
        client.post("/predict", json={"model": model, "X": NEW["X"]}),
        client.post("/predict", data={"model_id": model["model_id"]}, files={"file": as_csv(NEW)}),
        client.post("/predict", data={"model": json.dumps(model)}, files={"file": as_csv(NEW)}),
    ):
        quiet = {"out_of_range": [False] * len(X), "warnings": []}
        assert without_id(answer(reply)) == {
            "predictions": pytest.approx(own(model)),
            "lambda": model["lambda"],
            **quiet,
        }


def test_a_large_body_is_predicted_row_for_row(client, model):
    rows = np.random.default_rng(2).standard_normal((20_000, 5))
    assert np.allclose(answer(post(client, model, X=rows.tolist()))["predictions"], own(model, rows))


def test_any_point_of_the_path_can_be_asked_for(client, model):
    lambdas = model["path"]["lambdas"]
    near = answer(post(client, model, **{"lambda": lambdas[10] * (1 + 5e-7)}))
    assert (near["lambda"], near["predictions"]) == (lambdas[10], pytest.approx(by_hand(model, 10)))
    simplest = answer(post(client, model, select="1se"))
    assert simplest["predictions"] == pytest.approx(by_hand(model, lambdas.index(model["cv"]["lambda_1se"])))


def test_a_lambda_off_the_path_is_refused_with_its_neighbours(client, model):
    above, below = model["path"]["lambdas"][3:5]
    refusal(post(client, model, **{"lambda": (above + below) / 2}), 422, f"{above:.9g}", f"{below:.9g}")
    for outside in (1e6, 0, -1):
        refusal(post(client, model, **{"lambda": outside}), 422, "not on the model's path")


def test_an_exact_path_answers_as_a_fit_at_that_lambda_would(client):
    exact = fit(client, exact_path=True, n_lambdas=4, tol=1e-10)
    for lambda_ in (50, 2.2, 0.7, 0.11, 0.013):
        direct = fit(client, **{"lambda": lambda_, "tol": 1e-10})
        assert answer(post(client, exact, **{"lambda": lambda_}))["predictions"] == pytest.approx(own(direct), abs=1e-7)
    refusal(post(client, exact, **{"lambda": 1e-9}), 422, "not on the model's path")


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_as_many_rows_as_they_say(client, coverage):
    def skewed(rows, seed):
        random = np.random.default_rng(seed)
        x = random.standard_normal((rows, 5))
        return x, 2 * x[:, 0] + random.exponential(size=rows)

    (x, y), (new_x, new_y) = skewed(10_000, 0), skewed(20_000, 1)
    ends = answer(post(client, fit(client, X=x.tolist(), y=y.tolist()), X=new_x.tolist(), interval=coverage))
    assert np.mean(new_y < ends["lower"]) == pytest.approx((1 - coverage) / 2, abs=0.015)
    assert np.mean(new_y > ends["upper"]) == pytest.approx((1 - coverage) / 2, abs=0.015)


def test_what_needs_folds_is_refused_without_them(client, model):
    fixed = fit(client, **{"lambda": 0.1})
    refusal(post(client, fixed, interval=0.9), 422, "interval", "cross-validation")
    refusal(post(client, fixed, select="min"), 422, "select")
    refusal(post(client, model, interval=0.9, **{"lambda": model["path"]["lambdas"][1]}), 422, "own lambda")


@pytest.mark.parametrize(
    ("fields", "status", "word"),
    [
        ({"model_id": "0" * 32}, 404, "no model"),
        ({"model_id": "\x00"}, 404, "no model"),
        ({"model_id": None}, 422, "model_id"),
        ({"lambda": 1, "select": "min"}, 422, "select"),
        ({"interval": 90}, 422, "interval"),
        ({"X": [[1, 2]]}, 422, "5"),
        ({"X": [{"x1": 1}]}, 422, "x0"),
        ({"X": [[1e308, -1e308, 0, 0, 0]]}, 422, "large"),
        ({"y": [1]}, 422, "unknown option"),
    ],
)
def test_a_bad_request_names_its_cause(client, model, fields, status, word):
    refusal(post(client, model, **fields), status, word)


def test_csv_holds_the_same_numbers_and_names_warnings(client, model):
    rows = [*NEW["X"], [None] * 5]
    expected = answer(post(client, model, X=rows, interval=0.8))
    reply = post(client, model, headers={"Accept": "text/csv"}, X=rows, interval=0.8)
    header, *lines = reply.text.splitlines()
    assert (reply.headers["content-type"], header) == ("text/csv; charset=utf-8", "prediction,lower,upper")
    assert np.loadtxt(lines, delimiter=",").T.tolist() == [expected[name] for name in ("predictions", "lower", "upper")]
    assert reply.headers["x-warnings"] == expected["warnings"][0]["code"]


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("*/*", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("text/csv;q=0.5, application/json", "application/json"),
        ("application/json;q=0.1, text/csv", "text/csv"),
        ("Text/CSV", "text/csv"),
        ("text/csv; Q=0.2, Application/JSON; q=0.3", "application/json"),
        ("text/csv;q=0.5, */*", "application/json"),
        ("application/json;q=0, */*", "text/csv"),
        ("*/*, text/csv", "text/csv"),
        ("text/*", "text/csv"),
        ("text/html, image/gif, *; q=.2, */*; q=.2", "application/json"),
    ],
)
def test_accept_is_weighed(client, model, accept, chosen):
    assert post(client, model, headers={"Accept": accept}).headers["content-type"].startswith(chosen)


def test_a_long_table_with_missing_dates_is_scored_along_the_whole_path(client):
    random = np.random.default_rng(0)
    dates = [
        None if day % 7 == 0 else str(np.datetime64("2020-01-01") + day) for day in random.integers(900, size=8000)
    ]
    rows = [{"day": date, "a": a, "b": b} for date, (a, b) in zip(dates, random.random((8000, 2)), strict=True)]
    y = [(row["day"] or "2021") > "2021-03" and 2 + row["a"] for row in rows]
    body = {"X": rows, "y": list(map(float, y))}
    model = fit(client, body, select="1se")
    assert "day" in model["coefficients"]
    assert len(model["coefficients"]) < max(model["path"]["n_nonzero"])
    scores = answer(client.post("/score", json={"model_id": model["model_id"], **body}))
    assert scores["path"]["r2"] == pytest.approx(model["path"]["r2"], abs=1e-9)
    assert scores["best_lambda"] == model["path"]["lambdas"][-1]


@pytest.mark.parametrize("weights", [None, (np.arange(30) % 3).tolist()])
def test_scores_agree_with_scikit_learn(client, model, weights):
    scores = answer(post(client, model, "/score", y=NEW["y"], weights=weights))
    for name, measure in {
        "r2": metrics.r2_score,
        "mse": metrics.mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }.items():
        assert scores[name] == pytest.approx(measure(Y, own(model), sample_weight=weights))
    lambdas = model["path"]["lambdas"]
    path = [
        metrics.mean_squared_error(Y, by_hand(model, index), sample_weight=weights) for index in range(len(lambdas))
    ]
    assert scores["path"]["mse"] == pytest.approx(path)
    assert scores["best_lambda"] == lambdas[np.argmin(path)]


def test_a_constant_target_scores_no_r2(client, model):
    scores = answer(post(client, model, "/score", y=[0.1] * 30))
    assert {scores["r2"], *scores["path"]["r2"]} == {None}


def test_a_column_that_only_the_rest_of_the_path_uses_may_be_absent(client):
    sparse = fit(client, max_features=2)
    rows = [{"x0": row[0], "x1": row[1]} for row in NEW["X"]]
    scores = answer(post(client, sparse, "/score", X=rows, y=NEW["y"]))
    assert scores["mse"] == pytest.approx(metrics.mean_squared_error(Y, own(sparse)))
    assert (scores["path"], scores["warnings"][-1]["code"]) == (None, "path_not_scored")
