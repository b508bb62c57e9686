"""The Python in the docs runs, and prints what they say."""

import doctest
import re

import pytest

from tests.service.harness import ROOT


@pytest.fixture(autouse=True)
def in_the_projects_folder(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_the_tutorial_shows_what_happens():
    outcome = doctest.testfile("docs/tutorial.md", module_relative=False, encoding="utf-8")
    assert (outcome.failed, outcome.attempted > 10) == (0, True)


def test_the_librarys_examples_agree(server, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    tables, frames, estimators, matrices = {}, {}, {}, {}
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    for example, names in zip(examples, (tables, frames, estimators, matrices), strict=True):
        exec(example.replace("http://localhost:8000", server.url), names)
    assert tables["predictions"] == pytest.approx(matrices["predictions"])
    assert frames["here"].coefficients == pytest.approx(frames["there"]["coefficients"])
    assert estimators["pipeline"].score(estimators["X"], estimators["y"]) > 0.4
