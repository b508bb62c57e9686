"""A service that may read the tests' temporary directories."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import httpx
import pytest

from tests.service.harness import Server


@pytest.fixture(scope="session")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("root")


@pytest.fixture
def directory(root: Path) -> Path:
    """An empty directory under the root."""
    return Path(tempfile.mkdtemp(prefix="files", dir=root))


@pytest.fixture(scope="session")
def streaming(root: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(tmp_path_factory.mktemp("streaming"), source_roots=root) as running:
        yield running


@pytest.fixture(scope="session")
def local(streaming: Server) -> httpx.Client:
    """A client of the service that streams on its own machine."""
    return streaming.client
