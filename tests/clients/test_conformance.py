"""Requests generated from the spec, valid or not, get only the answers that the spec describes.

FUZZ_SEED and FUZZ_SCALE, in the environment, give another search and a longer one.
"""

import json
import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from tests.clients.programs import SPEC, run
from tests.service.samples import fit, regression

SEED, SCALE = int(os.environ.get("FUZZ_SEED", 0)), int(os.environ.get("FUZZ_SCALE", 1))
SCHEMAS = json.loads(SPEC.read_text())["components"]["schemas"]
BODY = regression(12, 3)
ORDINARY_NUMBERS = st.sampled_from([0, 1, 0.5, 0.01, 2, -1])
NUMBERS = ORDINARY_NUMBERS | st.sampled_from([5e-324, 1e-200, 1e-17, 1e17, 1e200, -1e200, 1.7e308])
NAMES = st.sampled_from(["x0", "x1", "x2", ""])
SCALARS = {
    "number": NUMBERS,
    "integer": st.sampled_from([0, 1, 2, 3, 12, 13, -1, 2**31, 2**63, 2**64]),
    "string": NAMES,
    "boolean": st.booleans(),
}
CHECKS = """
[checks]
enabled = true
positive_data_acceptance.enabled = false  # a request may fit the spec and be refused, as when y is longer than X

[[operations]]
include-path = "/columns"
checks.negative_data_rejection.enabled = false  # it takes only forms, in which a wrong type arrives as valid text
"""


def test_schemathesis_finds_nothing(keyed, tmp_path):
    arguments = [f"--url={keyed.url}", f"--header=Authorization: Bearer {keyed.key}", f"--seed={SEED}"]
    (tmp_path / "schemathesis.toml").write_text(CHECKS)
    bounds = [
        f"--max-examples={15 * SCALE}",
        "--no-shrink",
        "--request-timeout=120",  # the first report loads Matplotlib
        "--generation-database=none",
        "--suppress-health-check=all",
    ]
    run("schemathesis", "run", SPEC, *arguments, *bounds, cwd=tmp_path)


def values(schema):
    """Ordinary and extreme values of an option, with names and lengths that suit BODY."""
    if "anyOf" in schema:
        return st.one_of([values(kind) for kind in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema.get("type") == "array":
        items = values(schema["items"])
        return st.lists(items, max_size=3) | st.lists(items, min_size=12, max_size=12)
    if schema.get("type") == "object":
        return st.dictionaries(NAMES, values(schema["additionalProperties"]), max_size=3)
    return SCALARS.get(schema.get("type"), st.nothing())


def options(request):
    """A few of a request's options, leaving out those that only files take."""
    ignored = SCHEMAS["ColumnsForm"]["properties"].keys() | {"model", "model_id"}
    fields = {name: values(field) for name, field in SCHEMAS[request]["properties"].items() if name not in ignored}
    fields["X"] = st.lists(st.lists(NUMBERS, min_size=3, max_size=3), min_size=12, max_size=12)
    names = st.lists(st.sampled_from(sorted(fields)), min_size=1, max_size=3, unique=True)
    return names.flatmap(lambda chosen: st.fixed_dictionaries({name: fields[name] for name in chosen}))


@pytest.fixture(scope="module")
def post(keyed):
    """Sends a request, and checks that its answer is a refusal or a success, and as the spec describes it."""
    spec = schemathesis.openapi.from_path(SPEC)

    def post(path, body):
        reply = keyed.client.post(path, json=body)
        assert reply.status_code < 500, reply.text
        spec[path]["POST"].validate_response(reply)
        return reply

    return post


def searched(test):
    searching = settings(
        max_examples=150 * SCALE, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return seed(SEED)(searching(test))


# Schemathesis rarely makes a table that can be fitted, so its requests stop short of the solver. These reach it.
@searched
@given(options("FitRequest"))
def test_any_model_that_is_fitted_can_be_imported(post, chosen):
    reply = post("/fit", BODY | chosen)
    if reply.is_success:
        imported = post("/models", reply.json())
        assert imported.is_success, imported.text


@pytest.fixture(scope="module")
def model(keyed):
    return {"model_id": fit(keyed.client, BODY, exact_path=True)["model_id"]}


@searched
@given(options("PredictRequest"))
def test_any_prediction_is_as_described(post, model, chosen):
    post("/predict", model | {"X": BODY["X"]} | chosen)


@searched
@given(options("ScoreRequest"))
def test_any_score_is_as_described(post, model, chosen):
    post("/score", model | BODY | chosen)
