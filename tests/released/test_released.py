"""What users of a release stored and generated goes on working. Each folder beside this file is from one release."""

import io
import json
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from service import Model
from tests.clients.programs import run
from tests.released.record import FITS, KEYS
from tests.service.harness import Server
from tests.service.samples import answer, as_csv, regression

RELEASE = Path(__file__).with_name("fbb464f")
ANSWERS = [json.loads(line) for line in (RELEASE / "answers.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The directory of the release's store, and the documents in it by id."""
    directory = tmp_path_factory.mktemp("released")
    with closing(sqlite3.connect(directory / "store.sqlite3")) as connection:
        connection.executescript((RELEASE / "store.sql").read_text())
        return directory, dict(connection.execute("SELECT id, document FROM lasso_models"))


@pytest.fixture(scope="module")
def upgraded(store):
    with Server(store[0], data_dir=store[0], api_keys=KEYS) as server:
        yield server


def approximately(value):
    if isinstance(value, dict):
        return {name: approximately(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, rel=1e-12, abs=1e-12) if isinstance(value, float) else value


def fields_of(expected, answered):
    """An answer without the fields that have been added since."""
    if isinstance(expected, list):
        return list(map(fields_of, expected, answered, strict=True))
    if isinstance(expected, dict):
        return {name: fields_of(item, answered[name]) for name, item in expected.items()}
    return answered


def test_every_stored_model_is_listed_fetched_and_reported(upgraded, store):
    listed = [model["model_id"] for model in answer(upgraded.client.get("/models"))["models"]]
    assert len(store[1]) == len(FITS)
    for model_id, document in store[1].items():
        assert model_id in listed
        assert upgraded.client.get(f"/models/{model_id}").content == document
        short = answer(upgraded.client.get(f"/models/{model_id}?path=false"))
        assert short == {name: value for name, value in json.loads(document).items() if name != "path"}
        assert "<html" in upgraded.client.get(f"/models/{model_id}/report").raise_for_status().text


def test_stored_models_predict_and_score_as_they_did(upgraded):
    for route, request, expected in ANSWERS:
        answered = answer(upgraded.client.post(route, json=request))
        expected = expected | {"warnings": [{"code": notice["code"]} for notice in expected["warnings"]]}
        assert fields_of(expected, answered) == approximately(expected)


def test_a_stored_document_loses_nothing_in_the_library(store):
    for document in store[1].values():
        assert json.loads(Model.from_json(document).to_json()).items() >= json.loads(document).items()


def test_a_client_generated_from_the_releases_spec_fits_and_predicts(upgraded, tmp_path, monkeypatch):
    options = ["--meta=none", "--output-path=released_client"]
    run("openapi-python-client", "generate", "--path", RELEASE / "openapi.json", *options, cwd=tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    package, models = import_module("released_client"), import_module("released_client.models")
    body = regression()
    file = import_module("released_client.types").File(io.BytesIO(as_csv(body)), "table.csv", "text/csv")
    with package.AuthenticatedClient(upgraded.url, token=upgraded.key, httpx_args={"trust_env": False}) as client:

        def call(operation, **arguments):
            return import_module(f"released_client.api.{operation}").sync(client=client, **arguments)

        model = call("fitting.fit", body=models.FitRequest(x=body["X"], y=body["y"]))
        assert (model.format_version, model.coefficients["x0"]) == (1, pytest.approx(3, abs=0.5))
        uploaded = call("fitting.fit", body=models.FitForm(file=file, target="y"))
        assert uploaded.coefficients.to_dict() == pytest.approx(model.coefficients.to_dict())
        assert call("models.list_models", limit=1).models[0].model_id == uploaded.model_id
        for given in ({"model_id": model.model_id}, {"model": model}):
            predicted = call("predicting.predict", body=models.PredictRequest(x=[[0] * 5], **given))
            assert predicted.predictions == pytest.approx([model.intercept])
