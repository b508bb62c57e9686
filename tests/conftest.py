"""Fixtures that start the real service."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import pytest

from tests.service.harness import Server
from tests.service.postgres import Postgres


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One service with default settings, shared by every test that leaves it running."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def client(server: Server) -> httpx.Client:
    """A client of the shared service."""
    return server.client


@pytest.fixture
def start_server(tmp_path: Path) -> Iterator[Callable[..., Server]]:
    """Starts a service of the test's own, as in `start_server(api_keys="ann:k1")`, and kills it afterwards."""
    numbers = count()
    with ExitStack() as running:

        def start(**settings: Any) -> Server:
            return running.enter_context(Server(tmp_path / f"server{next(numbers)}", **settings))

        yield start


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """A PostgreSQL server, for tests marked `external`."""
    with Postgres() as running:
        yield running
