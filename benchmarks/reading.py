"""From a file's bytes to the design matrix: time beside a bare typed Polars read, and peak memory."""

import argparse
import io
import multiprocessing
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy import sparse

from benchmarks.markdown import duration, megabytes, print_header, print_row
from service.data.encoding.encoder import Encoder
from service.limits import Allowance
from service.options import ColumnOptions, ReadOptions
from service.training import training_set

REPEATS = 3
REPEAT_SECONDS = 0.5


def numbers(rows: int, columns: int) -> pl.DataFrame:
    values = np.random.default_rng(0).standard_normal((rows, columns)).round(6)
    return pl.DataFrame(values, schema=[*(f"v{column}" for column in range(1, columns)), "y"])


def mixed(rows: int, levels: int) -> pl.DataFrame:
    """Twenty numbers, a tenth of one of them missing, with two categories and a date."""
    random = np.random.default_rng(1)
    return numbers(rows, 20).with_columns(
        pl.when(pl.col("v1") > -1.3).then("v1"),
        shop="shop " + pl.Series(random.integers(levels, size=rows)).cast(pl.String),
        size=pl.Series(random.choice(["small", "medium", "large"], rows)),
        day=pl.Series(random.integers(18_000, 20_000, rows), dtype=pl.Int32).cast(pl.Date),
    )


def write_libsvm(path: Path) -> None:
    random = np.random.default_rng(2)
    with path.open("w") as file:
        for _ in range(100_000):
            pairs = zip(np.unique(random.integers(1, 30_001, 60)).tolist(), random.random(60).tolist(), strict=False)
            print(random.integers(10), *(f"{index}:{value:.6f}" for index, value in pairs), file=file)


CASES: dict[str, Callable[[Path], object]] = {
    "tall": lambda path: numbers(200_000, 200).write_csv(path),
    "wide": lambda path: numbers(200, 20_000).write_csv(path),
    "digits": lambda path: (numbers(200_000, 200).select(pl.all().abs().cast(pl.Int8))).write_csv(path),
    "decimal-comma": lambda path: numbers(200_000, 50).write_csv(path, separator=";", decimal_comma=True),
    "padded": lambda path: numbers(200_000, 50).select(pl.all().cast(pl.String) + " ").write_csv(path),
    "mixed": lambda path: mixed(500_000, 20).write_csv(path, null_value="NA"),
    "many-levels": lambda path: mixed(500_000, 5_000).write_csv(path),
    "parquet": lambda path: numbers(200_000, 200).write_parquet(path),
    "libsvm": write_libsvm,
}


def bare_read(content: bytes, case: str) -> Callable[[], object] | None:
    """Polars told everything about the file, where it can read the file's numbers as they stand."""
    if case == "parquet":
        return lambda: pl.read_parquet(io.BytesIO(content))
    if case in ("libsvm", "padded"):
        return None
    comma = case == "decimal-comma"
    separator = ";" if comma else ","
    types = {"shop": pl.String, "size": pl.String, "day": pl.Date}
    schema = {name: types.get(name, pl.Float64) for name in content[: content.index(b"\n")].decode().split(separator)}
    nulls = "NA" if case == "mixed" else None
    return lambda: pl.read_csv(content, schema=schema, separator=separator, decimal_comma=comma, null_values=nulls)


def resident(field: str) -> int:
    """This process's resident bytes on Linux: VmRSS now, VmHWM at their peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def measure(case: str, path: Path) -> list[str]:
    """Runs in a fresh process. The peak includes the body, and is taken on the first reading."""
    training_set(b"a,b,y\n1,u,2\n2,u,5\n", ColumnOptions(target="y"), Allowance())
    before = resident("VmRSS")
    content = path.read_bytes()
    options = ColumnOptions(target=None if case == "libsvm" else "y")

    def ours() -> object:
        return training_set(content, options, Allowance()).X

    X = ours()
    peak, shape = resident("VmHWM") - before, X.shape
    matrix = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    del X
    bare = bare_read(content, case)
    times: list[list[float]] = []
    while len(times) < REPEATS or sum(map(sum, times)) < REPEAT_SECONDS:
        times.append([timeit.timeit(run, number=1) for run in (ours, bare) if run])
    best = np.min(times, axis=0)
    return [
        "{:,} × {:,}".format(*shape),
        *map(megabytes, (len(content), matrix)),
        duration(best[0]),
        *([duration(best[1]), f"{best[0] / best[1]:.2f}x"] if bare else ["–", "–"]),
        megabytes(peak),
        f"{peak / max(len(content), matrix):.1f}x",
    ]


def print_one_row() -> None:
    """What the encoder adds to a one-row prediction."""
    print_header("one row", "encoding and product")
    plain = numbers(100, 11)
    varied = mixed(100, 5).drop_nulls().with_columns(pl.col("day").cast(pl.String))
    for name, frame, row in (
        ("10 numbers, as an array", plain, plain.drop("y")[:1].to_numpy().tolist()),
        ("10 numbers, as an object", plain, plain[:1].to_dicts()),
        ("19 numbers, 2 categories and a date", varied, varied[:1].to_dicts()),
        ("the same with a missing number", varied, [varied.row(0, named=True) | {"v2": None}]),
    ):
        inputs = training_set(frame.to_dicts(), ColumnOptions(target="y"), Allowance()).inputs
        coefficients = np.ones(len(inputs.feature_names))
        names = {"encoder": Encoder(inputs, np.arange(len(coefficients))), "given": (row, ReadOptions(), Allowance())}
        timer = timeit.Timer("encoder.encode(*given).linear(beta)", globals=names | {"beta": coefficients[:, None]})
        print_row(name, f"{min(timer.repeat(5, 100)) / 100 * 1e6:.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = [*CASES, "riboflavin", "one-row"]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(every)}; by default all")
    parser.add_argument("--data", type=Path, help="a directory that holds riboflavin.csv")
    arguments = parser.parse_args()
    cases = arguments.cases or [case for case in every if case != "riboflavin" or arguments.data]
    if set(cases) - set(every) or ("riboflavin" in cases and not arguments.data):
        parser.error("an unknown case, or riboflavin without --data")
    print_header("file", "design", "body", "matrix", "time", "bare Polars", "ratio", "peak memory", "of the larger")
    for case in (case for case in cases if case != "one-row"):
        with TemporaryDirectory() as directory:
            path = arguments.data / "riboflavin.csv" if case == "riboflavin" else Path(directory, case)
            if case in CASES:
                CASES[case](path)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print_row(case, *process.submit(measure, case, path).result())
    if "one-row" in cases:
        print_one_row()


if __name__ == "__main__":
    main()
