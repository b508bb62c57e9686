"""Each feature through each interface, on a small and a large table of numbers, categories and dates.

    python -m benchmarks.interfaces [small] [large]

The library, the command line and an upload start from a CSV file, and JSON from the same rows as objects. A job is an
upload, timed until its model has been fetched. The command's time includes starting Python.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from benchmarks.markdown import duration, print_header, print_row
from benchmarks.measure import best_time
from benchmarks.memory import Request, json_request
from benchmarks.shapes import Recipe
from service import Model, train
from service.model.report.render import render
from tests.service.harness import ROOT, Server

Work = Callable[[], object]

SIZES = {"small": (Recipe(600, 8, 5, 0.4), (3, 7)), "large": (Recipe(20_000, 20, 12, 0.4), (3, 7, 25))}
FITS: dict[str, dict[str, Any]] = {
    "gaussian": {"target": "size"},
    "binomial": {"target": "sold"},
    "multinomial": {"target": "grade"},
    "poisson": {"target": "visits", "family": "poisson"},
    "tweedie": {"target": "claims", "family": "tweedie"},
    "gamma": {"target": "cost", "family": "gamma"},
    "cox": {"target": "days", "event_column": "ended"},
    **{option: {"target": "size", option: True} for option in ("curves", "interactions", "calendar", "stability")},
}


def draw(recipe: Recipe, levels: tuple[int, ...]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The features, with a few gaps, and a target of each family. Beside the line, they have a curve and a product."""
    (X, signal), rng, n = recipe.draw(7), np.random.default_rng(8), recipe.rows
    codes = {f"c{at}": (count * rng.random(n) ** 2).astype(int) for at, count in enumerate(levels)}
    signal = signal / signal.std() + 0.4 * np.abs(X[:, 0]) + 0.3 * X[:, 1] * X[:, 2]
    signal += sum(rng.normal(0, 0.3, own.max() + 1)[own] for own in codes.values())
    signal = (signal - signal.mean()) / signal.std()
    features = pl.DataFrame(np.where(rng.random(X.shape) < 0.01, np.nan, X.round(4))).fill_nan(None)
    features = features.with_columns(
        *(("level " + pl.Series(own).cast(pl.String)).alias(name) for name, own in codes.items()),
        day=pl.Series(np.datetime64("2020-01-01") + rng.integers(1500, size=n)).cast(pl.String),
    )
    visits, cost = rng.poisson(np.exp(signal / 2)), rng.gamma(3, np.exp(signal / 2)).round(4)
    targets = {
        "size": signal.round(4),
        "sold": np.where(2 * signal > rng.logistic(size=n), "yes", "no"),
        "grade": np.array(list("abcd"))[(np.outer(signal, np.linspace(-1, 1, 4)) + rng.gumbel(size=(n, 4))).argmax(1)],
        "visits": visits,
        "claims": cost * (visits > 0),
        "cost": cost,
        "days": np.ceil(365 * rng.exponential(np.exp(-signal))),
        "ended": rng.random(n) < 0.7,
    }
    return features, pl.DataFrame(targets)


@dataclass(frozen=True)
class Interfaces:
    """Gives each feature as a piece of work for each interface that has it, in the order of the table's columns."""

    server: Server
    directory: Path
    features: pl.DataFrame
    targets: pl.DataFrame

    def fits(self, options: dict[str, Any]) -> list[Work]:
        file, rows = self._table(options)
        as_json, upload = json_request("/fit", {"X": rows, **options}), _upload("/fit", file, options)
        here = [partial(train, file, **options), self._command("fit", file, **options)]
        return [*here, *map(self._sending, (as_json, upload)), partial(self._job, upload | {"url": "/jobs"})]

    def uses(self) -> dict[str, list[Work]]:
        """Of a model with curves and interactions. SQL and the report are fetched, which is shown under JSON."""
        file, rows = self._table(fitted := {"target": "size", "curves": True, "interactions": True})
        reply = self.server.client.request(**_upload("/fit", file, fitted)).raise_for_status()
        (saved := self.directory / "model.json").write_bytes(reply.content)
        model = Model.from_json(reply.content)

        def on_rows(route: str, method: Callable[..., object], **options: Any) -> list[Work]:
            asked = {"model_id": model.model_id, **options}
            requests = json_request(f"/{route}", {"X": rows, **asked}), _upload(f"/{route}", file, asked)
            here = partial(method, file, **options), self._command(route, saved, file, **options)
            return [*here, *map(self._sending, requests)]

        def fetched(route: str, here: Work) -> list[Work]:
            request = {"method": "GET", "url": f"/models/{model.model_id}/{route}"}
            return [here, self._command(route, saved), self._sending(request)]

        return {
            "predict": on_rows("predict", model.predict_in_full),
            "predict, `explain`": on_rows("predict", model.predict_in_full, explain=True),
            "score": on_rows("score", model.score),
            "SQL": fetched("sql", model.to_sql),
            "report": fetched("report", partial(render, model)),
        }

    def warm(self) -> None:
        """Load the kernels and libraries, here and in the server, since slow work is timed only once."""
        for library, _, request, *_ in chain(map(self.fits, FITS.values()), self.uses().values()):
            library()
            request()

    def _table(self, options: dict[str, Any]) -> tuple[Path, list[dict[str, Any]]]:
        named = [options[role] for role in ("target", "event_column") if role in options]
        (frame := self.features.hstack(self.targets.select(named))).write_csv(
            file := self.directory / f"{named[0]}.csv"
        )
        return file, frame.to_dicts()

    def _command(self, name: str, *files: Path, **options: Any) -> Work:
        flags = [f"--{option}={value}".replace("=True", "") for option, value in options.items()]
        arguments = [sys.executable, "-m", "service", name, *files, *flags, "--output", self.directory / "output"]
        return partial(subprocess.run, arguments, cwd=ROOT, check=True, capture_output=True)

    def _sending(self, request: Request) -> Work:
        return lambda: self.server.client.request(**request).raise_for_status()

    def _job(self, request: Request) -> None:
        client = self.server.client
        job = self.server.finished_job(client.request(**request).json()["job_id"], pause=0.005)
        client.get(f"/models/{job['model_id']}").raise_for_status()


def _upload(url: str, file: Path, options: dict[str, Any]) -> Request:
    return {"method": "POST", "url": url, "data": options, "files": {"file": file.read_bytes()}}


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_times(title: str, works: list[Work]) -> None:
    times = [duration(best_time(partial(seconds, work))) for work in works]
    print_row(title, *times, *["–"] * (5 - len(times)))


def main() -> None:
    with TemporaryDirectory() as name, Server(Path(name)) as server:
        Interfaces(server, Path(name), *draw(*SIZES["small"])).warm()
        for size in sys.argv[1:] or SIZES:
            interfaces = Interfaces(server, Path(name), *draw(*SIZES[size]))
            title = "{:,} rows × {} columns".format(*interfaces.features.shape)
            print_header(title, "library", "command line", "JSON", "upload", "job")
            for feature, options in FITS.items():
                print_times(f"fit, `{feature}`", interfaces.fits(options))
            for feature, works in interfaces.uses().items():
                print_times(feature, works)


if __name__ == "__main__":
    main()
