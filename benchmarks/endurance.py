"""What the service survives, on 127.0.0.1. Either trial ends with status 1 if it finds a fault.

    python -m benchmarks.endurance kills [--kills 50]
    python -m benchmarks.endurance soak [--clients 32] [--seconds 300]

`kills` sends SIGKILL at random moments of a mixed load, and then looks for every model and job that was acknowledged.
`soak` holds the same load steady, and watches for server errors and growing memory.
"""

import argparse
import hashlib
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson
import psutil

from tests.service.harness import Server
from tests.service.samples import as_csv, regression

JSON = {"Content-Type": "application/json"}
COLUMNS = 10
SMALL = orjson.dumps(regression(400, COLUMNS))
WIDE = orjson.dumps(regression(100, 1000))
FILE = {"files": {"file": as_csv(regression(5000, COLUMNS))}, "data": {"target": "y"}}
ROWS = regression(1000, COLUMNS)["X"]
FLAT = 1.1  # the most that memory may grow from the second quarter of a soak to the last


class Load:
    """Clients that send a mix of requests, and the record of what the service acknowledged to them."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.models: dict[str, bytes] = {}  # id → digest of the document
        self.deleted: list[str] = []
        self.jobs: list[str] = []
        self.statuses: Counter[int] = Counter()
        self.broken = 0  # requests that got no answer
        self._narrow: list[str] = []  # the models that take ROWS
        self._lock = threading.Lock()
        self._stop = threading.Event()

    @contextmanager
    def running(self, clients: int) -> Iterator[None]:
        """Send requests until the `with` block ends."""
        self._fit(self.server.client)
        with ThreadPoolExecutor(clients) as pool:
            sending = [pool.submit(self._send, random.Random(seed)) for seed in range(clients)]
            try:
                yield
            finally:
                self._stop.set()
        for client in sending:
            client.result()

    def _send(self, chance: random.Random) -> None:
        mix: dict[Callable[[httpx.Client], object], int] = {
            lambda client: self._predict(client, chance.choice(self._narrow), ROWS[:1]): 55,
            lambda client: self._predict(client, chance.choice(self._narrow), ROWS): 10,
            lambda client: client.get(f"/models/{chance.choice(self._narrow)}"): 5,
            lambda client: client.get("/models"): 3,
            lambda client: client.get("/healthz"): 3,
            lambda client: client.post("/fit", content=SMALL[:-1], headers=JSON): 2,
            lambda client: self._note_model(client.post("/fit", **FILE)): 4,
            lambda client: self._note_job(client.post("/jobs", **FILE)): 2,
            lambda client: self._note_job(client.post("/jobs", content=WIDE, headers=JSON)): 1,
            self._fit: 10,
            self._fit_and_delete: 5,
        }
        with self.server.connect(self.server.key) as client:
            client.event_hooks["response"].append(self._count)
            while not self._stop.is_set():
                try:
                    chance.choices(list(mix), list(mix.values()))[0](client)
                except httpx.TransportError:
                    with self._lock:
                        self.broken += 1
                    self._stop.wait(0.2)

    def _count(self, reply: httpx.Response) -> None:
        with self._lock:
            self.statuses[reply.status_code] += 1

    def _fit(self, client: httpx.Client) -> None:
        self._note_model(client.post("/fit", content=SMALL, headers=JSON))

    def _fit_and_delete(self, client: httpx.Client) -> None:
        reply = client.post("/fit", content=SMALL, headers=JSON)
        if reply.is_success and client.delete(f"/models/{reply.json()['model_id']}").is_success:
            self.deleted.append(reply.json()["model_id"])

    def _predict(self, client: httpx.Client, model_id: str, rows: list[list[float]]) -> None:
        client.post("/predict", content=orjson.dumps({"model_id": model_id, "X": rows}), headers=JSON)

    def _note_model(self, reply: httpx.Response) -> None:
        if reply.is_success:
            model_id = orjson.loads(reply.content)["model_id"]
            self.models[model_id] = hashlib.sha256(reply.content).digest()
            self._narrow.append(model_id)

    def _note_job(self, reply: httpx.Response) -> None:
        if reply.is_success:
            self.jobs.append(reply.json()["job_id"])


def audit(load: Load) -> dict[str, int]:
    """Count each kind of fault, once the load has ended."""
    server, statuses = load.server, load.statuses
    print(f"acknowledged: {len(load.models):,} models, {len(load.jobs):,} jobs, {len(load.deleted):,} deletions")
    print("answers:", ", ".join(f"{count:,} × {status}" for status, count in sorted(statuses.items())))

    def fetch(model_id: str) -> httpx.Response:
        return server.client.get(f"/models/{model_id}")

    def has_model(job_id: str) -> bool:
        with suppress(httpx.HTTPStatusError, TimeoutError):
            job = server.finished_job(job_id)
            return job["status"] == "succeeded" and fetch(job["model_id"]).is_success
        return False

    return {
        "models lost or changed": sum(
            hashlib.sha256(fetch(model_id).content).digest() != digest for model_id, digest in load.models.items()
        ),
        "jobs lost or failed": sum(not has_model(job_id) for job_id in load.jobs),
        "deleted models back": sum(fetch(model_id).status_code != 404 for model_id in load.deleted),
        "server errors": sum(count for status, count in statuses.items() if status >= 500),
        "models not found under load": statuses[404],
    }


def kills(server: Server, arguments: argparse.Namespace) -> dict[str, int]:
    """Kill the service mostly while it works, and one time in five while it starts."""
    load, chance = Load(server), random.Random(arguments.seed)
    with load.running(arguments.clients):
        for number in range(arguments.kills):
            time.sleep(chance.uniform(0.1, 1.5))
            server.kill()
            server.start(ready=number % 5 != 3 or number == arguments.kills - 1)
    print(f"{arguments.kills} kills, {load.broken:,} requests unanswered")
    return audit(load)


def soak(server: Server, arguments: argparse.Namespace) -> dict[str, int]:
    """Hold the load, and compare the resident memory of the run's quarters. The first fills the caches."""
    load, process, quarters = Load(server), psutil.Process(server.process.pid), []
    with load.running(arguments.clients):
        for _ in range(4):
            samples = []
            for _ in range(20):
                time.sleep(arguments.seconds / 80)
                samples.append(process.memory_info().rss / 2**20)
            quarters.append(statistics.median(samples))
    print(f"{arguments.clients} clients for {arguments.seconds:g} s; median MiB by quarter:", *map(round, quarters))
    return audit(load) | {"requests unanswered": load.broken, "memory grew": int(quarters[3] > FLAT * quarters[1])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    trials = parser.add_subparsers(required=True)
    killing, soaking = trials.add_parser("kills"), trials.add_parser("soak")
    killing.add_argument("--kills", type=int, default=50)
    killing.add_argument("--seed", type=int, default=0)
    killing.set_defaults(trial=kills, clients=8)
    soaking.add_argument("--clients", type=int, default=32)
    soaking.add_argument("--seconds", type=float, default=300)
    soaking.set_defaults(trial=soak)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory), api_keys="endurance:key") as server:
        faults = arguments.trial(server, arguments)
    for fault, count in faults.items():
        print(f"{fault}: {count}")
    sys.exit(any(faults.values()))


if __name__ == "__main__":
    main()
