"""The life of the process: listen, warm up, serve, drain."""

import asyncio
import logging
import os
import signal
import socket
import sys
from ipaddress import ip_address

import uvicorn

from service.server import telemetry
from service.server.api.access import Access
from service.server.api.app import SHORTCUTS, create_app
from service.server.api.gateway import Gateway
from service.server.api.protocol import HttpProtocol
from service.server.runtime import Runtime
from service.server.settings import Settings

log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT."""
    telemetry.configure_logging()
    sys.setswitchinterval(0.001)  # the event loop gets its turn sooner while a fit runs Python code
    runtime = Runtime(settings)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    address, port = listener.getsockname()[:2]
    access = Access(settings, runtime.database, loopback=ip_address(address).is_loopback, host=host)
    config = uvicorn.Config(
        Gateway(create_app(), SHORTCUTS, runtime, access),
        http=HttpProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_graceful_shutdown=round(settings.drain_seconds),
    )
    url = f"http://[{address}]:{port}" if family == socket.AF_INET6 else f"http://{address}:{port}"
    log.info("Listening on %s", url, extra={"fields": {"url": url}})
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: _after_draining(runtime))
    _Server(config, runtime).run([listener])


def _after_draining(runtime: Runtime) -> None:
    """Uvicorn raises its signal again once it has drained. A compilation cannot be stopped, and is not waited for."""
    if not runtime.compiled.is_set():
        os._exit(0)


class _Server(uvicorn.Server):
    """Starts the runtime with the server, and drains jobs while requests drain."""

    def __init__(self, config: uvicorn.Config, runtime: Runtime) -> None:
        super().__init__(config)
        self._runtime = runtime

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.start()
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(super().shutdown(sockets), self._runtime.drain())
        if cancelled := set(self.server_state.tasks):  # they have yet to stop their fits and answer
            await asyncio.wait(cancelled, timeout=3)
        self._runtime.database.close()
