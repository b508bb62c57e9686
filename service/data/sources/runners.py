"""Running tasks a few at a time, and taking their results in order."""

import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import Any, Self

from service.errors import Unreachable
from solver import Control

type Task[Result] = Callable[[Control], Result]

POLL_SECONDS = 0.1
_RETRY_SECONDS = (0.1, 0.5, 2.0)


class Runner(ABC):
    """Used in a `with` block, at whose end its tasks are stopped."""

    def __init__(self, control: Control) -> None:
        self.control = control
        self.most_tasks = sys.maxsize  # that there is memory for in this process

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    def results[Result](self, tasks: Iterable[Task[Result]], count: int, share: float) -> Generator[Result]:
        """The results of `count` tasks, which are this share of the work that remains.

        Only a few tasks run ahead of the result in hand, so memory does not grow with their number.
        """
        self.control.begin(share)
        waiting, started = iter(tasks), deque[Any]()
        try:
            for done in range(1, count + 1):
                self.control.check()
                started += map(self._start, islice(waiting, max(0, self.window - len(started))))
                yield self._result(started.popleft())
                self.control.report(done / count)
        finally:
            for future in started:
                future.cancel()

    @property
    @abstractmethod
    def window(self) -> int:
        """How many tasks may be started and not yet taken."""

    @property
    @abstractmethod
    def local_tasks(self) -> int:
        """How many tasks take this process's memory at once."""

    @abstractmethod
    def _start[Result](self, task: Task[Result]) -> Any:
        """A future."""

    @abstractmethod
    def _result(self, future: Any) -> Any:
        """Wait for a future, unless the fit is cancelled."""


class Threads(Runner):
    """This machine's cores."""

    def __init__(self, control: Control) -> None:
        super().__init__(control)
        self._pool = ThreadPoolExecutor(control.threads, "stream")
        self._ended = Control(1)

    def __exit__(self, *_: object) -> None:
        self._ended.cancel()
        self._pool.shutdown(cancel_futures=True)

    @property
    def window(self) -> int:
        return min(self.control.threads + 1, self.most_tasks)

    @property
    def local_tasks(self) -> int:
        return self.window

    def _start[Result](self, task: Task[Result]) -> Future[Result]:
        return self._pool.submit(perform, task, self._ended.serial())

    def _result[Result](self, future: Future[Result]) -> Result:
        while not wait([future], POLL_SECONDS).done:
            self.control.check()
        return future.result()


def perform[Result](task: Task[Result], control: Control | None = None) -> Result:
    """Run a task on one thread, and again if its storage fails.

    The S3 client repeats most requests itself, but not a read so short that the error's text overfills its buffer.
    """
    control = control or Control(1)
    with control.running():
        for pause in _RETRY_SECONDS:
            with suppress(Unreachable):
                return task(control)
            time.sleep(pause)
            control.check()
        return task(control)
