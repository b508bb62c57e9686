"""How a fit uses threads and memory, reports progress and is stopped."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from solver.errors import Cancelled
from solver.memory import Ledger

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORTH_THREADS = 2e6  # multiply-adds; a smaller job ends before a thread has woken


class Control:
    """The handle on one fit. `cancel` and `progress` may be used from any thread.

    `reserve` is called with the bytes that the fit will have added to X, before it takes them. It may wait, or raise.
    """

    def __init__(self, threads: int | None = None, reserve: Callable[[int], None] | None = None) -> None:
        self.threads = max(1, threads or _CORES)
        self.memory = Ledger(reserve)
        self.progress = 0.0  # rises from 0 to 1
        self.stop = np.zeros(1, dtype=np.bool_)  # an array, so that running kernels see it change
        self._stage = (0.0, 1.0)
        self._pool: ThreadPoolExecutor | None = None

    def cancel(self) -> None:
        """Make the fit raise `Cancelled` promptly."""
        self.stop[0] = True

    def check(self) -> None:
        """Raise `Cancelled` if the fit was cancelled."""
        if self.stop[0]:
            raise Cancelled

    def begin(self, share: float) -> None:
        """Start a stage that takes this share of the remaining work."""
        self._stage = (self.progress, share * (1 - self.progress))

    def report(self, done: float) -> None:
        """Record how much of the current stage is done."""
        self.progress = max(self.progress, self._stage[0] + done * self._stage[1])

    def serial(self) -> "Control":
        """A handle for work inside one of `map`'s tasks: it stops with this one, and has no threads or progress."""
        inner = Control(1)
        inner.stop = self.stop
        return inner

    @contextmanager
    def running(self) -> Iterator[None]:
        """The span in which `map` may use threads, and BLAS uses none of its own."""
        with _SERIAL_BLAS, ThreadPoolExecutor(self.threads, "solver") as self._pool:
            try:
                yield
            finally:
                self._pool = None

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], cost: float, *, report: bool = False
    ) -> list[Result]:
        """Apply `function` to each item, on several threads if `cost`, in multiply-adds, repays them."""
        results: list[Any] = [None] * len(items)
        waiting, finished = iter(range(len(items))), iter(range(1, len(items) + 1))

        def work() -> None:
            for index in waiting:
                self.check()
                results[index] = function(items[index])
                if report:
                    self.report(next(finished) / len(items))

        helpers = []
        if self._pool is not None and cost >= _WORTH_THREADS:
            helpers = [self._pool.submit(copy_context().run, work) for _ in range(min(self.threads, len(items)) - 1)]
        try:
            work()
        finally:
            if helpers:
                list(waiting)  # after a failure, nothing more is started
                wait(helpers)
        for helper in helpers:
            helper.result()
        self.check()
        return results


class _SerialBlas:
    """Holds both BLAS libraries to one thread from the first running fit to the last; the limit is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fits = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._fits == 0:
                self._limit.enter_context(_libraries().limit(limits=1))
            self._fits += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if self._fits == 0:
                self._limit.close()


@cache
def _libraries() -> Any:
    """Looked up at the first fit, when NumPy's BLAS and SciPy's are both loaded."""
    return ThreadpoolController().select(user_api="blas")


_SERIAL_BLAS = _SerialBlas()
