"""Fitting files larger than memory: time against merely reading them, peak memory, and a cluster's speed-up.

python -m benchmarks.streaming write DIR --rows 10000000    # about 0.8 GB of disk a million rows
python -m benchmarks.streaming local DIR
python -m benchmarks.streaming cluster DIR --files 16
"""

import argparse
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import psutil
import pyarrow.parquet as pq

from benchmarks.markdown import duration, megabytes, print_header, print_row
from service.server.settings import available_cores
from tests.service.harness import Server
from tests.service.streaming.cluster import DaskCluster

FILE_ROWS = 500_000
COLUMNS = 100
SIGNAL = 20  # columns with a true coefficient


def write(directory: Path, rows: int, kind: str, gaps: bool) -> None:
    """Write the files that are not there yet, with Polars' defaults. Neighbouring columns correlate 0.5."""
    directory.mkdir(parents=True, exist_ok=True)
    coefficients = np.random.default_rng(0).standard_normal(SIGNAL)
    for number in range(rows // FILE_ROWS):
        if (file := directory / f"part-{number:04}.{kind}").exists():
            continue
        random = np.random.default_rng(1 + number)
        columns = random.standard_normal((COLUMNS, FILE_ROWS))
        for at in range(1, COLUMNS):
            columns[at] = 0.5 * columns[at - 1] + 0.75**0.5 * columns[at]
        y = coefficients @ columns[:: COLUMNS // SIGNAL] + 2 * random.standard_normal(FILE_ROWS)
        if gaps:
            columns[::10, ::97] = np.nan
        frame = pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)} | {"y": y}, nan_to_null=True)
        getattr(frame, f"write_{kind}")(directory / "partial")
        (directory / "partial").rename(file)


def local(files: list[Path]) -> None:
    """The service's own threads, against the quickest way to read the files and do nothing with them."""
    print_header("job", "time", "× reading", "peak memory")
    readers: dict[str, Callable[[], object]] = {"Polars": lambda: [len(_read_polars(file)) for file in files]}
    if files[0].suffix == ".parquet":
        readers["Arrow"] = lambda: list(ThreadPoolExecutor(available_cores()).map(_read_arrow, files))
    times = {name: _timed(read)[0] for name, read in readers.items()}
    for name, seconds in times.items():
        print_row(f"read with {name}", duration(seconds), "", "")
    with TemporaryDirectory() as scratch, Server(Path(scratch), source_roots=files[0].parent) as server:
        seconds, model, peak = _fit(server, files, [server.process.pid])
    job = f"fit {model['n_samples']:,} × {COLUMNS}"
    print_row(job, duration(seconds), f"{seconds / min(times.values()):.2f}", megabytes(peak))
    print(f"\nCross-validated error {min(model['cv']['mse']):.4f}; the noise's variance is 4.")


def cluster(files: list[Path]) -> None:
    """One worker of one thread, then two."""
    print_header("workers", "time", "speed-up", "a worker's peak memory", "same model")
    with (
        TemporaryDirectory() as scratch,
        DaskCluster(Path(scratch), workers=1) as dask,
        Server(Path(scratch), source_roots=files[0].parent, dask_scheduler=dask.address) as server,
    ):
        runs = []
        for workers in (1, 2):
            dask.add_workers(workers - len(dask.workers))
            pids = [worker.pid for worker in dask.workers]
            _fit(server, files[:1], pids)  # the new worker loads its kernels
            runs.append(_fit(server, files, pids))
            (seconds, model, peak), (alone, first, _) = runs[-1], runs[0]
            print_row(str(workers), duration(seconds), f"{alone / seconds:.2f}", megabytes(peak), str(model == first))


def _fit(server: Server, files: list[Path], pids: list[int]) -> tuple[float, dict[str, Any], int]:
    """The time of a default fit, its model, and the most memory that one of the processes held."""
    processes, done, sizes = list(map(psutil.Process, pids)), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.05):
            sizes.extend(process.memory_info().rss for process in processes)

    with TemporaryDirectory(dir=files[0].parent) as links:
        for file in files:
            (Path(links) / file.name).symlink_to(file)
        threading.Thread(target=watch, daemon=True).start()
        body = {"source": f"{links}/*", "target": "y", "store": False}
        seconds, reply = _timed(lambda: server.client.post("/fit", json=body, timeout=None))
        done.set()
    return seconds, reply.raise_for_status().json(), max(sizes)


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def _read_polars(file: Path) -> pl.DataFrame:
    return pl.read_parquet(file) if file.suffix == ".parquet" else pl.read_csv(file)


def _read_arrow(file: Path) -> int:
    return sum(map(len, pq.ParquetFile(file, pre_buffer=False).iter_batches(20_000, use_threads=False)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["write", "local", "cluster"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000, help="how many to write")
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--gaps", action="store_true", help="write some missing cells")
    parser.add_argument("--files", type=int, help="measure on only so many of the files")
    arguments = parser.parse_args()
    directory = arguments.directory.resolve()
    if arguments.step == "write":
        write(directory, arguments.rows, arguments.format, arguments.gaps)
    else:
        files = sorted(directory.glob(f"part-*.{arguments.format}"))[: arguments.files]
        (local if arguments.step == "local" else cluster)(files)


if __name__ == "__main__":
    main()
