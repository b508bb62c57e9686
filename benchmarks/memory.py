"""The memory that the service reserves for a request, beside what the request is measured to take.

    python -m benchmarks.memory [NAME ...]

Each request goes to a new process, warmed by small requests of every kind. What it takes is the peak of that process's
resident memory, less what was resident before. The run ends with status 1 if a reservation is under that, or over
three times that plus 100 MiB. It needs Linux.
"""

import gzip
import io
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import polars as pl
from scipy import sparse

from benchmarks.markdown import print_header, print_row
from benchmarks.shapes import Recipe
from tests.service.harness import Server

MIB = 1 << 20
Request = dict[str, Any]  # the arguments of `httpx.Client.request`


def json_request(url: str, body: dict[str, Any]) -> Request:
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return {"method": "POST", "url": url, "content": content, "headers": {"Content-Type": "application/json"}}


def as_json(recipe: Recipe, _: Server, **options: Any) -> Request:
    X, y = recipe.draw(0)
    options["family"] = recipe.family
    if recipe.family == "cox":
        X, y, options["event_column"] = np.c_[y[:, 1], X], y[:, 0].copy(), "x0"
    if not sparse.issparse(X):
        return json_request("/fit", {"X": np.ascontiguousarray(X), "y": y, **options})
    X = X.tocsr()
    rows = {"shape": X.shape, "indptr": X.indptr, "indices": X.indices, "data": X.data}
    return json_request("/fit", {"X": rows, "y": y, **options})


def table(recipe: Recipe, levels: int, kind: str) -> bytes:
    X, y = recipe.draw(0)
    frame, file = pl.DataFrame(X).with_columns(y=y), io.BytesIO()
    if levels:
        codes = pl.Series(np.random.default_rng(0).integers(levels, size=len(y)))
        frame = frame.with_columns(town="t" + codes.cast(pl.String), y=pl.col("y") + codes % 3)
    if kind == "parquet":
        frame.write_parquet(file)
        return file.getvalue()
    frame.write_csv(file, float_precision=4)
    return gzip.compress(file.getvalue(), 1) if kind == "gzip" else file.getvalue()


def as_file(recipe: Recipe, _: Server, kind: str = "csv", levels: int = 0) -> Request:
    return {"method": "POST", "url": "/fit", "data": {"target": "y"}, "files": {"file": table(recipe, levels, kind)}}


def as_labels(rows: int, columns: int, _: Server) -> Request:
    rng, file = np.random.default_rng(0), io.BytesIO()
    codes = pl.DataFrame(rng.integers(12, size=(rows, columns)))
    codes.select(("level number " + pl.all().cast(pl.String)).name.keep(), y=rng.random(rows)).write_csv(file)
    return {"method": "POST", "url": "/fit", "data": {"target": "y"}, "files": {"file": file.getvalue()}}


def as_source(recipe: Recipe, server: Server, kind: str = "parquet", levels: int = 0, **options: Any) -> Request:
    (file := server.data_dir.parent / f"{recipe.rows}x{recipe.columns}.{kind}").write_bytes(table(recipe, levels, kind))
    return json_request("/fit", {"source": str(file), "target": "y", **options})


def on_model(recipe: Recipe, use: str, server: Server, **options: Any) -> Request:
    """A request about a model that the server has stored."""
    model = orjson.loads(server.client.request(**as_json(recipe, server, **options)).raise_for_status().content)
    X, y = recipe.draw(1)
    rows, stored = {"X": np.ascontiguousarray(X), "model_id": model["model_id"]}, f"/models/{model['model_id']}"
    return {
        "fetch": lambda: {"method": "GET", "url": stored},
        "fetch without its path": lambda: {"method": "GET", "url": f"{stored}?path=false"},
        "report": lambda: {"method": "GET", "url": f"{stored}/report"},
        "import": lambda: json_request("/models", model),
        "predict": lambda: json_request("/predict", rows),
        "predict at another λ": lambda: json_request("/predict", {**rows, "lambda": model["path"]["lambdas"][1]}),
        "inline": lambda: json_request("/predict", {"X": rows["X"], "model": model}),
        "score": lambda: json_request("/score", {**rows, "y": y}),
    }[use]()


