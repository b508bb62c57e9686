"""What names, explanations and the command line cost, each beside the plain way."""

import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from benchmarks.markdown import duration, print_header, print_row
from tests.service.harness import ROOT, Server

ROUNDS = 9
ROUND_SECONDS = 0.3


def median_times(server: Server, requests: list[dict], accept: str = "application/json") -> list[float]:
    """The mean time of each request, as the median of some rounds in which they take turns."""
    headers = {"Content-Type": "application/json", "Accept": accept}
    bodies, rounds = [orjson.dumps(request, option=orjson.OPT_SERIALIZE_NUMPY) for request in requests], []
    connection = HTTPConnection("127.0.0.1", server.port)  # httpx would add more time than the service takes
    for body in bodies * ROUNDS:
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < ROUND_SECONDS:
            connection.request("POST", "/predict", body, headers)
            reply = connection.getresponse()
            assert reply.read()
            assert reply.status == 200
            count += 1
        rounds.append((time.perf_counter() - start) / count)
    return np.median(np.reshape(rounds, (ROUNDS, -1)), axis=0).tolist()


def command_time() -> float:
    start = time.perf_counter()
    arguments = ["fit", ROOT / "examples/diabetes.csv", "--target", "progression"]
    subprocess.run([Path(sys.executable).with_name("lasso-service"), *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    random = np.random.default_rng(0)
    X = random.standard_normal((50_000, 20))
    print_header("prediction", "plain", "with it", "multiple")
    with TemporaryDirectory() as directory, Server(Path(directory)) as server:
        fitted = {"X": X[:500].tolist(), "y": X[:500].sum(axis=1).tolist(), "name": "sum"}
        model_id = server.client.post("/fit", json=fitted).json()["model_id"]
        time.sleep(5)  # the other families' kernels are loaded meanwhile
        for title, rows, options, accept in (
            ("by name, 1 row", 1, {"model_id": "sum"}, "application/json"),
            ("`explain`, 1 row", 1, {"explain": True}, "application/json"),
            ("`explain`, 500 rows", 500, {"explain": True}, "application/json"),
            ("`explain`, 50,000 rows", 50_000, {"explain": True}, "application/json"),
            ("`explain`, 50,000 rows, as CSV", 50_000, {"explain": True}, "text/csv"),
            ("`keep`, 50,000 rows", 50_000, {"keep": ["x0"]}, "application/json"),
        ):
            request = {"model_id": model_id, "X": X[:rows]}
            plain, other = median_times(server, [request, request | options], accept)
            print_row(title, duration(plain), duration(other), f"{other / plain:.2f}x")
    print_header("command", "median of five")
    print_row("`lasso-service fit` on diabetes", duration(float(np.median([command_time() for _ in range(5)]))))


if __name__ == "__main__":
    main()
