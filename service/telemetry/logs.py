"""One JSON object per line on standard error. No line holds a caller's data or key."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson


def configure() -> None:
    """Send every library's records, and Python's warnings, through the JSON handler."""
    logging.basicConfig(handlers=[_JsonHandler()], level=logging.WARNING, force=True)
    logging.getLogger("service").setLevel(logging.INFO)
    logging.captureWarnings(True)


def line(when: float, level: str, message: str, fields: dict[str, object]) -> bytes:
    """One line of the log."""
    entry = {"time": datetime.fromtimestamp(when, UTC), "level": level, "message": message, **fields}
    return orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)


def write(lines: bytes) -> None:
    """Write whole lines. A log that cannot be written does not stop the service."""
    with suppress(OSError):
        sys.stderr.buffer.write(lines)
        sys.stderr.buffer.flush()


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote the caller's data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        write(line(record.created, record.levelname.lower(), record.getMessage(), fields))
