"""Classes, counts and survival times, from a request to a model and back to predictions and scores."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import solver
from service import Model, train
from tests.service.harness import wait_for
from tests.service.samples import answer, fit, refusal, without_id
from tests.solver.families.losses import FAMILIES, problem

X, CODES = problem("binomial", n=60, p=3)
NAMES = np.array(["low", "mid", "top"])


def body(family, **options):
    """Named rows with a target of that family, which is called y."""
    X, y = problem(family, n=90, p=3)
    columns = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2]}
    if family == "cox":
        columns, options = columns | {"y": y[:, 0], "died": y[:, 1]}, options | {"event_column": "died"}
    else:
        columns["y"] = NAMES[y.astype(int)] if family in ("binomial", "multinomial") else y
    return {"X": pl.DataFrame(columns).to_dicts(), "target": "y", "family": family, "n_lambdas": 12, **options}


def ask(client, route, model, **fields):
    return answer(client.post(route, json={"model_id": model["model_id"], **fields}))


def message(model, code):
    return next((notice["message"] for notice in model["warnings"] if notice["code"] == code), None)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_is_the_solvers_and_survives_every_way_of_keeping_it(client, family):
    sent, (X, y) = body(family), problem(family, n=90, p=3)
    model, expected = fit(client, sent), solver.fit(X, y, solver.Options(family=family, n_lambdas=12))
    assert (model["format_version"], model["family"], "mse" in model["cv"]) == (2, family, False)
    assert model["cv"]["deviance"] == pytest.approx(expected.cv.deviance)
    assert list(model["coefficients"].values()) == pytest.approx(expected.coefficients[expected.coefficients != 0])

    predicted, scored = (ask(client, route, model, X=sent["X"]) for route in ("/predict", "/score"))
    eta = X @ expected.coefficients.reshape(-1, 3).T + expected.intercept
    means = {
        "binomial": expit(eta[:, 0]),
        "multinomial": softmax(eta, axis=1).max(axis=1),
        "cox": np.exp(eta[:, 0] - eta.mean()),
    }
    assert predicted["predictions"] == pytest.approx(means.get(family, np.exp(eta[:, 0])))
    assert scored["path"]["r2"] == pytest.approx(model["path"]["r2"], abs=1e-9)
    assert scored["r2"] == pytest.approx(model["r2"])

    imported = answer(client.post("/models", json=model), 201)
    assert without_id(answer(client.get(f"/models/{imported['model_id']}"))) == without_id(model)
    assert answer(client.post("/predict", json={"model": model, "X": sent["X"]})) == without_id(predicted)
    job = answer(client.post("/jobs", json=sent), 202)["job_id"]
    made = wait_for(lambda: answer(client.get(f"/jobs/{job}"))["model_id"])
    assert without_id(answer(client.get(f"/models/{made}"))) == without_id(model)
    frame = pl.DataFrame(sent.pop("X"))
    assert Model.from_json(train(frame, **sent).to_json()).predict(frame) == pytest.approx(predicted["predictions"])


@pytest.mark.parametrize(
    ("pair", "options", "classes"),
    [
        (["No", "Yes"], {}, ["No", "Yes"]),
        (["stay", "go"], {"positive_class": "GO"}, ["stay", "go"]),
        ([False, True], {}, [False, True]),
        (["FALSE", "True"], {}, [False, True]),
        ([0, 1], {}, [0, 1]),
        ([1, 0], {"positive_class": 0}, [1, 0]),
        ([-1, 1], {"family": "binomial"}, [-1, 1]),
        ([2, 10], {"positive_class": "10"}, [2, 10]),
    ],
)
def test_two_labels_are_one_model_however_they_are_written(client, pair, options, classes):
    y, expected = [pair[int(code)] for code in CODES], solver.fit(X, CODES, solver.Options(family="binomial"))
    file = "a,b,c,y\n" + "".join(f"{a!r},{b!r},{c!r},{label}\n" for (a, b, c), label in zip(X.tolist(), y, strict=True))
    listed = {"y": json.dumps(y), "exclude": "y"}
    for model in (
        fit(client, {"X": X.tolist(), "y": y}, **options),
        answer(client.post("/fit", data={"target": "y", **options}, files={"file": file.encode()})),
        answer(client.post("/fit", data=listed | options, files={"file": file.encode()})),
        json.loads(train(X, y=np.array(y), **options).to_json()),
    ):
        assert (model["family"], repr(model["classes"])) == ("binomial", repr(classes))
        assert model["intercept"] == pytest.approx(expected.intercept)
        assert (message(model, "family") is None) == ("family" in options)
        rows = {"X": X.tolist(), "columns": model["feature_names"], "y": y}
        scores = answer(client.post("/score", json={"model": model, **rows}))
        assert scores["r2"] == pytest.approx(model["r2"])


def test_numbers_stay_gaussian_and_a_likelier_family_is_named(client):
    asked = fit(client, {"X": X.tolist(), "y": CODES.tolist()}, family="gaussian")
    assert (asked["format_version"], message(asked, "family")) == (1, None)
    assert not {"classes", "baseline"} & asked.keys()
    other = fit(client, {"X": X.tolist(), "y": (CODES + 1).tolist()})
    assert other["coefficients"] == pytest.approx(asked["coefficients"])
    assert "only ever 1 and 2" in message(other, "family")
    assert fit(client, {"X": X.tolist(), "y": [2, 10, 7] * 20}, family="multinomial")["classes"] == [2, 7, 10]


def test_a_long_list_of_labels_may_have_gaps(client):
    y = ["b", "a", None, "NA", "c"] * 12_000
    model = fit(client, {"X": [[row % 5] for row in range(60_000)], "y": y, "lambda": 0.1, "n_lambdas": 2})
    assert (model["classes"], model["n_samples"]) == (["a", "b", "c"], 36_000)


def test_labels_follow_the_threshold_and_scores_are_scikit_learns(client):
    model, y = fit(client, {"X": X[:40].tolist(), "y": CODES[:40].tolist()}), CODES[40:]
    for threshold in (None, 0.9):
        got = ask(client, "/predict", model, X=X[40:].tolist(), threshold=threshold)
        chance = np.array(got["predictions"])
        assert got["labels"] == (chance >= (threshold or 0.5)).tolist()
        np.testing.assert_allclose(got["probabilities"], np.c_[1 - chance, chance])
    scores = ask(client, "/score", model, X=X[40:].tolist(), y=y.tolist())
    assert [scores[name] for name in ("deviance", "r2", "auc", "accuracy")] == pytest.approx(
        [
            2 * metrics.log_loss(y, chance),
            metrics.d2_log_loss_score(y, chance),
            metrics.roc_auc_score(y, chance),
            np.mean((chance > 0.5) == y),
        ]
    )
    alike = ask(client, "/score", model, X=X[:3].tolist(), y=[1, 1, 1])
    assert (alike["r2"], alike["auc"]) == (None, None)


def test_the_mean_goes_as_the_exposure_and_rows_without_any_are_left_out(client):
    sent, years = body("poisson", exposure_column="years"), 1 + np.arange(90) % 3
    sent["X"] = [row | {"years": int(held)} for row, held in zip(sent["X"], years, strict=True)]
    (X, y), idle = problem("poisson", n=90, p=3), sent["X"][0] | {"years": 0, "y": 0}
    expected = solver.fit(X, y, solver.Options(family="poisson", n_lambdas=12, offset=np.log(years)))
    model = fit(client, sent, X=[idle, *sent["X"]])
    assert model["intercept"] == pytest.approx(expected.intercept)
    assert "1 row with an exposure of 0" in message(model, "dropped_rows")
    rate = np.exp(X[0] @ expected.coefficients + expected.intercept)
    for held in ([1, 2.5], [0, 4]):
        rows = [idle | {"years": years} for years in held]
        assert ask(client, "/predict", model, X=rows)["predictions"] == pytest.approx(rate * np.array(held))
    assert ask(client, "/score", model, X=[idle, *sent["X"]])["r2"] == pytest.approx(model["r2"])
    refusal(client.post("/fit", json=sent | {"X": [*sent["X"], idle | {"y": 2}]}), 422, "row 91", "exposure is 0")
    refusal(client.post("/predict", json={"model": model, "X": [idle | {"years": -1}]}), 422, "0 or more")
    refusal(client.post("/predict", json={"model": model, "X": [{"a": 1, "b": 1, "c": 1}]}), 422, "exposure_column")


def test_without_features_survival_is_the_nelson_aalen_estimate(client):
    rows = [{"a": at % 2, "t": at + 1, "died": died} for at, died in enumerate(["yes", "No", "TRUE", 1, 0])]
    model = fit(client, {"X": rows, "target": "t", "event_column": "died", "lambda": 9})
    got = ask(client, "/predict", model, X=[[1]], times=[0.5, 1, 3.5, 5])
    assert got["survival"] == [pytest.approx(np.exp(-np.array([0, 1 / 5, 1 / 5 + 1 / 3, 1 / 5 + 1 / 3 + 1 / 2])))]
    assert (model["family"], got["warnings"]) == ("cox", [])
    assert "only until 5" in message(ask(client, "/predict", model, X=[[1]], times=[6]), "beyond_follow_up")


def test_csv_answers_carry_the_outputs_and_labels_stay_text(client):
    def table(model, **fields):
        reply = client.post("/predict", json={"model_id": model["model_id"], **fields}, headers={"Accept": "text/csv"})
        return list(csv.reader(io.StringIO(reply.text))), ask(client, "/predict", model, **fields)

    model = fit(client, {"X": X.tolist(), "y": [["=1+1", 'a,"b'][int(code)] for code in CODES]})
    (header, *rows), expected = table(model, X=X.tolist())
    assert header == ["prediction", "label", "probability_=1+1", 'probability_a,"b']
    assert [row[1] for row in rows] == [label.replace("=", "'=") for label in expected["labels"]]
    assert [list(map(float, row[2:])) for row in rows] == expected["probabilities"]
    (header, row), expected = table(fit(client, body("cox")), X=X[:1].tolist(), times=[1, 2.5])
    assert (header, list(map(float, row[1:]))) == (
        ["prediction", "survival_1", "survival_2.5"],
        expected["survival"][0],
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"y": [*range(59), "4O"]}, "'4O' is not a number"),
        ({"y": [f"name {chr(200 + row)}" for row in range(60)]}, "too many to be classes"),
        ({"y": ["yes", "no", "Yes"] * 20}, "only in spelling, 'Yes', 'yes'"),
        ({"y": [True, False, True, 0] * 15}, "only in spelling, '0', 'False'"),
        ({"y": ["a"] * 60}, "'a' in every row"),
        ({"y": ["a", "b", "c"] * 20, "family": "binomial"}, "family=multinomial"),
        ({"y": ["a", "b"] * 30, "family": "poisson"}, "'a' is not a number"),
        ({"y": ["a", "b"] * 30, "positive_class": "c"}, "positive_class is 'c'"),
        ({"y": ["a", "b", "c"] * 20, "positive_class": "c"}, "two labels"),
        ({"y": ["a", "b"] * 29 + ["a", "odd"]}, "only one row of class 'odd'"),
        ({"exact_path": True}, "only for family=gaussian, and this fit is binomial"),
        ({"l1_budget": 1}, "only for family=gaussian"),
        ({"family": "cox"}, "event_column"),
        ({"event_column": "x0"}, "row 1, column 'x0': an event must be"),
        ({"exposure_column": "x0"}, "family=poisson"),
        ({"family": "multinomial", "offset_column": "x0"}, "offset_column cannot be combined"),
    ],
)
def test_a_target_that_cannot_be_fitted_so_is_refused(client, fields, words):
    refusal(client.post("/fit", json={"X": X.tolist(), "y": CODES.tolist()} | fields), 422, words)


def test_what_a_model_cannot_answer_is_refused(client):
    classes, cox, row = fit(client, body("multinomial")), fit(client, body("cox")), {"X": [[1, 2, 3]]}
    for model, route, fields, words in (
        (classes, "/predict", {"interval": 0.9}, "interval is only for family=gaussian"),
        (classes, "/predict", {"threshold": 0.9}, "only for family=binomial"),
        (classes, "/predict", {"times": [1]}, "only for family=cox"),
        (classes, "/score", {"y": ["other"]}, "'other', but the model's classes are"),
        (cox, "/predict", {"times": [1], "lambda": cox["path"]["lambdas"][0]}, "model's own lambda"),
        (cox, "/score", {"y": [1]}, "event_column"),
        (classes | {"format_version": 1}, "/predict", {}, "needs format_version 2"),
        (classes | {"classes": ["low", "mid"]}, "/predict", {}, "each class needs an intercept"),
        (classes | {"class_intercepts": [0, 0, 0]}, "/predict", {}, "disagrees with the path"),
        (cox | {"baseline": None}, "/predict", {}, "baseline goes with family cox"),
    ):
        refusal(client.post(route, json={"model": model, **row, **fields}), 422, words)


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("binomial", ["logistic regression", "Odds ratio", "Out-of-fold AUC", "Predicted probability"]),
        ("multinomial", ["Out-of-fold accuracy", "Predicted probability", "top: a"]),
        ("poisson", ["Rate ratio"]),
        ("cox", ["Hazard ratio", "Out-of-fold concordance"]),
    ],
)
def test_the_report_speaks_the_familys_language(client, family, words):
    report = client.get(f"/models/{fit(client, body(family))['model_id']}/report").raise_for_status().text
    assert [word for word in [*words, "Cross-validated deviance"] if word not in report] == []
    assert "R²" not in report
