"""The operator's settings, read from `LASSO_*` environment variables and described in docs/operations.md.

Their defaults follow the cores and memory that this process may really use, a container's quota included.
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
import psutil  # type: ignore[import-untyped, unused-ignore]
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from service.limits import READING_FACTOR, Bytes, Limits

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


def _split(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _spare_memory() -> ByteSize:
    """What is left for requests beside the interpreter, the kernels and a margin for wrong estimates."""
    return ByteSize(max(64 << 20, (available_memory() - (400 << 20)) * 3 // 4))


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, Limits):
    """Every setting and its default, beside the limits that the library has too."""

    model_config = SettingsConfigDict(env_prefix="LASSO_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("lasso-service"))
    database_url: str | None = Field(None, repr=False, pattern=r"^postgres(ql)?(\+psycopg)?://")

    api_keys: CommaSeparated = Field([], repr=False)
    auth: Literal["on", "off"] | None = None
    allowed_hosts: CommaSeparated = []

    source_roots: CommaSeparated = []
    dask_scheduler: str | None = None

    cores: PositiveInt = Field(default_factory=available_cores)
    memory_bytes: Bytes = Field(default_factory=_spare_memory)
    max_queued_fits: NonNegativeInt = 64
    max_queued_jobs: PositiveInt = 1000
    max_job_interruptions: NonNegativeInt = 4
    drain_seconds: NonNegativeFloat = 25
    keep_alive_seconds: PositiveInt = 75  # longer than most load balancers keep an idle connection, so they close first
    stall_seconds: PositiveFloat = 60

    max_body_bytes: Bytes = ByteSize(1 << 30)
    max_nesting: int = Field(32, ge=8, le=512)
    max_fit_seconds: PositiveFloat = 3600

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, entries: list[str]) -> list[str]:
        if not all(re.fullmatch(r"[\w.@-]+:[!-~]+", entry) for entry in entries):
            raise ValueError("expected name:key,name:key,… with keys of printable ASCII and no spaces")
        if len({entry.partition(":")[2] for entry in entries}) < len(entries):
            raise ValueError("the same key appears twice")
        return entries

    @model_validator(mode="after")
    def _reconcile(self) -> Self:
        if self.auth == "off" and self.api_keys:
            raise ValueError("LASSO_AUTH=off cannot be combined with LASSO_API_KEYS")
        readable = int(self.memory_bytes * self.memory_share) // READING_FACTOR
        self.max_body_bytes = ByteSize(min(self.max_body_bytes, readable))
        self.max_decompressed_bytes = ByteSize(min(self.max_decompressed_bytes, readable))
        self.max_cells = min(self.max_cells, readable // 8)
        return self

    @property
    def memory_share(self) -> float:
        """How much one key's name may hold of the memory that the others leave."""
        return 0.75 if len({entry.partition(":")[0] for entry in self.api_keys}) > 1 else 1.0

    @property
    def store_location(self) -> Path | str:
        """PostgreSQL's URL, or the SQLite file."""
        return self.database_url or self.data_dir / "store.sqlite3"
