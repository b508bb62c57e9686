"""Takes jobs from the store and runs them in the pool."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from service.errors import Busy, Unavailable
from service.models.fitting import fit_model
from service.parsing import Body
from service.problems import problem_for
from service.settings import READING_FACTOR, Settings
from service.store import Claim, JobStore, NewModel
from service.telemetry import metrics
from service.work.memory import Allowance, Memory, Reservation
from service.work.pool import FitPool, Run

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25  # between heartbeats, and between looks at the queue
_KEEP_SECONDS = 7 * 86400
_SWEEP_SECONDS = 3600


class JobRunner:
    """Runs jobs on this replica, leaving one place in the pool to `/fit` if there are several."""

    def __init__(self, settings: Settings, store: JobStore, pool: FitPool, memory: Memory) -> None:
        self._settings = settings
        self._store = store
        self._pool = pool
        self._memory = memory
        self._running: dict[str, asyncio.Task[None]] = {}
        self._wake = asyncio.Event()
        self._taking: asyncio.Task[None] | None = None
        self._draining = False

    def start(self) -> None:
        """Begin taking jobs."""
        self._taking = asyncio.create_task(self._take_jobs())

    def wake(self) -> None:
        """Look at the queue now rather than at the next tick."""
        self._wake.set()

    async def drain(self) -> None:
        """Take no more jobs. Those that do not end in time go back to the queue."""
        self._draining = True
        self.wake()
        if self._taking is not None:
            await self._taking
        if self._running:
            _, late = await asyncio.wait(self._running.values(), timeout=self._settings.drain_seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    async def _take_jobs(self) -> None:
        next_sweep = 0.0
        while not self._draining:
            self._wake.clear()
            with suppress(Unavailable):
                await self._fill_places()
                if time.monotonic() > next_sweep:
                    await asyncio.to_thread(self._store.forget_ended, _KEEP_SECONDS)
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _TICK_SECONDS)

    async def _fill_places(self) -> None:
        while len(self._running) < max(1, self._settings.cores - 1) and not self._draining:
            if (claim := await asyncio.to_thread(self._store.claim, list(self._running))) is None:
                return
            self._running[claim.job_id] = asyncio.create_task(self._supervise(claim))

    async def _supervise(self, claim: Claim) -> None:
        """Keep the claim alive while the job runs, and stop the job if the claim is lost."""
        outcome = "stopped"
        with Reservation(self._memory) as reservation:
            run = Run(self._settings, Allowance.of(self._settings, reservation))
            work = asyncio.create_task(self._execute(claim, run))
            try:
                while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0] and await self._beat(claim, run):
                    pass
            finally:
                work.cancel()
                if isinstance(result := (await asyncio.gather(work, return_exceptions=True))[0], str):
                    outcome = result
                with suppress(Unavailable):  # then the claim lapses by itself
                    if outcome in ("stopped", "postponed"):
                        await asyncio.to_thread(self._store.release, claim)
                metrics.jobs_ended.labels(outcome).inc()
                fields = {"job_id": claim.job_id, "owner": claim.owner, "outcome": outcome}
                log.info("job", extra={"fields": {**fields, "timing": run.timings.header()}})
                del self._running[claim.job_id]
                self.wake()

    async def _beat(self, claim: Claim, run: Run) -> bool:
        try:
            return await asyncio.to_thread(self._store.heartbeat, claim, min(run.control.progress, 0.99))
        except Unavailable:
            return True

    async def _execute(self, claim: Claim, run: Run) -> str:
        """Fit, record the result, and name the outcome."""
        if claim.interruptions > self._settings.max_job_interruptions:
            lost = f"The job was given up: the replica running it died, {claim.interruptions} time(s) in all."
            await _persist(partial(self._store.fail, claim, problem_for(Unavailable(lost))))
            return "failed"
        try:
            model = await self._pool.run(partial(self._fit, claim, run), run)
        except (Busy, Unavailable):
            await asyncio.sleep(1)
            return "postponed"
        except Exception as error:
            await _persist(partial(self._store.fail, claim, problem_for(error, claim.job_id)))
            return "failed"
        await _persist(partial(self._store.succeed, claim, model))
        return "succeeded"

    def _fit(self, claim: Claim, run: Run) -> NewModel:
        run.allowance.memory.grow_to(claim.size * READING_FACTOR)
        return fit_model(Body(claim.content_type, self._store.input(claim)), run)


async def _persist(write: Callable[[], None]) -> None:
    """Write a job's result, waiting for the store if it is away."""
    while True:
        with suppress(Unavailable):
            return await asyncio.to_thread(write)
        await asyncio.sleep(1)
