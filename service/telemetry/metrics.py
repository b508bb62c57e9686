"""The Prometheus metrics of this process."""

from functools import cache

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
