"""The command, its settings, and starting in awkward places."""

import os
import subprocess
import sys

import pytest

from service import kernel_cache
from service.server.settings import Settings, available_cores, available_memory


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"LASSO_MAX_ROWS": "many"}, "LASSO_MAX_ROWS"),
        ({"LASSO_API_KEYS": "hunter2"}, "name:key"),
        ({"LASSO_API_KEYS": "a:hunter2,b:hunter2"}, "twice"),
        ({"LASSO_API_KEYS": "a:hunter2", "LASSO_AUTH": "off"}, "LASSO_AUTH=off"),
        ({"LASSO_DATABASE_URL": "mysql://a:hunter2@127.0.0.1/b"}, "LASSO_DATABASE_URL"),
        ({"LASSO_DATABASE_URL": "postgresql://a:hunter2@127.0.0.1:port/b"}, "LASSO_DATABASE_URL"),
        ({"LASSO_DATABASE_URL": "postgresql://a:hunter2%@127.0.0.1,127.0.0.1/b"}, "LASSO_DATABASE_URL"),
        ({"LASSO_DATA_DIR": os.devnull}, os.devnull),
    ],
)
def test_a_bad_setting_stops_the_start_with_one_line(settings, words):
    command = [sys.executable, "-m", "service", "serve", "--port", "0"]
    ended = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert [words in line for line in ended.stderr.splitlines()] == [True]
    assert "hunter2" not in ended.stderr


def test_limits_shrink_to_what_the_memory_can_read():
    settings = Settings(memory_bytes="400MB")
    assert (settings.max_body_bytes, settings.max_cells) == (100_000_000, 12_500_000)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/app",
            {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000", "pod/app/memory.max": "12345"},
        ),
        (
            "2:cpu,cpuacct:/docker/abc\n1:memory:/docker/abc",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "12345",
            },
        ),
    ],
)
def test_a_containers_quota_is_read(tmp_path, membership, files):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert available_cores(tmp_path, tmp_path / "membership") == 1
    assert available_memory(tmp_path, tmp_path / "membership") == 12345


def test_an_unwritable_install_keeps_its_kernels_elsewhere(tmp_path, monkeypatch):
    unwritable = tmp_path / "a file"
    unwritable.touch()
    monkeypatch.setattr(kernel_cache, "_SOLVER", unwritable)
    monkeypatch.setattr(os, "environ", {})
    kernel_cache.choose_kernel_cache(tmp_path)
    assert os.environ.pop("NUMBA_CACHE_DIR") == str(tmp_path / "kernels")
    kernel_cache.choose_kernel_cache(unwritable)
    assert os.path.isdir(os.environ["NUMBA_CACHE_DIR"])
