"""Running tasks on a Dask cluster. Dask itself runs a dead worker's tasks again."""

import asyncio
import time
import uuid
from concurrent.futures import CancelledError, wait
from contextlib import suppress
from typing import Any

from distributed import Client, KilledWorker

from service.data.sources.runners import POLL_SECONDS, Runner, Task, perform
from service.errors import Unreachable
from solver import Control

_CONNECT_SECONDS = 5
_NO_WORKERS_SECONDS = 60
_COUNT_SECONDS = 1  # between counts of the workers' threads


class Cluster(Runner):
    """One fit's connection to the scheduler. When it closes, the scheduler forgets the fit's tasks."""

    def __init__(self, address: str, control: Control) -> None:
        super().__init__(control)
        try:
            self._client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except OSError, ValueError:
            raise Unreachable("The Dask scheduler cannot be reached (LASSO_DASK_SCHEDULER).") from None
        self._threads, self._counted, self._staffed = 0, 0.0, time.monotonic()

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, CancelledError):
            self._client.close()

    @property
    def window(self) -> int:
        return 3 * max(self._threads, 1)

    @property
    def local_tasks(self) -> int:
        return 0  # results wait on the workers

    def _start[Result](self, task: Task[Result]) -> Any:
        self._watch()
        return self._client.submit(perform, task, key=f"lasso-{uuid.uuid4().hex}")

    def _result(self, future: Any) -> Any:
        self._watch()
        fetching = asyncio.run_coroutine_threadsafe(_fetch(future), self._client.loop.asyncio_loop)
        try:
            while not wait([fetching], POLL_SECONDS).done:
                self._watch()
            return fetching.result()
        except KilledWorker:
            raise Unreachable("One task ended every Dask worker that tried it; they may need more memory.") from None
        except ImportError as error:
            raise Unreachable(f"The Dask workers need the service's own packages: {error}.") from None
        except OSError, CancelledError:
            raise _lost() from None

    def _watch(self) -> None:
        """Raise if the fit is cancelled, or the cluster cannot go on."""
        self.control.check()
        if self._client.status != "running":
            raise _lost()
        if (now := time.monotonic()) > self._counted + _COUNT_SECONDS:
            try:
                self._threads, self._counted = sum(self._client.nthreads().values()), now
            except OSError, CancelledError:
                raise _lost() from None
            if self._threads:
                self._staffed = now
            elif now > self._staffed + _NO_WORKERS_SECONDS:
                raise Unreachable(f"The Dask cluster has had no workers for {_NO_WORKERS_SECONDS} seconds.")


async def _fetch(future: Any) -> Any:
    """Run on the client's own loop, so that a worker that hangs while sending its result cannot hold up a cancel."""
    return await future


def _lost() -> Unreachable:
    return Unreachable("The connection to the Dask scheduler was lost during the fit (LASSO_DASK_SCHEDULER).")
