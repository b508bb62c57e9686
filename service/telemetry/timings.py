"""The time each phase of a request took."""

from time import perf_counter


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
