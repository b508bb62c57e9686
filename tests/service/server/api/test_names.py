"""Names and versions, provenance, and lists of models that a person can recognise."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.samples import answer, as_csv, fit, refusal, regression, without_id
from tests.service.streaming.data import upload


def used(client, reference):
    return answer(client.post("/predict", json={"model_id": reference, "X": [[0] * 5]}))["model_id"]


def test_retraining_switches_callers_and_one_call_rolls_back(client):
    first = fit(client, name="price")
    assert used(client, "price") == first["model_id"]
    second, third = fit(client, name="price", select="1se"), fit(client, name="price", promote=False)
    assert [model["version"] for model in (first, second, third)] == [1, 2, 3]
    assert (used(client, "price"), used(client, "price@3")) == (second["model_id"], third["model_id"])
    assert answer(client.get("/models/price")) == second
    assert "<html" in client.get("/models/price@1/report").text
    assert answer(client.post("/score", json={"model_id": "price", **regression()}))["model_id"] == second["model_id"]

    history = answer(client.put("/names/price", json={"version": 1}))
    assert used(client, "price") == history["model_id"] == first["model_id"]
    assert [(own["version"], own["current"]) for own in history["versions"]] == [(3, False), (2, False), (1, True)]
    assert history == answer(client.get("/names/price"))
    refusal(client.put("/names/price", json={"version": 4}), 404, "no version 4")
    assert used(client, "price") == first["model_id"]


def test_a_stored_model_is_named_once_and_keeps_its_id(client):
    first, second = fit(client, columns=list("åbçdé")), fit(client)
    for model in (first, second, first):
        history = answer(client.put("/names/later", json={"model_id": model["model_id"]}))
        assert used(client, "later") == history["model_id"] == model["model_id"]
    assert history["n_versions"] == 2
    assert answer(client.get("/models/later")) == first | {"name": "later", "version": 1}

    refusal(client.put("/names/other", json={"model_id": first["model_id"]}), 409, "version 1 of 'later'")
    refusal(client.put("/names/other", json={"model_id": "0" * 32}), 404, "no model")
    refusal(client.put("/names/other", json={}), 422, "either version or model_id")
    for name in ('a"b', "0" * 32):
        refusal(client.put(f"/names/{name}", json={"model_id": fit(client)["model_id"]}), 422, "a name has")
    refusal(client.get("/names/other"), 404)


def test_the_current_version_is_deleted_last_and_numbers_are_never_reused(client):
    first, second = fit(client, name="old"), fit(client, name="old")
    for reference in ("old", "old@2", second["model_id"]):
        refusal(client.delete(f"/models/{reference}"), 409, "current version of 'old'")
    assert used(client, "old") == second["model_id"]
    for reference in (first["model_id"], "old"):
        assert client.delete(f"/models/{reference}").status_code == 204
    refusal(client.get("/names/old"), 404)
    refusal(client.post("/predict", json={"model_id": "old", "X": [[0] * 5]}), 404)
    assert fit(client, name="old", promote=False)["version"] == 3
    refusal(client.get("/models/old"), 404, "no current version")


def test_jobs_and_imports_make_versions(server, client):
    model = fit(client, name="nightly")
    used(client, "nightly")
    job = server.finished_job(answer(client.post("/jobs", json=regression(name="nightly")), 202)["job_id"])
    assert used(client, "nightly") == job["model_id"]
    assert answer(client.post("/models", json=model | {"promote": False}), 201)["version"] == 3
    assert used(client, "nightly") == job["model_id"]
    copy = answer(client.post("/models?name=copy", json=model), 201)
    assert (copy["name"], copy["version"], used(client, "copy")) == ("copy", 1, copy["model_id"])
    assert copy["provenance"] == model["provenance"]


def test_concurrent_fits_get_distinct_versions_and_a_retry_gets_its_own(client):
    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(lambda _: fit(client, name="busy")["version"], range(12))) == list(range(1, 13))
    again = [client.post("/fit", json=regression(name="busy"), headers={"Idempotency-Key": "busy"}) for _ in range(2)]
    assert [answer(reply)["version"] for reply in again] == [13, 13]


def test_names_belong_to_their_owner(start_server):
    server = start_server(api_keys="ann:key-of-ann,bob:key-of-bob")
    ann, bob = server.client, server.connect("key-of-bob")
    hers = [fit(ann, name=name) for name in ("b", "a", "b")]
    for reply in (bob.get("/models/b"), bob.get("/names/b"), bob.put("/names/b", json={"version": 1})):
        refusal(reply, 404)
    assert (fit(bob, name="b")["version"], used(ann, "b")) == (1, hers[2]["model_id"])
    page = answer(ann.get("/names?limit=1"))
    assert page["names"] == [{"name": "a", "version": 1, "model_id": hers[1]["model_id"], "n_versions": 1}]
    assert [own["n_versions"] for own in answer(ann.get(f"/names?cursor={page['next_cursor']}"))["names"]] == [2]


@pytest.mark.parametrize(
    "options", [{"name": "a@1"}, {"name": "a/b"}, {"name": "0" * 32}, {"name": "a", "store": False}, {"promote": False}]
)
def test_bad_names(client, options):
    refusal(client.post("/fit", json=regression(**options)), 422, "name")


def test_the_recorded_options_give_the_same_model(client):
    content = as_csv(regression()).replace(b",y", b",yield")
    form = {"target": "yield", "select": "1se", "curves": "x0", "holdout": "0.2", "upper_bounds": '{"x1": 0}'}
    form |= {"name": "recorded", "metadata": '{"team": "pricing"}'}
    model = answer(client.post("/fit", data=form, files={"file": ("C:\\data\\größe.csv", content)}))
    record = model["provenance"]
    assert (record["file_name"], record["data_sha256"]) == ("größe.csv", hashlib.sha256(content).hexdigest())
    again = answer(upload(client, content, **record["options"]))
    assert without_id(again) == {name: model[name] for name in without_id(again)}

    [entry] = answer(client.get("/models?name=recorded&target=yield"))["models"]
    assert entry.items() >= {"file_name": "größe.csv", "family": "gaussian", "metadata": {"team": "pricing"}}.items()
    assert (entry["cv_r2"], entry["holdout_r2"]) == (model["cv"]["r2"], model["holdout"]["r2"])
    assert entry["size_bytes"] == len(client.get("/models/recorded").content)
    assert [own["model_id"] for own in answer(client.get("/models?target=yield"))["models"]] == [
        again["model_id"],
        model["model_id"],
    ]


@pytest.mark.parametrize("rows", [60, 9000])
def test_the_digest_of_json_follows_the_data_alone(client, rows):
    body = regression(rows)
    first, second = (
        fit(client, body, **options)["provenance"] for options in ({}, {"lambda": 1, "weights": [1] * rows})
    )
    assert (
        first["data_sha256"]
        == second["data_sha256"]
        != fit(client, body, y=body["y"][::-1])["provenance"]["data_sha256"]
    )
    assert (first["options"], second["options"]) == ({}, {"lambda": 1})
