"""Each stated limit refuses what is past it, before the memory is taken."""

import gzip
import resource

import psutil
import pytest

from tests.service.harness import Server, wait_for
from tests.service.samples import answer, as_csv, fit, refusal, regression

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"body_bytes": "1MB", "decompressed_bytes": "2MB", "rows": 100, "columns": 20, "cells": 1000}
    limits |= {"lambdas": 100, "folds": 10, "nesting": 8}
    with Server(
        tmp_path_factory.mktemp("strict"), **{f"max_{name}": value for name, value in limits.items()}
    ) as server:
        yield server


def test_a_request_at_the_limits_is_served(strict):
    assert fit(strict.client, regression(100, 10), n_lambdas=100, cv_folds=10)["converged"]


@pytest.mark.parametrize(
    ("body", "status", "word"),
    [
        (regression(101, 2), 413, "rows"),
        (regression(10, 21), 413, "columns"),
        (regression(100, 11), 413, "cells"),
        ({"X": {"shape": [1, 10**12], "indptr": [0, 0], "indices": [], "data": []}, "y": [1]}, 413, "columns"),
        (regression(n_lambdas=101), 422, "LASSO_MAX_LAMBDAS"),
        (regression(lambdas=list(range(101))), 422, "LASSO_MAX_LAMBDAS"),
        (regression(cv_folds=11), 422, "LASSO_MAX_FOLDS"),
        (regression(fold_ids=list(range(60))), 422, "LASSO_MAX_FOLDS"),
        (regression(exclude=[[[[[[[["x0"]]]]]]]]), 422, "LASSO_MAX_NESTING"),
    ],
)
def test_a_request_past_a_limit_is_refused(strict, body, status, word):
    refusal(strict.client.post("/fit", json=body), status, word)


def test_an_announced_body_is_refused_before_it_is_sent(strict):
    with strict.send("POST /fit", Content_Length=1_000_001) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("route", ["/fit", "/jobs", "/predict", "/models"])
def test_a_body_of_unknown_length_is_cut_off(strict, route):
    chunks = (b" " * 100_000 for _ in range(30))
    refusal(strict.client.post(route, content=chunks, headers=JSON), 413, "LASSO_MAX_BODY_BYTES")


def test_a_file_may_not_unpack_past_the_limit(strict):
    file = gzip.compress(b"a,y\n" + b"1,2\n" * 1_000_000)
    refusal(strict.client.post("/fit", data={"target": "y"}, files={"file": file}), 413, "unpacks")


def test_under_a_memory_cap_large_requests_are_refused_and_the_service_lives(start_server):
    server = start_server(memory_bytes="100MB")
    client, process = server.client, psutil.Process(server.process.pid)
    answer(client.post("/fit", data={"target": "y"}, files={"file": as_csv(regression())}))
    cap = process.memory_info().data + 400_000_000  # threads' stacks and arenas count too
    process.rlimit(resource.RLIMIT_DATA, (cap, cap))

    bomb = gzip.compress(b"a,y\n") + gzip.compress(b"1,2\n" * 5_000_000) * 100
    refusal(client.post("/fit", data={"target": "y"}, files={"file": bomb}), 413, "unpacks")
    refusal(client.post("/fit", content=b" " * 30_000_000, headers=JSON), 413, "LASSO_MAX_BODY_BYTES")
    refusal(client.post("/fit", content=b'{"X":[' + b"[]," * 8_000_000 + b"[]]}", headers=JSON), 413, "memory")
    refusal(client.post("/fit", content=b'{"y":[' + b"{}," * 8_000_000 + b"{}]}", headers=JSON), 413, "memory")
    hungry = regression(1000, 300, cv_folds=1000, n_lambdas=10_000)
    refusal(client.post("/fit", json=hungry), 413, "LASSO_MEMORY_BYTES")

    assert fit(client)["converged"]
    wait_for(lambda: server.metric("lasso_memory_reserved_bytes") == 0)
