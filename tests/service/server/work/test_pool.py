"""A real process under load: the queue, hang-ups, the time limit, and draining."""

from concurrent.futures import ThreadPoolExecutor

import orjson

from tests.service.harness import wait_for
from tests.service.samples import answer, fit, refusal, slow_fit


def begin_fit(server):
    """A connection on which a slow fit has been asked for."""
    return server.send("POST /fit", orjson.dumps(slow_fit()))


def fits(server):
    return server.metric("lasso_fits_running"), server.metric("lasso_fits_waiting")


def test_a_full_queue_refuses_fits_but_not_predictions_and_hanging_up_empties_it(start_server):
    server = start_server(cores=1, max_queued_fits=1)
    client, model = server.client, fit(server.client)
    with begin_fit(server), begin_fit(server):
        wait_for(lambda: fits(server) == (1, 1))
        full = client.post("/fit", json={})
        refusal(full, 429, "queue is full")
        assert int(full.headers["retry-after"]) > 0
        answer(client.get("/readyz"))
        for rows in (1, 5000):
            answer(client.post("/predict", json={"model_id": model["model_id"], "X": [[0.5] * 5] * rows}))
    wait_for(lambda: fits(server) == (0, 0), 10)
    assert len(answer(client.get("/models"))["models"]) == 1
    wait_for(lambda: [line.get("status") for line in server.logs()].count(499) == 2)


def test_a_fit_stops_at_the_time_limit(start_server):
    server = start_server(max_fit_seconds=0.3)
    refusal(server.client.post("/fit", json=slow_fit()), 422, "LASSO_MAX_FIT_SECONDS")
    job = server.finished_job(answer(server.client.post("/jobs", json=slow_fit()), 202)["job_id"])
    assert "LASSO_MAX_FIT_SECONDS" in job["error"]["detail"]
    assert fits(server) == (0, 0)


def test_a_fit_that_times_out_while_parsing_gives_its_memory_back_though_its_caller_hangs_up(start_server):
    server = start_server(max_fit_seconds=0.02)
    body = b'{"X": [' + b",".join([b'{"a": "1.5", "b": "text", "y": 2}'] * 600_000) + b'], "target": "y"}'
    with server.send("POST /fit", body):
        wait_for(lambda: server.metric("lasso_fit_seconds_count") == 1, pause=0)  # counted when the time is up
    wait_for(lambda: any(line.get("route") == "/fit" for line in server.logs()))
    assert (*fits(server), server.metric("lasso_memory_reserved_bytes")) == (0, 0, 0)


def test_sigterm_lets_running_fits_and_jobs_finish(start_server):
    server = start_server(cores=2, drain_seconds=100)
    job_id = answer(server.client.post("/jobs", json=slow_fit(3)), 202)["job_id"]
    with ThreadPoolExecutor() as pool:
        model = pool.submit(fit, server.connect(), slow_fit(3))
        wait_for(lambda: fits(server) == (2, 0))
        assert server.stop() == 0
    client = server.start(ready=False).client
    assert answer(client.get(f"/jobs/{job_id}"))["status"] == "succeeded"
    answer(client.get(f"/models/{model.result()['model_id']}"))


def test_a_fit_that_outlasts_the_drain_is_told_to_try_again(start_server):
    server = start_server(drain_seconds=1)
    with begin_fit(server) as connection:
        wait_for(lambda: fits(server) == (1, 0))
        server.stop()
        assert connection.recv(4096).startswith(b"HTTP/1.1 503")
