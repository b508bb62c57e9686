"""The `/models` routes, and the checks on a model that comes from outside."""

import copy
import json
import random
from functools import reduce
from operator import getitem

import pytest

from service.model.reading import SHORT_BYTES
from tests.service.samples import answer, fit, refusal, regression, without_id

ROWS = regression(3, seed=1)["X"]


@pytest.fixture(scope="module")
def model(client):
    return fit(client, n_lambdas=5, lambda_min_ratio=0.01)


def changed(model, path, value):
    model = copy.deepcopy(model)
    reduce(getitem, path[:-1], model)[path[-1]] = value
    return model


def test_a_model_is_fetched_as_it_was_answered(client, model):
    assert answer(client.get(f"/models/{model['model_id']}")) == model


def test_pages_list_each_model_once_newest_first(client):
    made = [fit(client, n_lambdas=2) for _ in range(5)][::-1]
    first = answer(client.get("/models", params={"limit": 3}))
    second = answer(client.get("/models", params={"limit": 2, "cursor": first["next_cursor"]}))
    listed = first["models"] + second["models"]
    assert [entry["model_id"] for entry in listed] == [model["model_id"] for model in made]
    assert (listed[0]["lambda"], listed[0]["n_features"]) == (made[0]["lambda"], 5)
    refusal(client.get("/models", params={"limit": 0}), 422, "limit")


def test_a_deleted_model_is_gone_at_once(client):
    model_id = fit(client)["model_id"]
    answer(client.post("/predict", json={"model_id": model_id, "X": ROWS}))
    assert client.delete(f"/models/{model_id}").status_code == 204
    refusal(client.post("/predict", json={"model_id": model_id, "X": ROWS}), 404, model_id)
    refusal(client.get(f"/models/{model_id}"), 404)
    refusal(client.delete(f"/models/{model_id}"), 404)


def test_an_imported_model_is_the_same_under_a_new_id(client, model):
    reply = client.post("/models", json=model)
    imported = answer(reply, 201)
    assert without_id(imported) == without_id(model)
    assert imported["model_id"] != model["model_id"]
    assert answer(client.get(reply.headers["location"])) == imported


@pytest.mark.parametrize(
    ("path", "value", "word"),
    [
        (["format_version"], 3, "format_version"),
        (["lambda"], 123.0, "lambda"),
        (["intercept"], 99.0, "intercept"),
        (["coefficients", "x0"], 99.0, "coefficients"),
        (["feature_names", 0], "other", "feature_names"),
        (["path", "coefficients", 1, "indices", -1], 10**30, "ind"),
        (["path", "coefficients", 1, "indices", -1], 5, "index"),
        (["path", "coefficients", 1, "indices", 0], -1, "indices"),
        (["path", "coefficients", 1, "values"], [], "length"),
        (["path", "coefficients", 1, "values", 0], [0.5], "values"),
        (["path", "coefficients", 1, "values", 0], None, "values"),
        (["path", "coefficients", 1, "surprise"], 1, "surprise"),
        (["path", "lambdas", 0], 0.0, "descend"),
        (["path", "intercepts"], [], "intercepts"),
        (["cv", "lambda_1se"], 123.0, "cv"),
        (["residual_quantiles", 0], 1e9, "ascend"),
        (["inputs", "offset_column"], "nope", "offset_column"),
        (["surprise"], 1, "surprise"),
    ],
)
def test_an_inconsistent_model_is_refused_imported_or_inline(client, model, path, value, word):
    broken = changed(model, path, value)
    for route, body in (("/models", broken), ("/predict", {"model": broken, "X": ROWS})):
        for text in (json.dumps(body), json.dumps(body) + " " * SHORT_BYTES):  # a long text is read point by point
            refusal(client.post(route, content=text, headers={"Content-Type": "application/json"}), 422, "model", word)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@pytest.mark.parametrize("query", ["", "?path=false"])
def test_no_edit_of_a_model_breaks_the_service(client, model, query):
    model = answer(client.get(f"/models/{model['model_id']}{query}"))
    choose = random.Random(0).choice
    values = [None, True, -1, 0, 1e308, -1e308, 2**63, "", "text", [], [[]], {}, [None]]
    for path in places(model):
        for route, extra in (("/predict", {"interval": 0.9}), ("/score", {"y": [1, 2, 3]})):
            reply = client.post(route, json={"model": changed(model, path, choose(values)), "X": ROWS, **extra})
            assert reply.status_code in (200, 422), (path, reply.text)
