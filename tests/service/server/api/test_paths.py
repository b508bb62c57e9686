"""Long paths, which are stored in binary, and documents without their path."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from service import Model, train
from tests.service.samples import answer, as_csv, fit, refusal, regression, without_id
from tests.solver.families.losses import problem

NAMES = ["path", "inputs", ',"path":{"exact":', ']},"inputs":{"columns":', *(f"x{at}" for at in range(4, 150))]
RIDGE = regression(20, 150, l1_ratio=0, cv_folds=3) | {"columns": NAMES}
ROWS = regression(4, 150, seed=1)
AS_JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def ridge(client):
    """The answer of its fit."""
    return client.post("/fit", json=RIDGE | {"name": "ridge"}).raise_for_status()


def less_path(model):
    return {name: value for name, value in model.items() if name != "path"}


def test_a_long_path_is_stored_in_eight_bytes_a_coefficient_and_comes_back_digit_for_digit(client, ridge):
    model = ridge.json()
    assert client.get("/models/ridge@1").content == ridge.content
    assert model["path"] == json.loads(train(RIDGE["X"], y=RIDGE["y"], l1_ratio=0, cv_folds=3).to_json())["path"]
    assert fit(client, RIDGE, store=False)["path"] == model["path"]
    imported = client.post("/models?name=ridge-again", content=ridge.content, headers=AS_JSON)
    assert answer(imported, 201)["path"] == model["path"]
    assert client.get("/models/ridge-again").content == imported.content
    [entry] = answer(client.get("/models?name=ridge"))["models"]
    rest = len(client.get("/models/ridge?path=false").content)
    assert 8 < (entry["size_bytes"] - rest) / sum(model["path"]["n_nonzero"]) < 8.6


@pytest.mark.parametrize(
    "sent",
    [RIDGE, regression(60, 150, exact_path=True), RIDGE | {"y": list("abcd") * 5, "l1_ratio": 0.1}],
    ids=["full", "exact", "classes"],
)
def test_a_stored_long_path_answers_as_its_document_does(client, sent):
    model = fit(client, sent)
    lambdas, stored = model["path"]["lambdas"], f"/models/{model['model_id']}"
    assert answer(client.get("/models?limit=1"))["models"][0]["size_bytes"] < len(client.get(stored).content)
    between = [{"lambda": (lambdas[30] + lambdas[31]) / 2}] * model["path"]["exact"]
    for route, options in (
        *(("/predict", own) for own in ({"explain": True}, {"select": "1se"}, {"lambda": lambdas[-1]}, *between)),
        ("/score", {"y": sent["y"][:4]}),
    ):
        by_id, inline = (
            answer(client.post(route, json={"X": ROWS["X"], **given, **options}))
            for given in ({"model_id": model["model_id"]}, {"model": model})
        )
        assert without_id(by_id) == inline
    assert client.get(f"{stored}/sql?select=1se").text == Model.from_json(json.dumps(model)).to_sql(select="1se")
    assert "<html" in client.get(f"{stored}/report").raise_for_status().text


@pytest.mark.parametrize("sent", [RIDGE, regression()], ids=["long", "short"])
def test_path_false_leaves_it_out_of_the_answer_and_in_the_store(server, client, sent):
    sent, retry = sent | {"path": False, "name": "pathless"}, {"Idempotency-Key": f"pathless-{len(sent['X'])}"}
    first, again = (client.post("/fit", json=sent, headers=retry) for _ in range(2))
    short, whole = answer(first), answer(client.get("/models/pathless"))
    assert short == less_path(whole) != whole
    assert again.content == client.get("/models/pathless?path=false").content == first.content
    assert "path" not in short["provenance"]["options"]
    server.finished_job(answer(client.post("/jobs", json=sent), 202)["job_id"])
    assert (
        answer(client.get("/models/pathless")).items()
        >= {"version": whole["version"] + 1, "path": whole["path"]}.items()
    )


def test_a_form_takes_path_false_and_a_model_with_or_without_one(client):
    file = {"file": as_csv(regression(60, 150))}
    whole, short = (
        client.post("/fit", data={"target": "y", "store": "false", "path": path}, files=file) for path in ("", "false")
    )
    assert without_id(answer(short)) == less_path(without_id(answer(whole)))
    first, second = (answer(client.post("/predict", data={"model": own.text}, files=file)) for own in (whole, short))
    assert first == second


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson", "cox"])
def test_a_document_without_its_path_predicts_at_its_own_lambda(family):
    (X, y), random = problem(family.replace("gaussian", "gamma"), n=90, p=3), np.random.default_rng(0)
    X = np.c_[X + 5, random.random(90), random.random(90), y[:, 1] if family == "cox" else X[:, 0] > 0]
    roles = {"weight_column": "x3", "event_column": "x5" if family == "cox" else None}
    roles["offset_column"] = None if family == "multinomial" else "x4"
    X[:5, 1] = np.nan
    whole = train(X, y=y[:, 0] if family == "cox" else y, family=family, curves=["x0"], lambda_=0.01, **roles)
    short = Model.from_json(text := whole.to_json(path=False))
    assert short.to_json() == text
    assert short.predict_in_full(X)["predictions"] == pytest.approx(whole.predict_in_full(X)["predictions"], rel=1e-12)


def test_what_needs_the_path_says_so(client, ridge):
    short = answer(client.get("/models/ridge@1?path=false"))
    imported = answer(client.post("/models?name=short", json=short), 201)
    assert (
        answer(client.get("/models/short")) == imported == short | {"name": "short", "model_id": imported["model_id"]}
    )
    refusal(client.get("/models/short/report"), 422, "report", "path=false")
    for given in ({"model": short}, {"model_id": "short"}):
        asked = {"X": ROWS["X"], **given}
        assert answer(client.post("/predict", json=asked | {"select": "min", "interval": 0.9}))["lower"]
        refusal(client.post("/predict", json=asked | {"lambda": 2 * short["lambda"]}), 422, "path=false")
        scores = answer(client.post("/score", json=asked | {"y": ROWS["y"]}))
        assert (scores["path"], scores["warnings"][-1]["code"]) == (None, "path_not_scored")
    refusal(client.post("/models", json=short | {"coefficients": {"other": 1.0}}), 422, "other", "feature_names")


def test_a_model_that_is_deleted_while_it_is_read_is_a_404(server, client):
    sent = regression(10, 150, l1_ratio=0, cv_folds=2, n_lambdas=2000, path=False)
    asked = {"model_id": fit(client, sent)["model_id"], **ROWS}
    answer(client.post("/score", json=asked))
    with closing(sqlite3.connect(server.data_dir / "store.sqlite3")) as store, store:  # as if just after its check
        store.execute("DELETE FROM lasso_paths WHERE model_id = ?", [asked["model_id"]])
    refusal(client.post("/score", json=asked), 404, asked["model_id"])
    assert client.delete(f"/models/{asked['model_id']}").status_code == 204
