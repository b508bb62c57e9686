"""Tables to stream, and the comparison of two models."""

import io
import json
import math
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl

from tests.service.samples import Json, answer


def plain(rows: int, columns: int = 4, seed: int = 0) -> pl.DataFrame:
    """Numbers without gaps, and a target y."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    return pl.DataFrame(X, schema=[f"x{at}" for at in range(columns)]).with_columns(
        y=3 * X[:, 0] - 2 * X[:, 1] + 1 + random.standard_normal(rows)
    )


def messy(rows: int = 900) -> pl.DataFrame:
    """Gaps, levels that come late, dates, an identifier, and a column for each role."""
    random, at = np.random.default_rng(1), np.arange(rows)
    town = np.where(at < rows // 2, random.choice(["Ayr", "Bath"], rows), random.choice(["Ayr", "Cork", "007"], rows))
    frame = plain(rows).with_columns(
        town=town,
        member=random.random(rows) < 0.4,
        seen=pl.Series([date(2020, 1, 1) + timedelta(int(days)) for days in random.integers(400, size=rows)]),
        name=pl.Series([f"person-{row}" for row in at]),
        weight=random.integers(4, size=rows) / 2,
        base=random.standard_normal(rows) + 5,
        fold=at * 7 // rows,
        family=random.integers(40, size=rows),
    )
    frame = frame.with_columns(y=pl.col("y") + 2 * (pl.col("town") == "Cork") + pl.col("base"))
    return frame.with_columns(
        pl.when(pl.Series(random.random(rows) > 0.05)).then(pl.col(name)).alias(name)
        for name in ("x1", "town", "name", "y")
    )


def write(frame: pl.DataFrame, directory: Path, kind: str = "parquet", files: int = 3) -> str:
    """Save the rows in several files, and return their glob."""
    for number, part in enumerate(frame.iter_slices(-(-len(frame) // files))):
        getattr(part, f"write_{kind}")(directory / f"part-{number:03}.{kind}")
    return f"{directory}/*.{kind}"


def upload(client: httpx.Client, content: pl.DataFrame | bytes, **options: Any) -> httpx.Response:
    """Send a file, or a frame as Parquet, to `/fit`."""
    if isinstance(content, pl.DataFrame):
        content.write_parquet(buffer := io.BytesIO())
        content = buffer.getvalue()
    fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}
    return client.post("/fit", files={"file": content}, data={"target": "y", **fields})


def stream(client: httpx.Client, source: object, path: str = "/fit", **options: Any) -> httpx.Response:
    return client.post(path, json={"source": str(source), "target": "y", **options})


def assert_same_model(reply: httpx.Response, expected: httpx.Response) -> None:
    """The whole documents agree to 1e-9, warnings and inputs too."""
    ours, theirs = _leaves(answer(reply)), _leaves(answer(expected))
    assert ours.keys() == theirs.keys(), sorted(ours.keys() ^ theirs.keys())[:5]
    differences = [(path, ours[path], theirs[path]) for path in ours if not _close(ours[path], theirs[path])]
    assert not differences, differences[:5]


def _close(ours: Any, theirs: Any) -> bool:
    return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9) if isinstance(theirs, float) else ours == theirs


def _leaves(value: Any, path: str = "") -> Json:
    if path == "/provenance":
        return {}
    if not isinstance(value, dict | list):
        return {} if path in ("/model_id", "/kkt_violation") else {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {where: leaf for key, item in items for where, leaf in _leaves(item, f"{path}/{key}").items()}
