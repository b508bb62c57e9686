"""Takes jobs from the store and runs them in the pool."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from service.errors import Busy, Unavailable
from service.limits import READING_FACTOR
from service.server import telemetry
from service.server.parsing.body import Body
from service.server.problems import problem_for
from service.server.settings import Settings
from service.server.store import Claim, JobStore, NewModel
from service.server.telemetry import Timings
from service.server.work.fits import FitWork
from service.server.work.memory import Memory, Reservation
from service.server.work.pool import FitPool

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25  # between heartbeats, and between looks at the queue
_RETRY_SECONDS = 1.0
_KEEP_SECONDS = 7 * 86400
_SWEEP_SECONDS = 3600


class JobRunner:
    """Runs jobs on this replica, on all its cores but one; an owner with no job running here need not wait."""

    def __init__(self, settings: Settings, store: JobStore, pool: FitPool, memory: Memory) -> None:
        self._settings = settings
        self._store = store
        self._pool = pool
        self._memory = memory
        self._running: dict[Claim, asyncio.Task[None]] = {}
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
            try:
                await self._fill_places()
                await asyncio.to_thread(self._store.scrub)
                if time.monotonic() > next_sweep:
                    await asyncio.to_thread(self._store.forget_ended, _KEEP_SECONDS)
                    next_sweep = time.monotonic() + _SWEEP_SECONDS
            except Exception as error:  # whatever went wrong with the store, jobs must be taken once it is over
                if not isinstance(error, Unavailable):
                    log.exception("The job queue cannot be read")
                await asyncio.sleep(_RETRY_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _TICK_SECONDS)

    async def _fill_places(self) -> None:
        while not self._draining:
            full = len(self._running) >= max(1, self._settings.cores - 1)
            job_ids, owners = [claim.job_id for claim in self._running], [claim.owner for claim in self._running]
            if (claim := await asyncio.to_thread(self._store.claim, job_ids, owners if full else [])) is None:
                return
            self._running[claim] = asyncio.create_task(self._run(claim))

    async def _run(self, claim: Claim) -> None:
        """One run of a job, which ends it or hands it back."""
        outcome, timings = "stopped", Timings()
        try:
            outcome = await self._conclude(claim, timings)
        finally:
            if outcome in ("stopped", "postponed"):
                with suppress(Unavailable):  # then the claim lapses by itself
                    await asyncio.to_thread(self._store.release, claim)
            telemetry.jobs_ended.labels(outcome).inc()
            fields = {"job_id": claim.job_id, "owner": claim.owner, "outcome": outcome, "timing": timings.header()}
            log.info("job", extra={"fields": fields})
            del self._running[claim]
            self.wake()

    async def _conclude(self, claim: Claim, timings: Timings) -> str:
        """Fit, record the result, and name the outcome."""
        if claim.interruptions > self._settings.max_job_interruptions:
            lost = f"The job was given up: the replica running it died, {claim.interruptions} time(s) in all."
            return await self._fail(claim, Unavailable(lost))
        try:
            with Reservation(self._memory, claim.owner) as memory:
                model = await self._fit_while_held(claim, FitWork(self._settings, memory, timings))
            if model is None:
                return "stopped"
            await _persist(partial(self._store.succeed, claim, model))
        except Busy, Unavailable:
            await asyncio.sleep(_RETRY_SECONDS)
            return "postponed"
        except Exception as error:
            return await self._fail(claim, error)
        return "succeeded"

    async def _fail(self, claim: Claim, error: Exception) -> str:
        await _persist(partial(self._store.fail, claim, problem_for(error, claim.job_id)))
        return "failed"

    async def _fit_while_held(self, claim: Claim, fit: FitWork) -> NewModel | None:
        """Send heartbeats while the fit runs. None if the job is cancelled or taken over meanwhile."""
        work = asyncio.create_task(self._pool.run(partial(self._fit, claim, fit), fit))
        try:
            while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                with suppress(Unavailable):
                    if not await asyncio.to_thread(self._store.heartbeat, claim, min(fit.control.progress, 0.99)):
                        return None
            return work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            del work  # as in `FitPool`, lest a failure keep the job's data alive

    def _fit(self, claim: Claim, fit: FitWork) -> NewModel:
        fit.memory.grow_to(claim.size * READING_FACTOR)
        return fit.fit(Body(claim.content_type, self._store.input(claim)), answered=False)[0]


async def _persist(write: Callable[[], None]) -> None:
    """Write a job's result, waiting for the store if it is away."""
    while True:
        with suppress(Unavailable):
            return await asyncio.to_thread(write)
        await asyncio.sleep(_RETRY_SECONDS)
