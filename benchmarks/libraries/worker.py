"""The process that runs one Python library: `worker NAME DIRECTORY`.

It loads the problem in the directory, then obeys one command a line, answering each with the seconds it took:

    warm WORKERS THREADS    use the cores in this way from now on, and do a small job to load the code
    run                     do the job
    save                    write the file `path`: per λ, the held-out error, the intercepts and the coefficients

`worker.R` does the same for glmnet.
"""

import ctypes
import gc
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.libraries.fits import FITS
from benchmarks.libraries.problem import Problem


def small_like(problem: Problem) -> Problem:
    """A quick problem that loads the same code."""
    X = np.random.default_rng(0).standard_normal((5, 50)).T
    y = X.sum(axis=1)
    if problem.family != "gaussian":
        y = np.arange(50.0) % 3 if problem.family == "multinomial" else np.arange(50) % 3 // 2 * 1.0
        y = np.column_stack([np.arange(1, 51), y]) if problem.family == "cox" else y
    X = type(problem.X)(X) if sparse.issparse(problem.X) else X
    return Problem(X, y, np.geomspace(1, 0.1, 5), np.arange(50) % 10, problem.l1_ratio, problem.family)


def save(file: Path, mse, intercepts, coefficients) -> None:
    dense = coefficients.toarray() if sparse.issparse(coefficients) else coefficients
    np.column_stack([mse, intercepts, dense]).tofile(file)


def main(name: str, directory: Path) -> None:
    if name == "lasso-service":
        import solver

        solver.warm_up()
    fit, problem = FITS[name], Problem.read(directory)
    for command, *arguments in map(str.split, sys.stdin):
        start = time.perf_counter()
        if command == "warm":
            workers, threads = map(int, arguments)
            fit(small_like(problem), workers, threads)
            threadpool_limits(threads)  # after a fit, which loads every BLAS
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)  # or the next run's memory hides in heap that earlier ones left
        elif command == "run":
            result = fit(problem, workers, threads)
        else:
            save(directory / "path", *result)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
