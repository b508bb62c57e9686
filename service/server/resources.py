"""The cores and memory that this process may really use, a container's quota included."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil  # type: ignore[import-untyped, unused-ignore]

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def available_cores(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """The cores this process may run on, or its CPU quota rounded up if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _groups(cgroups, membership, "cpu"):
        quota = _numbers(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2:  # an unlimited quota is spelled "max" or -1, which leaves only the period
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def available_memory(cgroups: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """The machine's memory in bytes, or this process's memory limit if that is less."""
    limits = [int(psutil.virtual_memory().total)]
    for group in _groups(cgroups, membership, "memory"):
        limits += _numbers(group / "memory.max", group / "memory.limit_in_bytes")
    return min(limits)


def _groups(cgroups: Path, membership: Path, controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, in both versions of the hierarchy."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (cgroups / controllers / group for group in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    return [int(word) for file in files if file.exists() for word in file.read_text().split() if word.isdigit()]
