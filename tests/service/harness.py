"""Real service processes for tests and benchmarks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import httpx

ROOT = Path(__file__).resolve().parents[2]
COMPILE_SECONDS = 600  # the very first start compiles the kernels


def wait_for[Value](condition: Callable[[], Value], seconds: float = 60, pause: float = 0.02) -> Value:
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        time.sleep(pause)
    return value


def free_port() -> int:
    """A port on 127.0.0.1 for a program that cannot choose its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    """`lasso-service serve` on a free port, with its store and log under `directory`.

    Settings are named without their prefix: `Server(path, api_keys="ann:k1", max_rows=10)`. `client` reaches it through
    127.0.0.1, and sends the first of `api_keys`.
    """

    def __init__(
        self,
        directory: Path,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        env: Mapping[str, str] | None = None,
        command: Sequence[str] = (sys.executable, "-m", "service"),
        **settings: object,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.data_dir = Path(str(settings.setdefault("data_dir", directory / "data")))
        self.log_file = directory / "server.log"
        self.command = list(command)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("LASSO_")}
        self.env = (
            inherited | {f"LASSO_{name.upper()}": str(value) for name, value in settings.items()} | dict(env or {})
        )
        self.key = str(settings.get("api_keys", "")).split(",")[0].partition(":")[2] or None
        self.host, self.port = host, port

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, *, ready: bool = True) -> Self:
        """Start, or start again on the same port and store. Returns once it is ready, or else once it listens."""
        seen = len(self.logs())
        with self.log_file.open("ab") as log:
            arguments = [*self.command, "serve", "--host", self.host, "--port", str(self.port)]
            self.process = subprocess.Popen(arguments, env=self.env, cwd=ROOT, stdout=log, stderr=log)
        try:
            url = wait_for(
                lambda: self._alive() and next((line["url"] for line in self.logs()[seen:] if "url" in line), 0)
            )
            self.port = int(url.rpartition(":")[2])
            self.url = f"http://127.0.0.1:{self.port}"
            self.client = self.connect(self.key)
            if ready:
                wait_for(lambda: self._alive() and self.client.get("/readyz").is_success, COMPILE_SECONDS, 0.05)
        except BaseException:
            self.kill()
            raise
        return self

    def connect(self, key: str | None = None) -> httpx.Client:
        """A new client, which sends `key` if there is one."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def send(self, line: str, body: bytes = b"", key: str | None = None, **headers: object) -> socket.socket:
        """A connection on which a request has begun, as in `send("POST /fit", b"{", Content_Length=100)`."""
        fields = {"Host": "localhost", "Content_Type": "application/json", "Content_Length": len(body), **headers}
        fields |= {"Authorization": f"Bearer {key or self.key}"}
        head = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(f"{line} HTTP/1.1\r\n{head}\r\n".encode() + body)
        return connection

    def stop(self) -> int:
        """Send SIGTERM, wait for the end, and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(120)

    def kill(self) -> None:
        """Send SIGKILL, unless the process has ended."""
        self.process.kill()
        self.process.wait()

    def logs(self) -> list[dict[str, Any]]:
        """The complete JSON lines logged so far."""
        lines = self.log_file.read_text().split("\n")[:-1] if self.log_file.exists() else []
        return [json.loads(line) for line in lines if line.startswith("{")]

    def metric(self, name: str) -> float:
        """One sample of `/metrics`, named with its labels as they are printed; 0 if it is absent."""
        samples = (line.rpartition(" ") for line in self.client.get("/metrics").text.splitlines())
        return next((float(value) for sample, _, value in samples if sample == name), 0.0)

    def reserved(self, reply: httpx.Response) -> int:
        """The most bytes that a successful request had reserved."""
        assert reply.is_success, reply.text[:500]
        request_id = reply.headers["x-request-id"]
        [line] = wait_for(lambda: [line for line in self.logs() if line.get("request_id") == request_id])
        return line["reserved_bytes"]

    def finished_job(self, job_id: str, seconds: float = 120, pause: float = 0.02) -> dict[str, Any]:
        """Poll a job until it has ended."""

        def ended() -> dict[str, Any]:
            job: dict[str, Any] = self.client.get(f"/jobs/{job_id}").raise_for_status().json()
            return {} if job["status"] in ("queued", "running") else job

        return wait_for(ended, seconds, pause)

    def _alive(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the service ended with status {self.process.returncode}:\n{self.log_file.read_text()}")
        return True
