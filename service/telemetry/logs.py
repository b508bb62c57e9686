"""One JSON object per line on standard error. No line holds a caller's data or key."""

import asyncio
import logging
import sys
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

import orjson

_FLUSH_SECONDS = 0.02
_pending: deque[bytes] = deque()


def configure() -> None:
    """Send every library's records, and Python's warnings, through the JSON handler."""
    logging.basicConfig(handlers=[_JsonHandler()], level=logging.WARNING, force=True)
    logging.getLogger("service").setLevel(logging.INFO)
    logging.captureWarnings(True)


def log_request(fields: dict[str, object]) -> None:
    """Log an answered request, from the event loop. Lines are written in batches: a write each would show."""
    if not _pending:
        asyncio.get_running_loop().call_later(_FLUSH_SECONDS, flush)
    _append("info", "request", fields)


def flush() -> None:
    """Write the waiting lines. A log that cannot be written does not stop the service."""
    lines = []
    with suppress(IndexError):
        while True:
            lines.append(_pending.popleft())
    with suppress(OSError):
        sys.stderr.buffer.write(b"".join(lines))
        sys.stderr.buffer.flush()


def _append(level: str, message: str, fields: dict[str, object]) -> None:
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    _pending.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote the caller's data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        _append(record.levelname.lower(), record.getMessage(), fields)
        flush()
