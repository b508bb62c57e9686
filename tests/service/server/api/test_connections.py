"""Callers that offer an upgrade, are refused halfway through an upload, or fall silent."""

import json
import socket
import urllib.error
import urllib.request
from http.client import HTTPResponse
from pathlib import Path

import httpx
import orjson
import pytest

from tests.clients.programs import run
from tests.service.harness import Server, wait_for
from tests.service.proxies import nginx
from tests.service.samples import fit, refusal, regression, slow_fit

LARGE = b" " * 20_000_000
KEY = {"Authorization": "Bearer secret"}
REFUSALS = {
    401: ("/fit", {"Content-Type": "application/json"}),
    404: ("/nowhere", {"Content-Type": "application/json", **KEY}),
    413: ("/predict", {"Content-Type": "application/json", **KEY}),
    415: ("/predict", {"Content-Type": "text/plain", **KEY}),
    429: ("/fit", {"Content-Type": "application/json", **KEY}),
}


def reply_on(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    """A service whose queue is full."""
    settings = {"api_keys": "ann:secret", "max_body_bytes": "10MB", "cores": 1, "max_queued_fits": 0}
    with (
        Server(tmp_path_factory.mktemp("refusing"), **settings) as server,
        server.send("POST /fit", orjson.dumps(slow_fit())),
    ):
        wait_for(lambda: server.metric("lasso_fits_running"))
        yield server


@pytest.mark.parametrize("status", REFUSALS)
def test_a_refusal_reaches_a_caller_that_sends_everything_first(refusing, status):
    path, headers = REFUSALS[status]
    with pytest.raises(urllib.error.HTTPError) as refused:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(refusing.url + path, LARGE, headers)
        )
    assert json.load(refused.value)["status"] == status


@pytest.mark.external
@pytest.mark.parametrize("status", REFUSALS)
def test_a_refusal_passes_through_nginx(refusing, status):
    path, headers = REFUSALS[status]
    with nginx(refusing.port) as port, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        for _ in range(10):
            refusal(client.post(path, content=LARGE, headers=headers), status)


def test_a_caller_that_asks_first_is_not_told_to_send_a_refused_body(refusing):
    with refusing.send("POST /predict", Content_Length=len(LARGE), Expect="100-continue") as connection:
        head = connection.recv(4096)
    assert head.startswith(b"HTTP/1.1 413")
    assert b"connection: close" in head


@pytest.mark.parametrize("with_head", [0, 10, 10**6])
def test_an_upgrade_is_declined_and_the_body_is_read(server, with_head):
    body, offer = orjson.dumps(regression()), {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}
    with server.send("POST /fit", body[:with_head], Content_Length=len(body), **offer) as connection:
        connection.sendall(body[with_head:])
        status, model = reply_on(connection)
        assert (status, model["coefficients"]) == (200, fit(server.client)["coefficients"])
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert reply_on(connection)[0] == 200


@pytest.mark.external
@pytest.mark.parametrize("rows", [20, 20_000])
def test_java_and_curl_offer_http2_and_are_served(server, tmp_path, rows):
    (tmp_path / "body").write_bytes(orjson.dumps(regression(rows)))
    url, curl = f"{server.url}/fit", ["curl", "--silent", "--noproxy", "*", "--http2", "--json", "@body"]
    answers = [
        *run("java", Path(__file__).with_name("Post.java"), url, "body", cwd=tmp_path).splitlines(),
        run(*curl, url, cwd=tmp_path),
        run(*curl, "--header", "Transfer-Encoding: chunked", url, cwd=tmp_path),
    ]
    assert [json.loads(text)["n_samples"] for text in answers] == [rows] * 4


def test_silent_callers_are_dropped_and_their_memory_is_freed(start_server):
    server = start_server(stall_seconds=0.5, keep_alive_seconds=1)
    for sent in (b"", LARGE):
        with server.send("POST /fit", sent, Content_Length=len(LARGE) + 1) as connection:
            status, problem = reply_on(connection)
            assert (status, connection.recv(1)) == (408, b"")
            assert "LASSO_STALL_SECONDS" in problem["detail"]
    for sent in (b"", b"POST /fit HTTP/1.1\r\nHost: loc"):
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(sent)
            assert connection.recv(1) == b""
    with server.send("GET /healthz") as idle:
        assert (reply_on(idle)[0], idle.recv(1)) == (200, b"")

    model = fit(server.connect(), regression(20, 300), l1_ratio=0, n_lambdas=3000, cv_folds=2)  # 20 MB
    with server.send(f"GET /models/{model['model_id']}"):  # and never read
        wait_for(lambda: [line for line in server.logs() if line.get("route") == "/models/{model_id}"])
        assert server.connect().get("/metrics").text.count("lasso_memory_reserved_bytes 0.0") == 1
