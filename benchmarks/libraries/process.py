"""Our end of a worker process: giving it commands, and watching its memory from outside. Needs Linux."""

import os
import re
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.libraries import ROOT, Library


class Worker:
    """A library with the problem in `directory` loaded. Leaving the context ends it and all that it started."""

    def __init__(self, library: Library, directory: Path) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        environment["PYTHONWARNINGS"] = "ignore"
        environment["JOBLIB_TEMP_FOLDER"] = str(directory)  # so that a worker that is cut off leaves no files
        self._name = library.name
        self._process = subprocess.Popen(
            [*library.command, directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=environment,
            process_group=0,
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *exception) -> None:
        with self._process, suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)

    def do(self, command: str) -> float:
        """The seconds that a command took. `worker.py` lists the commands."""
        print(command, file=self._process.stdin, flush=True)
        return self._answer()

    def watch(self, command: str, limit: float) -> tuple[float, int] | None:
        """The seconds and the peak added bytes of a command, or None if it is still running after `limit` seconds.

        The peak is exact for the worker itself. Its children's private memory is sampled.
        """
        Path(f"/proc/{self._process.pid}/clear_refs").write_text("5")  # resets VmHWM, the peak resident size
        idle_children = self._children_bytes()
        peak = idle = self._status("VmRSS")
        print(command, file=self._process.stdin, flush=True)
        deadline, pause = time.monotonic() + limit, 0.05
        while not select.select([self._process.stdout], [], [], min(pause, max(deadline - time.monotonic(), 0)))[0]:
            if (start := time.monotonic()) > deadline:
                return None
            peak = max(peak, self._status("VmRSS") + self._children_bytes() - idle_children)
            pause = max(0.05, 50 * (time.monotonic() - start))  # sampling takes at most 2% of a core
        return self._answer(), max(peak, self._status("VmHWM")) - idle

    def _answer(self) -> float:
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._name} failed; its own message is above")
        return float(line)

    def _status(self, field: str) -> int:
        match = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{self._process.pid}/status").read_text())
        return int(match[1]) * 1024 if match else 0  # absent once the process has died

    def _children_bytes(self) -> int:
        total = 0
        for child in psutil.Process(self._process.pid).children():
            with suppress(psutil.NoSuchProcess):
                total += child.memory_full_info().uss
        return total
