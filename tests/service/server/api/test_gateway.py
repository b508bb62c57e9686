"""What an operator sees of requests: ids, timings, logs and metrics."""

import re
import sys

from tests.service.harness import wait_for
from tests.service.samples import answer, fit, refusal, regression


def logged(server, request_id):
    return wait_for(lambda: [line for line in server.logs() if line.get("request_id") == request_id])


def test_server_timing_has_each_phase_of_a_fit(client):
    timing = client.post("/fit", json=regression()).headers["server-timing"]
    phases = {name: float(time) for name, time in re.findall(r"(\w+);dur=([\d.]+)", timing)}
    assert list(phases) == ["receive", "queue", "parse", "read", "solve", "write", "store", "total"]
    assert phases.pop("total") >= sum(phases.values()) - 0.1


def test_a_request_is_logged_under_its_id(server):
    reply = server.client.get("/models/none-such", headers={"X-Request-ID": "trace-1"})
    assert reply.headers["x-request-id"] == "trace-1"
    [line] = logged(server, "trace-1")
    assert (line["method"], line["route"], line["status"]) == ("GET", "/models/{model_id}", 404)
    made_up = server.client.get("/healthz", headers={"X-Request-ID": 'not "an" id'}).headers["x-request-id"]
    assert logged(server, made_up)[0]["route"] == "/healthz"


def test_logs_are_json_and_hold_no_data(server):
    rows = [{"confidential": value, "y": value} for value in range(40)]
    fit(server.client, {"X": rows, "target": "y"})
    refusal(server.client.get("/confidential?confidential"), 404)
    reply = server.client.post("/fit", json={"X": [*rows, {"confidential": "?!", "y": 1}], "target": "y"})
    refusal(reply, 422, "confidential")
    logged(server, reply.headers["x-request-id"])
    text = server.log_file.read_text()
    assert "confidential" not in text
    assert all(line.startswith('{"time":') for line in text.splitlines())


def test_metrics_count_requests_by_route_and_status(server):
    sample = 'lasso_request_seconds_count{method="POST",route="/predict",status="200"}'
    model_id, before, fits = (
        fit(server.client)["model_id"],
        server.metric(sample),
        server.metric("lasso_fit_seconds_count"),
    )
    for _ in range(3):
        answer(server.client.post("/predict", json={"model_id": model_id, "X": [[0] * 5]}))
    assert server.metric(sample) == before + 3
    assert fits >= 1


def test_an_unknown_route_or_method_is_a_problem(client):
    refusal(client.get("/nowhere"), 404, "/docs")
    reply = client.get("/predict")
    refusal(reply, 405)
    assert reply.headers["allow"] == "POST"


def test_an_unexpected_error_is_a_500_that_tells_no_one_its_message(start_server):
    faulty = "import solver, service.cli; solver.fit = lambda *_: {}['confidential']; service.cli.main()"
    server = start_server(command=[sys.executable, "-c", faulty])
    reply = server.client.post("/fit", json=regression(), headers={"Connection": "close"})
    refusal(reply, 500, reply.headers["x-request-id"])
    [line] = (line for line in server.logs() if line.get("reference") == reply.headers["x-request-id"])
    assert line["exception"] == "KeyError"
    assert "confidential" not in reply.text + server.log_file.read_text()
