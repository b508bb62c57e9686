"""The time, memory and accuracy of one library on one problem, in a process of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from benchmarks.accuracy import kkt_violation
from benchmarks.libraries import ONE_CORE, OURS, RIDGE_CV, Cores, Library
from benchmarks.libraries.problem import Problem
from benchmarks.libraries.process import Worker
from benchmarks.shapes import in_order

# A quick job is repeated, and its best time kept, until either of these is reached.
REPEAT_SECONDS = 0.6
REPEAT_RUNS = 20
SHORT_SECONDS = 3  # one core is tried only on a job so short that sharing it out might not pay


@dataclass(frozen=True)
class Measurement:
    """One library on one problem. `seconds` is a lower bound if it was cut off, and infinite if it failed."""

    library: str
    cores: Cores
    seconds: float
    finished: bool = False
    added_bytes: int | None = None  # peak memory beyond the warm process and its loaded data
    kkt_violation: float | None = None
    cv_deviance: float | None = None  # the lowest held-out error: libraries doing the same job nearly agree on it


def measure(library: Library, problem: Problem, limit: float = inf) -> Measurement:
    """The library at its best use of the cores, cut off if a run takes over `limit` seconds."""
    library.install()
    if library is not OURS:
        problem = replace(problem, X=in_order(problem.X, "F"))  # every peer works by columns
    ways = library.ways_for(0 if sparse.issparse(problem.X) else problem.X.nbytes)
    outputs = problem.n_outputs
    with TemporaryDirectory() as name:
        directory = Path(name)
        problem.write(directory)
        with Worker(library, directory) as worker:
            best = _fastest_way(library.name, worker, ways, limit)
        if not best.finished:
            return best
        path = np.fromfile(directory / "path").reshape(-1, 1 + outputs * (1 + problem.X.shape[1]))
    if library is RIDGE_CV:  # it has no path to check
        return best
    if len(path) != len(problem.lambdas) and problem.family == "gaussian":  # the others end where they saturate
        raise RuntimeError(f"{library.name} returned {len(path)} of {len(problem.lambdas)} path points")
    violation = kkt_violation(problem, intercepts=path[:, 1 : 1 + outputs], coefficients=path[:, 1 + outputs :])
    return replace(best, kkt_violation=violation, cv_deviance=float(path[:, 0].min()))


def best_time(run: Callable[[], float], *times: float) -> float:
    """The least of `times` and of those that `run` reports, over as many calls as are worth making."""
    while sum(times) < REPEAT_SECONDS and len(times) < REPEAT_RUNS:
        times = (*times, run())
    return min(times)


def _fastest_way(library: str, worker: Worker, ways: tuple[Cores, ...], limit: float) -> Measurement:
    """Try the ways in turn until one is cut off, and leave the path of the fastest saved."""
    best = Measurement(library, ways[0], limit)
    for cores in ways:
        if cores is ONE_CORE and best.seconds > SHORT_SECONDS:
            break
        worker.do(f"warm {cores.workers} {cores.threads}")
        first = worker.watch("run", best.seconds + 0.5 if best.finished else limit)
        if first is None:
            break
        seconds = best_time(lambda: worker.do("run"), first[0])
        if not best.finished or seconds < best.seconds:
            best = Measurement(library, cores, seconds, finished=True, added_bytes=first[1])
            worker.do("save")
    return best
