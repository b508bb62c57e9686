"""The OpenAPI description and the page that shows it."""

import json
import re

import pytest

from service.server.api.answers import Job, ModelPage, Predictions, Scores
from tests.service.harness import ROOT
from tests.service.samples import answer


@pytest.fixture(scope="module")
def spec(client):
    return answer(client.get("/openapi.json"))


def example(spec, path):
    return spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]


def test_the_committed_spec_is_current(spec):
    assert json.loads((ROOT / "openapi" / "openapi.json").read_text()) == spec, "run `make openapi`"


def test_every_operation_is_named_and_described_and_has_the_real_errors(spec):
    for operations in spec["paths"].values():
        for operation in operations.values():
            assert re.fullmatch(r"[a-z]+(_[a-z]+)?", operation["operationId"])
            assert operation["description"]
            errors = [reply for status, reply in operation["responses"].items() if status >= "400"]
            assert all(list(reply["content"]) == ["application/problem+json"] for reply in errors)


def test_every_reference_resolves_and_requests_have_no_defaults(spec):
    schemas = spec["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(spec))) == schemas.keys()
    assert '"default":' not in json.dumps(schemas)


def test_the_examples_work_and_answers_have_exactly_the_declared_fields(server, spec):
    client = server.client
    model = {"model_id": answer(client.post("/fit", json=example(spec, "/fit")))["model_id"]}
    job = answer(client.post("/jobs", json=example(spec, "/jobs")), 202)
    for schema, content in (
        (Predictions, answer(client.post("/predict", json=example(spec, "/predict") | model | {"interval": 0.9}))),
        (Scores, answer(client.post("/score", json=example(spec, "/score") | model))),
        (ModelPage, answer(client.get("/models"))),
        (Job, job),
        (Job, server.finished_job(job["job_id"])),
    ):
        assert schema.model_validate(content, strict=True).model_dump(by_alias=True, exclude_unset=True) == content


def test_each_list_in_a_form_is_a_repeated_field(spec):
    for path in ("/fit", "/jobs", "/columns", "/predict", "/score"):
        form = spec["paths"][path]["post"]["requestBody"]["content"]["multipart/form-data"]
        fields = spec["components"]["schemas"][form["schema"]["$ref"].rpartition("/")[2]]["properties"]
        lists = [name for name, field in fields.items() if '"type": "array"' in json.dumps(field)]
        assert form["encoding"] == {name: {"style": "form", "explode": True} for name in lists}


def test_the_docs_page_loads_nothing_from_elsewhere(client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert assets
    assert all(":" not in asset and client.get(asset).is_success for asset in assets)
