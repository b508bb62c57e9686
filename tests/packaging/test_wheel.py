"""The wheel, with only the dependencies that it declares, is the whole service."""

import re
import sys

import pytest

from tests.clients.programs import run
from tests.service.harness import ROOT, Server
from tests.service.samples import answer, as_csv, fit, regression

pytestmark = pytest.mark.external  # it downloads the dependencies and compiles the kernels


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("wheel")


@pytest.fixture(scope="module")
def installed(directory):
    run(sys.executable, "-m", "venv", "venv", cwd=directory)
    programs = directory / "venv" / "bin"
    run(programs / "pip", "wheel", "--no-deps", ROOT, cwd=directory)
    (wheel,) = directory.glob("*.whl")
    run(programs / "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", wheel, cwd=directory)
    # A script imports nothing from the working directory, so with no PYTHONPATH the checkout is out of its reach.
    command = [str(programs / "lasso-service")]
    with Server(directory, command=command, env={"PYTHONPATH": ""}, source_roots=directory) as server:
        yield server.client


def test_it_fits_and_predicts(installed):
    model = answer(installed.post("/fit", data={"target": "y"}, files={"file": as_csv(regression())}))
    reply = answer(installed.post("/predict", json={"model_id": model["model_id"], "X": [[1, 0, 0, 0, 0]]}))
    assert reply["predictions"] == pytest.approx([4], abs=0.5)


def test_it_streams_a_source(installed, directory):
    (file := directory / "rows.csv").write_bytes(as_csv(regression()))
    streamed = answer(installed.post("/fit", json={"source": str(file), "target": "y"}))
    uploaded = answer(installed.post("/fit", data={"target": "y"}, files={"file": file.read_bytes()}))
    assert streamed["coefficients"] == pytest.approx(uploaded["coefficients"])


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_its_pages_have_their_assets(installed, page):
    assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', installed.get(page).raise_for_status().text)
    assert assets
    for asset in assets:
        installed.get(asset).raise_for_status()


def test_it_has_the_examples(installed):
    for example in (ROOT / "examples").glob("*.csv"):
        assert installed.get(f"/static/pages/{example.name}").content == example.read_bytes()


def test_it_draws_a_report(installed):
    assert "<svg" in installed.get(f"/models/{fit(installed)['model_id']}/report").raise_for_status().text
