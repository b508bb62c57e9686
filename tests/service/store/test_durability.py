"""What a real process has acknowledged stays, through a kill, a full disk and an upgrade."""

import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.service.samples import answer, fit, refusal, regression


def test_a_full_disk_is_a_503_that_loses_nothing_and_passes(start_server):
    server = start_server()
    client, process = server.client, psutil.Process(server.process.pid)
    kept = [fit(client)]
    process.rlimit(resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
    while (reply := client.post("/fit", json=regression())).is_success:
        kept.append(reply.json())
        assert len(kept) < 100
    refusal(reply, 503, "store")
    assert reply.headers["retry-after"]
    refusal(client.post("/jobs", json=regression(5000)), 503)
    answer(client.post("/predict", json={"model_id": kept[0]["model_id"], "X": [[0] * 5]}))

    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    kept.append(fit(client))
    server.kill()
    client = server.start(ready=False).client
    assert [answer(client.get(f"/models/{model['model_id']}")) for model in kept] == kept
    assert len(answer(client.get("/models"))["models"]) == len(kept)


def test_a_version_1_store_opens(start_server, tmp_path):
    """version_1.sql is a dump of a store that the first release wrote. It must never be regenerated."""
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as store:
        store.executescript(Path(__file__).with_name("version_1.sql").read_text())
        [(job_id,)] = store.execute("SELECT id FROM lasso_jobs WHERE status = 'queued'")
    server = start_server(data_dir=tmp_path, auth="on")
    server.client = client = server.connect("lasso_version_1")

    # The stored model is the least-squares fit of y = 1 + 2 dose + 10 [arm = b]; the queued job fits y = 2 x0.
    oldest = answer(client.get("/models"))["models"][-1]["model_id"]
    rows = [{"dose": 10, "arm": "a"}, {"dose": 0, "arm": "b"}]
    assert answer(client.post("/predict", json={"model_id": oldest, "X": rows}))["predictions"] == pytest.approx(
        [21, 11]
    )
    answer(client.post("/models", json=answer(client.get(f"/models/{oldest}"))), 201)
    fitted = answer(client.get(f"/models/{server.finished_job(job_id)['model_id']}"))
    assert fitted["coefficients"] == {"x0": pytest.approx(2)}
