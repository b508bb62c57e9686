"""How a fit uses threads and memory, reports progress and is stopped."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from solver.errors import Cancelled

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORTH_THREADS = 2e6  # multiply-adds; a smaller job ends before a thread has woken
_STEP = 1 << 20  # the caller hears of growth in memory in steps of at least this many bytes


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

    def serial(self) -> Control:
        """A handle for work inside one of `map`'s tasks: it stops with this one, and has no threads or progress."""
        inner = Control(1)
        inner.stop, inner.memory = self.stop, self.memory
        return inner

    @contextmanager
    def running(self) -> Iterator[None]:
        """The span in which `map` may use threads, and BLAS uses none of its own."""
        with _SERIAL_BLAS, ThreadPoolExecutor(self.threads, "solver") as self._pool:
            try:
                yield
            finally:
                self._pool = None

    def map[Item, Result](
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


class Ledger:
    """The bytes that one fit adds to X. `reserve` is given each new peak before it is reached, and may wait or raise.

    Sizes are in words of 8 bytes. Without `reserve`, nothing is counted.
    """

    def __init__(self, reserve: Callable[[int], None] | None) -> None:
        self._reserve = reserve
        self._kept = self._reserved = 0
        self._freed: deque[int] = deque()  # a finaliser may run at any moment, so it takes no lock
        self._lock = threading.Lock()

    def expect(self, words: float) -> None:
        """The next step will take this much for a while."""
        self._count(int(8 * words), keep=False)

    def keep(self, words: float, owner: object) -> None:
        """This much is taken for as long as `owner` lives."""
        if self._reserve is not None:
            self._count(int(8 * words), keep=True)
            weakref.finalize(owner, self._freed.append, int(8 * words))

    def _count(self, size: int, keep: bool) -> None:
        if self._reserve is None:
            return
        with self._lock:
            while self._freed:
                self._kept -= self._freed.popleft()
            if self._kept + size > self._reserved:
                self._reserve(peak := self._kept + size + _STEP)
                self._reserved = peak
            self._kept += size * keep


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
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, and only loaded libraries are found)

    return ThreadpoolController().select(user_api="blas")


_SERIAL_BLAS = _SerialBlas()
