import importlib
import os
import pkgutil
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from numba.extending import is_jitted
from threadpoolctl import threadpool_info

import solver.kernels
from solver import Cancelled, Control, Options, fit, warm_up
from tests.solver.oracle import ALGORITHMS, regression
from tests.solver.test_optimality import awkward


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_running_fit_reports_progress_and_stops(algorithm):
    X, y = regression(400, 300, correlation=0.9)
    control, before = Control(2), threadpool_info()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit, X, y, Options(cv_folds=400, n_lambdas=300), control, algorithm)
        while control.progress == 0 and not running.done():
            time.sleep(0.001)
        control.cancel()
        with pytest.raises(Cancelled):
            running.result()
    assert 0 < control.progress < 1
    assert threadpool_info() == before


def test_a_finished_fit_is_at_one():
    control = Control()
    fit(*regression(20, 3), control=control)
    assert control.progress == 1


def test_warming_up_leaves_nothing_to_compile():
    warm_up()
    names = (module.name for module in pkgutil.iter_modules(solver.kernels.__path__, "solver.kernels."))
    kernels = {value for name in names for value in vars(importlib.import_module(name)).values() if is_jitted(value)}
    before = {kernel: len(kernel.signatures) for kernel in kernels}
    for seed in range(40):
        fit(*awkward(seed), algorithm=ALGORITHMS[seed % 3])
    for algorithm in ALGORITHMS:
        for options in ({"relax": True}, {"exact_path": True}, {"l1_budget": 1}, {"lambda_": 0}, {"l1_ratio": 1}):
            fit(*regression(20, 6), Options(**options), algorithm=algorithm)
            fit(*regression(20, 1), Options(**options), algorithm=algorithm)
    assert {kernel: len(kernel.signatures) for kernel in kernels} == before


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0, "relax": True}, {"l1_ratio": 0.2, "select": "aic"}, {"lambda_": 0}], ids=str
)
def test_memory_is_reserved_before_it_is_taken(algorithm, options):
    (X, y), reserved = regression(40, 500), []
    folds = {} if options.keys() & {"select", "lambda_"} else {"cv_folds": 3}
    fit(X[:, :5], y, algorithm=algorithm)  # loading the kernels is not the fit's memory
    tracemalloc.start()
    try:
        fit(X, y, Options(n_lambdas=20, **folds, **options), Control(2, reserved.append), algorithm)
        assert tracemalloc.get_traced_memory()[1] <= reserved[-1]
    finally:
        tracemalloc.stop()
    assert reserved == sorted(reserved)


@pytest.mark.parametrize(
    ("suffix", "damage"), [("nbi", b""), ("nbc", b""), ("nbc", bytes(100))], ids=["index", "data", "zeros"]
)
def test_a_damaged_kernel_cache_is_rebuilt(tmp_path, suffix, damage):
    program = "from solver.kernels.coordinate import entry_slack as m; print(m(2e9, 1., 0.), len(m.stats.cache_hits))"

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split()

    assert run() == ["2.0", "0"]
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage)
    assert run() == ["2.0", "0"]
    assert run() == ["2.0", "1"]