SMALL_WIDE, RIDGE = Recipe(60, 3000, 10, 0.5), Recipe(30, 10_000, 10, 0.5)
USES = ("fetch", "fetch without its path", "predict", "predict at another λ", "score", "report", "import", "inline")
CASES: dict[str, Callable[[Server], Request]] = {
    "small": partial(as_json, Recipe(442, 10, 5)),
    "tall": partial(as_json, Recipe(40_000, 100, 20, 0.5)),
    "long and narrow": partial(as_file, Recipe(2_000_000, 2, 2)),
    "tall Parquet": partial(as_file, Recipe(100_000, 100, 20, 0.5), kind="parquet"),
    "square": partial(as_file, Recipe(1500, 1500, 50, 0.5)),
    "square, ridge": partial(as_json, Recipe(2000, 800, 50, 0.5), l1_ratio=0),
    "leave-one-out": partial(as_json, Recipe(500, 200, 20, 0.5), cv_folds=500),
    "5,000 λ": partial(as_json, Recipe(1000, 200, 20, 0.5), n_lambdas=5000),
    "2,000 levels": partial(as_file, Recipe(100_000, 8, 5), levels=2000),
    "8,000 levels": partial(as_file, Recipe(100_000, 2, 2), levels=8000),
    "text columns": partial(as_labels, 300_000, 10),
    "wide": partial(as_file, Recipe(200, 20_000, 15, 0.5)),
    "wider": partial(as_file, Recipe(1000, 10_000, 50, 0.5)),
    "wide, exact_path": partial(as_json, Recipe(100, 50_000, 15, 0.5), exact_path=True),
    "wide, l1_budget": partial(as_json, Recipe(200, 10_000, 15, 0.5), l1_budget=100),
    "wide, L1 share 0.03": partial(as_json, Recipe(200, 6000, 50, 0.9), l1_ratio=0.03),
    "wide, five L1 shares": partial(as_json, SMALL_WIDE, l1_ratios=[0.02, 0.1, 0.5, 0.9, 1]),
    "wide ridge": partial(as_json, RIDGE, l1_ratio=0),
    "wide ridge, path=false": partial(as_json, RIDGE, l1_ratio=0, path=False),
    "wide ridge, 240 rows": partial(as_json, Recipe(240, 16_000, 50, 0.9), l1_ratio=0, path=False),
    "wide ridge, stand-ins": partial(as_json, Recipe(60, 8000, 10, 0.9999), l1_ratio=0.05),
    "wide ridge, relax": partial(as_json, SMALL_WIDE, l1_ratio=0, relax=True, n_lambdas=20),
    "wide ridge, aic": partial(as_json, SMALL_WIDE, l1_ratio=0, select="aic", n_lambdas=10),
    "sparse": partial(as_json, Recipe(10_000, 30_000, 300, density=0.002)),
    "sparse, 2²⁰ columns": partial(as_json, Recipe(2000, 2**20, 50_000, density=2e-5), l1_ratio=0.9),
    "logistic, tall": partial(as_json, Recipe(40_000, 100, 20, 0.5, family="binomial")),
    "logistic, square": partial(as_json, Recipe(3000, 1000, 30, 0.5, family="binomial"), lambda_min_ratio=0.01),
    "logistic, wide": partial(as_json, Recipe(200, 20_000, 15, 0.5, family="binomial")),
    "logistic, text": partial(as_json, Recipe(10_000, 30_000, 300, words=60, family="binomial")),
    "five classes, wide": partial(as_json, Recipe(100, 20_000, 10, 0.5, family="multinomial")),
    "five classes, long": partial(as_json, Recipe(300_000, 4, 2, family="multinomial")),
    "Cox, long": partial(as_json, Recipe(300_000, 5, 3, family="cox")),
    "source, 200 rows": partial(as_source, Recipe(200, 500, 10)),
    "source, 200 rows of gzip": partial(as_source, Recipe(200, 1000, 10), kind="gzip"),
    "source, groups": partial(as_source, Recipe(40_000, 500, 20), levels=50, group_column="town"),
    "source, long": partial(as_source, Recipe(1_000_000, 30, 10)),
    "source, gzip": partial(as_source, Recipe(200_000, 50, 5), kind="gzip"),
    "source, CSV": partial(as_source, Recipe(300_000, 40, 10), kind="csv", levels=100),
    **{f"ridge model, {use}": partial(on_model, RIDGE, use, l1_ratio=0) for use in USES},
    "wide model, predict": partial(on_model, Recipe(4, 200_000, 10), "predict"),
    "many rows, predict": partial(on_model, Recipe(300_000, 10, 5), "predict"),
    "five classes, predict": partial(on_model, Recipe(300_000, 4, 2, family="multinomial"), "predict"),
    "five classes, score": partial(on_model, Recipe(300_000, 4, 2, family="multinomial"), "score"),
    "many rows, score": partial(on_model, Recipe(300_000, 10, 5), "score"),
}


def warm(server: Server) -> None:
    """Load every library, whose memory the budget leaves aside."""
    tiny = Recipe(300, 20, 2)
    requests = [partial(on_model, tiny, use) for use in ("report", "score")]
    requests += [partial(send, tiny, kind=kind) for send in (as_file, as_source) for kind in ("csv", "parquet")]
    for request in [*requests, partial(as_json, tiny, l1_budget=1)]:
        server.client.request(**request(server)).raise_for_status()


def measure(make: Callable[[Server], Request]) -> tuple[int, int]:
    """The bytes that a request reserved, and those that it took."""
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory), source_roots=directory) as server:
        request = make(server)
        if request["url"] != "/fit":  # forget the fit that made its model
            server.stop()
            server.start()
        warm(server)
        process = Path(f"/proc/{server.process.pid}")
        (process / "clear_refs").write_text("5")  # resets the peak
        before = _kilobytes(process, "VmRSS")
        reply: httpx.Response = server.client.request(**request, timeout=600)
        return server.reserved(reply), 1024 * (_kilobytes(process, "VmHWM") - before)


def _kilobytes(process: Path, field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())[1])


def main() -> None:
    print_header("request", "reserved, MiB", "measured, MiB", "ratio", "within bounds")
    faults = 0
    for name in sys.argv[1:] or CASES:
        reserved, measured = measure(CASES[name])
        within = measured <= reserved <= 3 * measured + 100 * MIB
        faults += not within
        ratio = f"{reserved / measured:.1f}x" if measured > MIB else "–"
        print_row(name, f"{reserved / MIB:,.0f}", f"{measured / MIB:,.0f}", ratio, "yes" if within else "NO")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
