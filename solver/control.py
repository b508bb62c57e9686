"""How a fit uses threads, reports progress and is stopped."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np

from solver.errors import Cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Control:
    """The handle on one fit. `cancel` and `progress` may be used from any thread."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = max(1, threads or _CORES)
        self.progress = 0.0  # rises from 0 to 1
        self.stop = np.zeros(1, dtype=np.bool_)  # an array, so that running kernels see it change

    def cancel(self) -> None:
        """Make the fit raise `Cancelled` promptly."""
        self.stop[0] = True

    def check(self) -> None:
        """Raise `Cancelled` if the fit was cancelled."""
        if self.stop[0]:
            raise Cancelled
