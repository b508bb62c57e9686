"""The bounded pool that all fits share."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import solver
from service.errors import Busy, Invalid
from service.server import telemetry
from service.server.settings import Settings
from service.server.work.fits import FitWork
from service.server.work.turns import Turns


class FitPool:
    """Runs as many fits at once as there are cores, and one for any other owner; a fit that is alone gets them all."""

    def __init__(self, settings: Settings) -> None:
        self.open = asyncio.Event()  # set once the kernels are compiled
        self._settings = settings
        self._places = Turns(settings.cores)
        self._threads = ThreadPoolExecutor(settings.cores + len(settings.api_keys), "fit")
        self._admitted: Counter[str] = Counter()  # by owner
        self._running = 0
        telemetry.fits_running.set_function(lambda: self._running)
        telemetry.fits_waiting.set_function(lambda: self._admitted.total() - self._running)

    def check_room(self, owner: str) -> None:
        """Raise `Busy` if the owner's queue is full."""
        if self._admitted[owner] >= self._settings.cores + self._settings.max_queued_fits:
            raise Busy(f"All {self._settings.cores} cores are fitting and the queue is full. Try again shortly.")

    async def run[Result](self, fit: Callable[[], Result], work: FitWork, *, may_refuse: bool = False) -> Result:
        """Call `fit` in a thread when its turn comes. Cancelling the awaiting task stops it."""
        owner = work.memory.owner
        if may_refuse:
            self.check_room(owner)
        self._admitted[owner] += 1
        try:
            await self.open.wait()
            async with self._places.take(owner):
                work.timings.lap("queue")
                with work.memory.working(work.control.check):
                    return await self._run_in_time(fit, work.control)
        finally:
            self._admitted[owner] -= 1

    async def _run_in_time[Result](self, fit: Callable[[], Result], control: solver.Control) -> Result:
        limit = self._settings.max_fit_seconds
        control.threads = max(1, self._settings.cores // self._admitted.total())
        thread = asyncio.get_running_loop().run_in_executor(self._threads, fit)
        self._running += 1
        try:
            with telemetry.fit_seconds.time():
                await asyncio.wait([thread], timeout=limit)
            if not thread.done():
                raise Invalid(f"The fit took longer than the limit of {limit:g} seconds (LASSO_MAX_FIT_SECONDS).")
            return thread.result()
        finally:
            while not thread.done():  # the place and the memory stay taken until the thread has stopped, come what may
                control.cancel()
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([thread])
            thread.exception()  # marks it as seen
            self._running -= 1
            del thread  # a failure's traceback holds this frame; the cycle would keep the request's data alive
