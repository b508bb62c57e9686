"""Everything that outlives a request."""

import asyncio
import gc
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from service.errors import Unavailable
from service.server.settings import Settings
from service.server.store import Database, JobStore, ModelStore, NameStore
from service.server.work.aliases import Aliases
from service.server.work.cache import ModelCache
from service.server.work.jobs import JobRunner
from service.server.work.memory import Memory
from service.server.work.pool import FitPool
from service.server.work.turns import Turns
from solver import warm_up
from solver.families import FAMILIES

log = logging.getLogger(__name__)

_THREADS = 128  # they mostly wait for the store; work on the cores is bounded by `fits`, `scoring` and `reports`
_PING_SECONDS = 0.8


class Runtime:
    """The store, the pools and the cache of one process."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.store_location)
        self.models = ModelStore(self.database)
        self.names = NameStore(self.database)
        self.aliases = Aliases(self.names, replicated=self.database.shared)
        self.jobs = JobStore(self.database, self.models)
        self.memory = Memory(settings.memory_bytes, settings.memory_share)
        self.fits = FitPool(settings)
        self.scoring = Turns(settings.cores)  # large predictions do not queue behind fits
        self.reports = Turns(1)  # drawing holds the interpreter's lock, so more at once would only slow the rest
        self.cache = ModelCache(self.models, settings.memory_bytes, self.scoring, replicated=self.database.shared)
        self.compiled = threading.Event()  # the kernels of every family
        self.runner = JobRunner(settings, self.jobs, self.fits, self.memory)

    def start(self) -> None:
        """Begin compiling kernels and taking jobs, in the background."""
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, "service"))
        self._warming = asyncio.create_task(self._warm_up())

    async def check_ready(self) -> None:
        """Raise `Unavailable` unless a fit could run and be stored now."""
        if not self.fits.open.is_set():
            raise Unavailable("The solver's kernels are being compiled.")
        try:
            await asyncio.wait_for(asyncio.to_thread(self.database.ping), _PING_SECONDS)
        except TimeoutError:
            raise Unavailable("The store does not answer.") from None

    async def drain(self) -> None:
        """Take no more jobs, and give those that run their time to end."""
        self._warming.cancel()
        await self.runner.drain()

    async def _warm_up(self) -> None:
        log.info("Loading the solver's kernels. The first start compiles them, which takes a while.")
        started = time.perf_counter()
        try:
            await asyncio.to_thread(warm_up, ["gaussian"])
        except Exception:
            log.exception("The solver's kernels cannot be loaded")
            raise SystemExit(1) from None
        gc.freeze()  # the libraries' objects live for good, so collections need not visit them
        gc.enable()
        self.fits.open.set()
        self.runner.start()
        log.info("Ready after %.1f s", time.perf_counter() - started)
        # The other families do not hold up readiness. A fit that needs their kernels meanwhile waits for them.
        threading.Thread(target=self._warm_up_families, name="kernels", daemon=True).start()

    def _warm_up_families(self) -> None:
        try:
            warm_up(FAMILIES)
        except Exception:
            log.exception("The kernels of the other families cannot be loaded")
        self.compiled.set()
