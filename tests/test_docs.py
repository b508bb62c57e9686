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


def test_the_two_libraries_examples_predict_alike():
    tables, matrices = {}, {}
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    for example, names in zip(examples, (tables, matrices), strict=True):
        exec(example, names)
    assert tables["predictions"] == pytest.approx(matrices["predictions"])
