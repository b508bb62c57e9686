"""Keys, owners, and the hosts and origins that are trusted."""

import subprocess

import pytest

from tests.service.samples import answer, fit, refusal, regression


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example:8000"},
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_on_loopback_a_foreign_host_or_origin_is_refused(client, headers):
    refusal(client.get("/models", headers=headers), 403, "LASSO_ALLOWED_HOSTS")
    refusal(client.post("/predict", json={}, headers=headers), 403)


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_on_loopback_the_services_own_pages_need_no_key(client, host):
    answer(client.get("/models", headers={"Host": host, "Origin": f"http://{host}"}))


def test_models_and_jobs_belong_to_the_keys_name(start_server):
    server = start_server(api_keys="ann:secret-1,bob:secret-2,ann:secret-3", allowed_hosts="lasso.example")
    ann, bob, ann_again = server.client, server.connect("secret-2"), server.connect("secret-3")
    retry = {"Idempotency-Key": "same"}
    model_id = answer(ann.post("/fit", json=regression(), headers=retry))["model_id"]
    job_id = answer(ann.post("/jobs", json=regression()), 202)["job_id"]
    prediction = {"model_id": model_id, "X": [[0] * 5]}
    answer(ann_again.post("/predict", json=prediction))

    refusal(bob.post("/predict", json=prediction), 404)
    for path in (f"/models/{model_id}", f"/jobs/{job_id}"):
        refusal(bob.get(path), 404)
        refusal(bob.delete(path), 404)
        answer(ann.get(path))
    assert answer(bob.get("/models"))["models"] == []
    assert answer(bob.post("/fit", json=regression(), headers=retry))["model_id"] != model_id

    for stranger in (server.connect(), server.connect("wrong")):
        for reply in (stranger.get("/models"), stranger.get("/metrics"), stranger.post("/predict", json=prediction)):
            refusal(reply, 401)
            assert reply.headers["www-authenticate"] == "Bearer"
        assert all(stranger.get(path).is_success for path in ("/healthz", "/readyz", "/docs", "/openapi.json"))

    answer(ann.get("/models", headers={"Host": "lasso.example", "Origin": "https://lasso.example"}))
    refusal(ann.get("/models", headers={"Host": "other.example"}), 403)
    server.stop()
    assert "secret" not in server.log_file.read_text()


@pytest.mark.parametrize("keys", [{"api_keys": "ann:secret"}, {}])
def test_metrics_are_served_by_address_beside_the_allowed_names(start_server, keys):
    client = start_server(allowed_hosts="lasso.example", **keys).client
    for host in ("192.0.2.7:8000", "[2001:db8::7]:8000"):
        assert "lasso_fits_running" in client.get("/metrics", headers={"Host": host}).text
        refusal(client.get("/models", headers={"Host": host}), 403)
    assert client.get("/metrics", headers={"Host": "pod.internal"}).status_code == (200 if keys else 403)
    refusal(client.get("/metrics", headers={"Origin": "https://evil.example"}), 403)


def test_on_another_address_a_key_is_made_and_kept(start_server):
    server = start_server(host="0.0.0.0")
    refusal(server.client.get("/models"), 401)
    answer(server.client.get("/readyz", headers={"Host": "pod.internal"}))
    key = subprocess.run([*server.command, "key"], env=server.env, check=True, capture_output=True, text=True).stdout
    model = fit(server.connect(key.strip()))

    server.kill()
    server.start(ready=False)
    assert answer(server.connect(key.strip()).get(f"/models/{model['model_id']}")) == model
    log = server.log_file.read_text()
    assert "lasso-service key" in log
    assert key.strip() not in log
    assert (server.data_dir / "store.sqlite3").stat().st_mode & 0o077 == 0


def test_only_auth_off_opens_another_address(start_server):
    client = start_server(host="0.0.0.0", auth="off").client
    answer(client.get("/models", headers={"Host": "lasso.internal"}))
    refusal(client.get("/models", headers={"Origin": "https://evil.example"}), 403)
