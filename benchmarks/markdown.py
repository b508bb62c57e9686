"""Results as Markdown tables, printed a row at a time."""

from math import inf

from benchmarks.measure import Measurement


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def time_taken(measurement: Measurement) -> str:
    if measurement.seconds == inf:
        return "failed"
    return ("" if measurement.finished else "> ") + duration(measurement.seconds)


def multiple(ours: Measurement, peer: Measurement) -> str:
    """How many times as fast as the peer we are."""
    if peer.seconds == inf:
        return "–"
    ratio = peer.seconds / ours.seconds
    return ("" if peer.finished else "> ") + f"{ratio:.{1 + (ratio < 1)}f}x"
