"""With the default limits of a container of 1 GiB, hostile requests are refused before they take the memory."""

import gzip
import resource

import orjson
import psutil
import pytest

from tests.packaging import bombs
from tests.service.harness import Server
from tests.service.samples import as_csv, fit, refusal, regression

CONTAINER = 1 << 30
BUDGET = "468MiB"  # the default LASSO_MEMORY_BYTES in such a container


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("capped"), memory_bytes=BUDGET, cores=2, env={"POLARS_MAX_THREADS": "2"}
    ) as server:
        fit(server.client)
        # The cap counts pages that are mapped and never touched, so it starts from what is mapped now.
        process = psutil.Process(server.process.pid)
        memory = process.memory_info()
        cap = memory.data + CONTAINER - min(memory.rss, 400 << 20)
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))
        yield server.client


def upload(file, **options):
    return {"data": {"target": "y", **options}, "files": {"file": file}}


def raw(content):
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def json(body):
    return raw(orjson.dumps(body))


def sparse(rows, columns):
    return json({"X": {"shape": [rows, columns], "indptr": [0, 1, 1], "indices": [0], "data": [1]}, "y": [1, 2]})


def nested(depth):
    return "[" * depth + "]" * depth


CASES = {
    "endless body": (lambda: raw(b" " * 1_000_000 for _ in range(200)), 413, "LASSO_MAX_BODY_BYTES"),
    "gzip": (lambda: upload(bombs.gzipped()), 413, "unpacks"),
    "long Parquet": (lambda: upload(bombs.long_parquet()), 413, "cells"),
    "wordy Parquet": (lambda: upload(bombs.wordy_parquet()), 413, "unpacks"),
    "long workbook": (lambda: upload(bombs.long_workbook()), 413, "unpacks"),
    "vast workbook": (lambda: upload(bombs.vast_workbook()), 413, "cells"),
    "deep body": (lambda: raw('{"X":' + nested(1_000_000) + "}"), 422, "LASSO_MAX_NESTING"),
    "deep field": (lambda: upload(as_csv(regression()), exclude=nested(100_000)), 422, "LASSO_MAX_NESTING"),
    "a key for each row": (lambda: json({"X": [{f"k{i}": 1} for i in range(50_000)], "y": [1] * 50_000}), 413, "cells"),
    "CSR with too many rows": (lambda: sparse(10**12, 2), 413, "rows"),
    "CSR with too many columns": (lambda: sparse(2, 10**12), 413, "columns"),
    "CSR too wide for the memory": (lambda: sparse(2, 2_000_000), 413, "LASSO_MEMORY_BYTES"),
    "libsvm too wide for the memory": (lambda: {"files": {"file": b"1 1:1\n2 1999999:1\n"}}, 413, "LASSO_MEMORY_BYTES"),
    "lambdas": (lambda: json(regression(n_lambdas=10**12)), 422, "LASSO_MAX_LAMBDAS"),
    "folds": (lambda: json(regression(cv_folds=10**12)), 422, "LASSO_MAX_FOLDS"),
    "lambdas by folds": (
        lambda: json(regression(2000, 200, n_lambdas=10_000, cv_folds=2000)),
        413,
        "LASSO_MEMORY_BYTES",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_and_the_service_lives(capped, case):
    request, status, word = CASES[case]
    refusal(capped.post("/fit", **request()), status, word)
    assert fit(capped)["converged"]


def test_refused_requests_give_their_memory_back(capped):
    file = gzip.compress(b"a,y\n") + gzip.compress(b"1,2\n" * 2_500_000) * 11  # unpacked, just within the limit
    for _ in range(10):
        refusal(capped.post("/fit", **upload(file)), 413, "cells")
