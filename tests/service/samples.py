"""Small requests, and checks that many tests share."""

from typing import Any

import httpx
import numpy as np

Json = dict[str, Any]


def regression(rows: int = 60, columns: int = 5, seed: int = 0, **options: Any) -> Json:
    """A `/fit` body whose target is 3 x0 − 2 x1 + 1, with noise."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns))
    y = 3 * X[:, 0] - 2 * X[:, 1] + 1 + random.standard_normal(rows)
    return {"X": X.tolist(), "y": y.tolist(), **options}


def slow_fit(ratios: int = 100) -> Json:
    """A small body that takes long to fit: ten seconds or so by default, and in proportion to `ratios`."""
    return regression(100, 400, cv_folds=20, n_lambdas=200, l1_ratios=np.linspace(0.1, 0.5, ratios).tolist())


def as_csv(body: Json) -> bytes:
    """A body's X and y as a file, with columns x0, x1, … and y."""
    header = [f"x{column}" for column in range(len(body["X"][0]))] + ["y"]
    rows = ([*row, target] for row, target in zip(body["X"], body["y"], strict=True))
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows)).encode()


def answer(reply: httpx.Response, status: int = 200) -> Json:
    """The JSON of a reply that has this status."""
    assert reply.status_code == status, reply.text[:500]
    return reply.json()


def fit(client: httpx.Client, body: Json | None = None, **options: Any) -> Json:
    """The model of `body`, or of the default regression."""
    return answer(client.post("/fit", json=(body or regression()) | options))


def refusal(reply: httpx.Response, status: int, *words: str) -> str:
    """The detail of a short problem that has this status and mentions these words."""
    problem = answer(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.content) < 4096
    assert problem.keys() == {"type", "title", "status", "detail"}
    assert problem["status"] == status
    for word in words:
        assert word in problem["detail"]
    return problem["detail"]


def without_id(model: Json) -> Json:
    return {name: value for name, value in model.items() if name not in ("model_id", "provenance")}
