"""What a real process has acknowledged stays, through a kill, a full disk and an upgrade."""

import os
import resource
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import orjson
import psutil
import pytest

from tests.service.harness import wait_for
from tests.service.samples import answer, fit, refusal, regression, slow_fit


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

    assert client.delete(f"/models/{kept.pop()['model_id']}").status_code == 204

    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    kept.append(fit(client))
    server.kill()
    client = server.start(ready=False).client
    assert [answer(client.get(f"/models/{model['model_id']}")) for model in kept] == kept
    assert len(answer(client.get("/models"))["models"]) == len(kept)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), (disk / "someone else's").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@pytest.mark.external
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount a disk")
@pytest.mark.parametrize("restart", [False, True])
def test_deleting_frees_a_full_disk(small_disk, start_server, restart):
    server, large = start_server(data_dir=small_disk), regression(20, 200, l1_ratio=0, n_lambdas=1000, cv_folds=2)
    kept = []
    while (reply := server.client.post("/fit", json=large)).is_success:
        kept.append(reply.json())
    refusal(reply, 503)
    for _ in range(2):
        if restart:
            server.stop()
        fill(small_disk)
        client = server.start().client if restart else server.client
        refusal(client.post("/fit", json=large), 503)
        for model in (kept.pop(0), kept.pop(0)):
            assert client.delete(f"/models/{model['model_id']}").status_code == 204
        kept.append(fit(client, large, n_lambdas=400))
    assert [answer(client.get(f"/models/{model['model_id']}")) == model for model in kept] == [True] * len(kept)


def test_an_outside_reader_stalls_no_write_and_only_delays_erasing(start_server):
    server = start_server()
    client, file = server.client, server.data_dir / "store.sqlite3"
    client.timeout = 20  # a write that waited for the reader would take 30 s
    secret = fit(client, columns=["confidential", *"abcd"])["model_id"]
    with closing(sqlite3.connect(file)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM lasso_models;")
        job = server.finished_job(answer(client.post("/jobs", json=regression()), 202)["job_id"], 20)
        assert (job["status"], client.delete(f"/models/{secret}").status_code) == ("succeeded", 204)
        fit(client)
    wait_for(lambda: not any(b"confidential" in part.read_bytes() for part in server.data_dir.glob("store*")))


def test_the_documented_backup_is_whole_while_a_job_runs(start_server, tmp_path):
    server = start_server()
    model, job = fit(server.client), server.client.post("/jobs", json=slow_fit()).headers["location"]
    wait_for(lambda: answer(server.client.get(job))["status"] == "running")
    with closing(sqlite3.connect(server.data_dir / "store.sqlite3")) as store:
        store.execute("VACUUM INTO ?", [str(tmp_path / "store.sqlite3")])
    server.kill()
    assert answer(start_server(data_dir=tmp_path).client.get(f"/models/{model['model_id']}")) == model


def test_a_stored_model_that_overflowed_says_so(start_server):
    server = start_server()
    model = fit(server.client)
    model["path"]["lambdas"][0] = None
    with closing(sqlite3.connect(server.data_dir / "store.sqlite3")) as store, store:
        store.execute("UPDATE lasso_models SET document = ?", [orjson.dumps(model)])
    refusal(server.client.post("/predict", json={"model_id": model["model_id"], "X": [[0] * 5]}), 422, "Fit it again")


def test_a_version_1_store_opens(start_server, tmp_path):
    """version_1.sql is a dump of a store that the first release wrote. It must never be regenerated."""
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as store:
        store.executescript("PRAGMA auto_vacuum=FULL; PRAGMA journal_mode=WAL;")  # as that release made its file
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
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as store:
        assert store.execute("PRAGMA auto_vacuum").fetchone() == (2,)  # incremental, so a delete needs little room
