"""The oldest versions that pyproject.toml allows work, and the pinned ones install on the newest Python."""

import re
import sys
import tomllib

import pytest

from tests.clients.programs import run
from tests.service.harness import ROOT

pytestmark = pytest.mark.external  # they download the dependencies

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = [*PROJECT["dependencies"], *(PROJECT["optional-dependencies"][extra][0] for extra in ("postgres", "dask"))]
TIED = {"distributed", "llvmlite", "polars-runtime-32", "psycopg-binary", "pydantic-core"}  # each to one of those


def name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_oldest_allowed_versions_pass_the_tests(tmp_path):
    assert all(">=" in requirement for requirement in NEEDED)
    bounded = TIED | set(map(name, NEEDED))
    others = [pin for pin in (ROOT / "constraints.txt").read_text().split() if name(pin) not in bounded]
    (tmp_path / "constraints.txt").write_text("\n".join(others))
    oldest = [requirement.replace(">=", "==") for requirement in NEEDED]
    tools = ["httpx", "hypothesis", "pandas", "playwright", "pytest", "scikit-learn", "xlsxwriter"]
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python = tmp_path / "venv" / "bin" / "python"
    run(
        python,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-compile",
        "-c",
        "constraints.txt",
        *oldest,
        *tools,
        ROOT,
        cwd=tmp_path,
    )
    chosen = "not external or (postgres and not largest)"
    isolated = ["env", f"NUMBA_CACHE_DIR={tmp_path / 'kernels'}", python, "-m", "pytest", "-p", "no:cacheprovider"]
    run(*isolated, "-q", "--tb=short", "-m", "", "-k", chosen, "tests/solver", "tests/service", cwd=ROOT)


def test_the_pinned_versions_have_wheels_for_python_3_14(tmp_path):
    wheels_only = ["--python-version", "3.14", "--only-binary", ":all:", "--target", tmp_path]
    output = run("pip", "install", "--dry-run", *wheels_only, "-c", ROOT / "constraints.txt", *NEEDED, cwd=tmp_path)
    assert "pysimdjson" in output.splitlines()[-1]
