"""What each piece of hand-written plumbing is worth: a request's cost with it, and with the plain way in its place.

    python -m benchmarks.plumbing

A piece stays only while it is worth 20% to some request. The one-row cases need wrk.
"""

import statistics
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import orjson
import simdjson

from benchmarks.markdown import duration, print_header, print_row
from benchmarks.reading import numbers
from benchmarks.serving import KEY, Request, diabetes, predictions, tall, wrk
from tests.service.harness import Server

ROUNDS = 21


def route_through_fastapi() -> None:
    from service.server.api import app

    app.SHORTCUTS.clear()


def use_a_stock_protocol() -> None:
    """h11 is the one of uvicorn's two that keeps the body of a request with an `Upgrade` header, as Java sends."""
    from service.server import main

    main.HttpProtocol = "h11"


def finish_each_request_alone() -> None:
    from service.server.api.routes import predictions

    async def at_once(_):
        pass

    predictions.asyncio = SimpleNamespace(sleep=at_once)


def encode_whole_columns() -> None:
    from service.data.encoding.shortcut import Shortcut

    Shortcut.design = lambda *_: None


def parse_json_whole() -> None:
    """With the fastest parser that there is for it, and none of the checks that a real reader would need."""
    from service.data.formats.json_rows import Matrix
    from service.server.parsing import json_body

    def read(reader):
        body = simdjson.Parser().parse(reader._content)
        rows = np.frombuffer(body["X"].as_buffer(of_type="d")).reshape(len(body["X"]), -1)
        return {name: Matrix(rows) if name == "X" else list(body[name]) if name == "y" else body[name] for name in body}

    json_body._BlockReader.read = read


def leave_wide_files_to_polars() -> None:
    from service.data.formats import wide

    wide.read = lambda *_: None


def one_row(port: int) -> Callable[[], float]:
    [request] = predictions([port], *diabetes(), 1)
    return lambda: 1 / wrk(request, 1)


def timed(request: Request) -> Callable[[], float]:
    return lambda: request.send()[0]


def batch(port: int) -> Callable[[], float]:
    return timed(*predictions([port], *tall(), 20_000))


def beside_batch(port: int) -> Callable[[], float]:
    large, small = batch(port), timed(*predictions([port], *diabetes(), 1))

    def slowest() -> float:
        (sender := threading.Thread(target=large)).start()
        times = [small()]
        while sender.is_alive():
            times.append(small())
        return max(times)

    return slowest


def wide_file(port: int) -> Callable[[], float]:
    file = {"file": numbers(200, 20_000).write_csv().encode()}

    def form(route: str, **fields: str) -> Request:
        encoded = httpx.Request("POST", "http://127.0.0.1", data=fields, files=file)
        return Request(port, route, encoded.read(), encoded.headers["content-type"])

    return timed(form("/predict", model_id=orjson.loads(form("/fit", target="y").send()[1])["model_id"]))


CASES = [
    ("calling `/predict` without FastAPI's routing", route_through_fastapi, "one row", one_row),
    ("mending uvicorn's faster HTTP protocol", use_a_stock_protocol, "one row", one_row),
    ("moving small requests in step", finish_each_request_alone, "one row", one_row),
    ("encoding a few rows one by one", encode_whole_columns, "one row", one_row),
    ("parsing long JSON in blocks", parse_json_whole, "predict 20,000 × 100", batch),
    ("parsing long JSON in blocks", parse_json_whole, "the slowest one-row prediction meanwhile", beside_batch),
    ("reading a wide CSV file as a narrow one", leave_wide_files_to_polars, "predict 200 × 20,000", wide_file),
]


def main() -> None:
    print_header("piece", "request", "with it", "without", "ratio")
    for piece, change, request, prepare in CASES:
        program = f"from benchmarks.plumbing import {change.__name__} as change; change(); import service.__main__"
        with (
            tempfile.TemporaryDirectory() as directory,
            Server(Path(directory, "with"), api_keys=f"benchmark:{KEY}") as usual,
            Server(
                Path(directory, "out"), api_keys=f"benchmark:{KEY}", command=[sys.executable, "-c", program]
            ) as plain,
        ):
            measures = prepare(usual.port), prepare(plain.port)
            rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
        ours, other = map(statistics.median, zip(*rounds, strict=True))
        print_row(piece, request, duration(ours), duration(other), f"{other / ours:.2f}x")


if __name__ == "__main__":
    main()
