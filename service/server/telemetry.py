"""What an operator sees: metrics, a log of one JSON object per line, and the time that each phase of a request took.

No line of the log holds a caller's data or key.
"""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from time import perf_counter

import orjson
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300, 1800)

_requests = Histogram(
    "lasso_request_seconds", "Time to answer a request.", ("method", "route", "status"), buckets=_SECONDS
)
fit_seconds = Histogram("lasso_fit_seconds", "Time a fit held a place in the pool.", buckets=_SECONDS)
fits_running = Gauge("lasso_fits_running", "Fits on the cores now.")
fits_waiting = Gauge("lasso_fits_waiting", "Fits waiting for a place in the pool.")
fits_unconverged = Counter("lasso_fits_unconverged", "Fits that missed their tolerance.")
memory_reserved = Gauge("lasso_memory_reserved_bytes", "Memory set aside for requests and jobs in progress.")
jobs_ended = Counter("lasso_jobs_ended", "Runs of jobs on this replica, by how they ended.", ("outcome",))


@cache
def request_seconds(method: str, route: str, status: int) -> Histogram:
    """The histogram of one kind of request."""
    return _requests.labels(method, route, status)


class Timings:
    """A stopwatch with named laps, for the `Server-Timing` header."""

    def __init__(self) -> None:
        self._start = self._last = perf_counter()
        self._laps = ""

    def lap(self, phase: str) -> None:
        """Note that `phase` has just ended; it began when the one before it ended."""
        now = perf_counter()
        self._laps += f"{phase};dur={(now - self._last) * 1000:.2f}, "
        self._last = now

    @property
    def total_ms(self) -> float:
        """The time since the start, to the microsecond."""
        return int((perf_counter() - self._start) * 1e6) / 1000

    def header(self) -> str:
        """The laps and the total, in milliseconds."""
        return f"{self._laps}total;dur={self.total_ms:.2f}"


def configure_logging() -> None:
    """Send every library's records, and Python's warnings, to the log."""
    logging.basicConfig(handlers=[_JsonHandler()], level=logging.WARNING, force=True)
    logging.getLogger("service").setLevel(logging.INFO)
    logging.captureWarnings(True)


def write_log(level: str, message: str, fields: dict[str, object]) -> None:
    """Write one line to standard error. A log that cannot be written does not stop the service."""
    entry = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    with suppress(OSError):
        sys.stderr.buffer.write(orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z))
        sys.stderr.buffer.flush()


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote the caller's data, so only its type and place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        write_log(record.levelname.lower(), record.getMessage(), fields)
