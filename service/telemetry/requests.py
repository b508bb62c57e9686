"""Counting and logging answered requests. It is done in batches, which costs far less than one by one."""

import asyncio
import time
from typing import NamedTuple

from service.telemetry import logs, metrics

_BATCH_SECONDS = 0.02


class Answered(NamedTuple):
    """What is recorded of a request."""

    request_id: str
    owner: str
    method: str
    route: str
    status: int
    ms: float
    reserved_bytes: int


_waiting: list[tuple[float, Answered]] = []


def record(request: Answered) -> None:
    """Note a request, from the event loop."""
    if not _waiting:
        asyncio.get_running_loop().call_later(_BATCH_SECONDS, flush)
    _waiting.append((time.time(), request))


def flush() -> None:
    """Bring the metrics and the log up to date."""
    for _, request in _waiting:
        metrics.request_seconds(request.method, request.route, request.status).observe(request.ms / 1000)
    logs.write(b"".join(logs.line(when, "info", "request", request._asdict()) for when, request in _waiting))
    _waiting.clear()
