"""A real PostgreSQL server on 127.0.0.1, for tests marked `external`."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

import psycopg

from tests.service.harness import free_port


class Postgres:
    """A new cluster in a temporary directory, removed when the `with` block ends."""

    def __enter__(self) -> Self:
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
        if not any(found):
            raise RuntimeError("PostgreSQL is not installed")
        self._bin = Path(next(filter(None, found))).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._directory = Path(tempfile.mkdtemp(prefix="lasso-postgres-"))
        if self._user:
            shutil.chown(self._directory, self._user)
        self.port = free_port()
        self._run("initdb", "--username=lasso", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._directory)

    def start(self) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", str(self._directory / "log"))

    def crash(self) -> None:
        """Stop without a checkpoint, as a power cut would."""
        if (self._directory / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self) -> str:
        """The URL of a new, empty database."""
        name, server = f"test_{uuid.uuid4().hex}", f"postgresql://lasso@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program: str, *arguments: str) -> None:
        command = [self._bin / program, "-D", self._directory / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._directory, check=True, capture_output=True)
