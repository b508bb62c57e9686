"""A real Dask scheduler and its worker processes, on 127.0.0.1 and without dashboards."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from distributed import Client

from tests.service.harness import ROOT, wait_for

_LOCAL = ("--host", "127.0.0.1", "--protocol", "tcp", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    """Each worker has one thread, and nothing restarts it."""

    def __init__(self, directory: Path, workers: int = 2, env: Mapping[str, str] | None = None) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._size = directory, workers
        self._env = os.environ | {"POLARS_MAX_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(directory), **(env or {})}
        self._processes: list[subprocess.Popen[bytes]] = []
        self.workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        try:
            announced = self._directory / "scheduler.json"
            self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(announced))
            wait_for(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
            self.address = json.loads(announced.read_text())["address"]
            self.add_workers(self._size)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def add_workers(self, count: int) -> None:
        """Start more workers, and wait until they have joined."""
        self.workers += [self._start("worker", self.address, "--nthreads", "1", "--no-nanny") for _ in range(count)]
        with self.client() as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers), timeout=120)

    def client(self) -> Client:
        return Client(self.address, set_as_default=False)

    def _start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self._directory / "dask.log").open("ab") as log:
            command = [sys.executable, "-m", "dask", *arguments, *_LOCAL]
            self._processes.append(subprocess.Popen(command, env=self._env, cwd=ROOT, stdout=log, stderr=log))
        return self._processes[-1]
