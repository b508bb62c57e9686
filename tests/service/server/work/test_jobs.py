"""Jobs on a real process: results, progress, cancelling, and dying in the middle."""

import sqlite3
from contextlib import closing

import pytest

from tests.service.harness import wait_for
from tests.service.samples import answer, as_csv, fit, refusal, regression, slow_fit, without_id


def submit(server, body):
    return answer(server.client.post("/jobs", json=body), 202)["job_id"]


def poll(server, job_id):
    return answer(server.client.get(f"/jobs/{job_id}"))


def underway(server, body):
    job_id = submit(server, body)
    wait_for(lambda: poll(server, job_id)["progress"] > 0)
    return job_id


def stored_inputs(server):
    with closing(sqlite3.connect(server.data_dir / "store.sqlite3")) as store:
        return store.execute("SELECT count(*) FROM lasso_job_inputs").fetchone()[0]


def test_a_job_gives_the_model_that_fit_gives(server):
    request = {"data": {"target": "y"}, "files": {"file": as_csv(regression())}}
    reply = server.client.post("/jobs", **request)
    assert reply.headers["location"] == f"/jobs/{answer(reply, 202)['job_id']}"
    job = server.finished_job(reply.json()["job_id"])
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    model = answer(server.client.get(f"/models/{job['model_id']}"))
    assert without_id(model) == without_id(answer(server.client.post("/fit", **request)))
    assert answer(server.client.delete(reply.headers["location"])) == job


@pytest.mark.parametrize(
    ("options", "word"),
    [({"store": False}, "store"), ({"alpha": 1}, "l1_ratio"), ({"lambda": 1, "select": "min"}, "select")],
)
def test_bad_options_are_refused_at_once(client, options, word):
    refusal(client.post("/jobs", json=regression(**options)), 422, word)


def test_bad_data_fails_the_job_and_no_trace_of_its_input_stays(server):
    job = server.finished_job(submit(server, {"X": [{"a": "a private cell", "b": 1}] * 2000, "target": "nope"}))
    assert (job["status"], job["model_id"], job["error"]["status"]) == ("failed", None, 422)
    assert "nope" in job["error"]["detail"]
    files = list(server.data_dir.glob("store.*"))
    wait_for(lambda: not any(b"a private cell" in file.read_bytes() for file in files))


def test_a_retry_gets_the_same_job(client):
    first, again = (client.post("/jobs", json=regression(), headers={"Idempotency-Key": "job"}) for _ in range(2))
    assert answer(first, 202)["job_id"] == answer(again, 202)["job_id"]
    refusal(client.post("/jobs", json=regression(seed=1), headers={"Idempotency-Key": "job"}), 422, "different")


def test_progress_rises_and_a_cancel_frees_the_cores(start_server):
    server = start_server(cores=2, max_queued_jobs=1)
    running = underway(server, slow_fit())
    early = poll(server, running)["progress"]
    wait_for(lambda: early < poll(server, running)["progress"] < 1)
    queued = submit(server, slow_fit())
    full = server.client.post("/jobs", json=regression())
    refusal(full, 429, "LASSO_MAX_QUEUED_JOBS")
    assert full.headers["retry-after"]
    assert fit(server.client)["converged"]  # jobs leave a place to /fit

    for job_id in (queued, running):
        assert answer(server.client.delete(f"/jobs/{job_id}"))["status"] == "cancelled"
    wait_for(lambda: server.metric("lasso_fits_running") == 0, 10)
    assert (poll(server, running)["status"], stored_inputs(server)) == ("cancelled", 0)


def test_jobs_survive_sigkill(start_server):
    server = start_server(cores=2)
    jobs = [underway(server, slow_fit(4)), submit(server, regression())]
    server.kill()
    assert stored_inputs(server) == 2
    server.start()
    assert [server.finished_job(job_id)["status"] for job_id in jobs] == ["succeeded", "succeeded"]
    assert (len(answer(server.client.get("/models"))["models"]), stored_inputs(server)) == (2, 0)


def test_a_job_that_keeps_losing_its_process_fails_with_a_reason(start_server):
    server = start_server(max_job_interruptions=0, drain_seconds=0)
    job_id = underway(server, slow_fit())
    server.stop()  # an orderly stop hands the job back, and is no interruption
    server.start()
    wait_for(lambda: server.metric("lasso_fits_running") == 1)
    server.kill()
    server.start()
    job = server.finished_job(job_id)
    assert (job["status"], stored_inputs(server)) == ("failed", 0)
    assert "replica" in job["error"]["detail"]
