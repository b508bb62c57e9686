"""What git makes of the files."""

import pytest

from tests.clients.programs import run
from tests.service.harness import ROOT

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a checkout")


def test_no_tracked_file_is_ignored():
    """The wheel would leave such a file out, and ruff would pass over it."""
    assert run("git", "ls-files", "--cached", "--ignored", "--exclude-from=.gitignore", cwd=ROOT) == ""


def test_a_windows_checkout_has_no_carriage_returns(tmp_path):
    files = ["docker-entrypoint.sh", "Dockerfile", "Makefile", ".ci/run"]
    run("git", "-c", "core.autocrlf=true", "checkout-index", f"--prefix={tmp_path}/", *files, cwd=ROOT)
    assert [name for name in files if b"\r" in (tmp_path / name).read_bytes()] == []
