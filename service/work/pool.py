"""The bounded pool that all fits share."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import solver
from service.errors import Busy, Invalid
from service.settings import Settings
from service.telemetry import metrics
from service.telemetry.timings import Timings
from service.work.memory import Allowance
from service.work.turns import Turns
from solver.memory import Ledger

Result = TypeVar("Result")

_SLACK = 1.25  # the allocator does not give back at once all that the solver frees


@dataclass(frozen=True)
class Run:
    """What one fit works with, whether a request or a job asked for it."""

    settings: Settings
    allowance: Allowance
    timings: Timings = field(default_factory=Timings)
    control: solver.Control = field(default_factory=solver.Control)

    @property
    def owner(self) -> str:
        """Whose fit it is."""
        return self.allowance.memory.owner

    def solving_beside(self, size: int) -> solver.Control:
        """The control for a solve, which reserves its memory on top of `size` bytes of data."""
        self.control.memory = Ledger(lambda added: self.allowance.memory.grow_to(size + int(_SLACK * added)))
        return self.control


class FitPool:
    """Runs as many fits at once as there are cores, and one for any other owner; a fit that is alone gets them all."""

    def __init__(self, settings: Settings) -> None:
        self.open = asyncio.Event()  # set once the kernels are compiled
        self._settings = settings
        self._places = Turns(settings.cores)
        self._threads = ThreadPoolExecutor(settings.cores + len(settings.api_keys), "fit")
        self._admitted: Counter[str] = Counter()  # by owner
        self._running = 0
        metrics.fits_running.set_function(lambda: self._running)
        metrics.fits_waiting.set_function(lambda: self._admitted.total() - self._running)

    def check_room(self, owner: str) -> None:
        """Raise `Busy` if the owner's queue is full."""
        if self._admitted[owner] >= self._settings.cores + self._settings.max_queued_fits:
            raise Busy(f"All {self._settings.cores} cores are fitting and the queue is full. Try again shortly.")

    async def run(self, fit: Callable[[], Result], run: Run, *, may_refuse: bool = False) -> Result:
        """Call `fit` in a thread when its turn comes. Cancelling the awaiting task stops it."""
        if may_refuse:
            self.check_room(run.owner)
        self._admitted[run.owner] += 1
        try:
            await self.open.wait()
            async with self._places.take(run.owner):
                run.timings.lap("queue")
                with run.allowance.memory.working(run.control.check):
                    return await self._run_in_time(fit, run.control)
        finally:
            self._admitted[run.owner] -= 1

    async def _run_in_time(self, fit: Callable[[], Result], control: solver.Control) -> Result:
        limit = self._settings.max_fit_seconds
        control.threads = max(1, self._settings.cores // self._admitted.total())
        work = asyncio.get_running_loop().run_in_executor(self._threads, fit)
        self._running += 1
        try:
            with metrics.fit_seconds.time():
                await asyncio.wait([work], timeout=limit)
            if not work.done():
                raise Invalid(f"The fit took longer than the limit of {limit:g} seconds (LASSO_MAX_FIT_SECONDS).")
            return work.result()
        finally:
            while not work.done():  # the place and the memory stay taken until the thread has stopped, come what may
                control.cancel()
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([work])
            work.exception()  # marks it as seen
            self._running -= 1
            del work  # a failure's traceback holds this frame; the cycle would keep the request's data alive
