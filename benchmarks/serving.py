"""Requests over HTTP, beside a plain FastAPI service around scikit-learn.

    python -m benchmarks.serving --data DIR [--only NAME ...]

DIR holds riboflavin.csv. The one-row case needs wrk. Our service runs with a key, logs and metrics on; the plain one
has no key and no access log. Times are medians, taken in turns, of whole requests whose bodies are already encoded.
"""

import argparse
import http.client
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import orjson
from sklearn.datasets import load_diabetes

from tests.service.harness import ROOT, Server, free_port

KEY = "benchmark"
JSON = "application/json"


@dataclass(frozen=True)
class Request:
    port: int
    route: str
    body: bytes
    content_type: str = JSON

    def send(self) -> tuple[float, bytes]:
        """The seconds it took, and the answer."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.connect()
        start = time.perf_counter()
        connection.request("POST", self.route, self.body, self.headers)
        reply = connection.getresponse()
        answer = reply.read()
        seconds = time.perf_counter() - start
        connection.close()
        if reply.status != 200:
            raise RuntimeError(f"{self.route} answered {reply.status}: {answer[:300]!r}")
        return seconds, answer

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type, "Authorization": f"Bearer {KEY}"}


def encode(**fields: object) -> bytes:
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def diabetes() -> tuple[np.ndarray, np.ndarray]:
    X, y = load_diabetes(return_X_y=True, scaled=False)
    return np.ascontiguousarray(X), np.ascontiguousarray(y)


def tall() -> tuple[np.ndarray, np.ndarray]:
    """20,000 × 100, ten of whose columns matter."""
    random = np.random.default_rng(0)
    X = random.standard_normal((20_000, 100))
    signal = X[:, :10] @ random.standard_normal(10)
    return X, signal + random.standard_normal(len(X)) * signal.std() / np.sqrt(3)


def fits(ports: list[int], X: np.ndarray, y: np.ndarray) -> list[Request]:
    body = encode(X=X, y=y)
    return [Request(port, "/fit", body) for port in ports]


def uploads(ports: list[int], file: Path, target: str) -> list[Request]:
    form = httpx.Request("POST", "http://127.0.0.1", data={"target": target}, files={"file": file.read_bytes()})
    routes = zip(ports, ("/fit-file", "/fit"), strict=True)
    return [Request(port, route, form.read(), form.headers["content-type"]) for port, route in routes]


def predictions(ports: list[int], X: np.ndarray, y: np.ndarray, rows: int) -> list[Request]:
    ids = [orjson.loads(request.send()[1])["model_id"] for request in fits(ports, X, y)]
    bodies = [encode(model_id=model_id, X=X[:rows]) for model_id in ids]
    return [Request(port, "/predict", body) for port, body in zip(ports, bodies, strict=True)]


def latency(requests: list[Request], repeats: int) -> tuple[str, str, float]:
    rounds = [[rested(request) for request in requests] for _ in range(repeats + 1)][1:]
    plain, ours = map(statistics.median, zip(*rounds, strict=True))
    return f"{plain * 1000:,.1f} ms", f"{ours * 1000:,.1f} ms", plain / ours


def rested(request: Request) -> float:
    """The time of a request sent once the other service's BLAS threads have stopped spinning."""
    time.sleep(0.15)
    return request.send()[0]


def throughput(requests: list[Request], seconds: int = 3, repeats: int = 3) -> tuple[str, str, float]:
    rounds = [[wrk(request, seconds) for request in requests] for _ in range(repeats)]
    plain, ours = map(statistics.median, zip(*rounds, strict=True))
    return f"{plain:,.0f} a second", f"{ours:,.0f} a second", ours / plain


def wrk(request: Request, seconds: int) -> float:
    """Requests a second over 16 connections."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f"wrk.method = 'POST'\nwrk.body = [==[{request.body.decode()}]==]\n")
        script.flush()
        headers = [word for header in request.headers.items() for word in ("-H", ": ".join(header))]
        url = f"http://127.0.0.1:{request.port}{request.route}"
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", script.name, *headers, url]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.findall(r"Requests/sec:\s+([\d.]+)", report)[0])


@contextmanager
def plain_service(directory: Path) -> Iterator[int]:
    """Run the plain service, and give its port."""
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_service:app", "--port", str(port), "--no-access-log"]
    env = os.environ | {"PLAIN_STORE": str(directory / "plain.sqlite3"), "PYTHONWARNINGS": "ignore"}
    with subprocess.Popen(command, cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "Uvicorn running" in line)
            yield port
        finally:
            process.kill()


def second_start(server: Server) -> float:
    """The median seconds from launching the process to its being ready."""
    times = []
    for _ in range(3):
        server.stop()
        start = time.perf_counter()
        server.start()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def cases(data: Path) -> dict[str, tuple[str, int, Callable[[list[int]], tuple[str, str, float]]]]:
    """Each case's description, target ratio and measurement."""
    return {
        "diabetes": ("fit diabetes, JSON", 8, lambda ports: latency(fits(ports, *diabetes()), 21)),
        "tall": ("fit 20,000 × 100, 40 MB of JSON", 4, lambda ports: latency(fits(ports, *tall()), 5)),
        "riboflavin": ("fit riboflavin.csv", 8, lambda ports: latency(uploads(ports, data / "riboflavin.csv", "y"), 3)),
        "batch": ("predict 20,000 × 100, JSON", 4, lambda ports: latency(predictions(ports, *tall(), 20_000), 5)),
        "row": ("predict one row, 16 connections", 3, lambda ports: throughput(predictions(ports, *diabetes(), 1))),
    }


def main() -> None:
    names = [*cases(Path()), "start"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the directory that holds riboflavin.csv")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="run only these cases")
    arguments = parser.parse_args()
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    with (
        tempfile.TemporaryDirectory() as directory,
        Server(Path(directory), api_keys=f"benchmark:{KEY}") as ours,
        plain_service(Path(directory)) as plain_port,
    ):
        print("| request | plain service | lasso-service | ratio | target |\n|---|---|---|---|---|")
        for name, (description, target, measure) in cases(arguments.data).items():
            if name in arguments.only:
                plain, own, ratio = measure([plain_port, ours.port])
                print(f"| {description} | {plain} | {own} | {ratio:.1f}x | {target}x |", flush=True)
        if "start" in arguments.only:
            print(f"\nA second start is ready in {second_start(ours):.2f} s (target 3 s).")


if __name__ == "__main__":
    main()
