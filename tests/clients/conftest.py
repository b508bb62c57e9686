"""What generated clients talk to."""

import pytest

from tests.service.harness import Server


@pytest.fixture(scope="package")
def keyed(tmp_path_factory):
    """A service that asks for a key, and gives up early on the long fits that generated options can ask for."""
    with Server(tmp_path_factory.mktemp("keyed"), api_keys="ann:k1", max_fit_seconds=5) as server:
        yield server
