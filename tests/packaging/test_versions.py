"""The versions that the project asks for are the ones that it is tested with."""

import sys
import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.service.harness import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_each_lower_bound_is_the_pinned_version():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    pins = {canonicalize_name(name): version for name, version in pins.items()}
    extras = PROJECT["optional-dependencies"]
    for needed in map(Requirement, [*PROJECT["dependencies"], *extras["postgres"], *extras["dask"]]):
        assert str(needed.specifier) == f">={pins[needed.name]}", needed.name


def test_the_package_the_image_and_the_tests_use_one_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert f"python:{version}-slim" in (ROOT / "Dockerfile").read_text()
    assert sys.version_info >= tuple(map(int, version.split(".")))
