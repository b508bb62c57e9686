"""The ways a request can be refused. `service.problems` gives each its HTTP status."""


class Refusal(Exception):
    """A request that cannot be served; the message names the cause and is shown to the caller."""


class Malformed(Refusal):
    """The body is not the JSON or the form that it claims to be."""


class Unauthenticated(Refusal):
    """The key is missing or unknown."""


class Forbidden(Refusal):
    """The request comes from, or reaches for, a place that the service does not trust."""


class NotFound(Refusal):
    """The caller has no such model or job."""


class Stalled(Refusal):
    """The caller stopped sending its request."""


class Oversized(Refusal):
    """The request is past a stated limit on size."""


class UnsupportedType(Refusal):
    """The body is neither JSON nor a multipart form."""


class Invalid(Refusal):
    """The request is well formed, but cannot be answered as asked."""


class Busy(Refusal):
    """There is no room now; the same request may succeed later."""


class Unreachable(Refusal):
    """The cluster or the storage of a `source` failed. A job fails with it, where `Unavailable` makes it wait."""


class Unavailable(Refusal):
    """The store cannot be used, or the service is starting or stopping."""
