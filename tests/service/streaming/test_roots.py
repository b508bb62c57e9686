"""Only what lies under the roots is read, listed or named."""

import os

import pytest

from service.data.sources.roots import find_files
from service.errors import Forbidden, Invalid
from tests.service.samples import refusal
from tests.service.streaming.data import stream


@pytest.fixture
def tree(tmp_path):
    for name in ("data/a.csv", "data/_SUCCESS", "data/.a.crc", "data/b/c/d.csv", "data/e[1].csv", "data2/secret.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x,y\n1,2\n")
    return tmp_path


def found(tree, pattern):
    return [file.name.removeprefix(f"{tree}/data/") for file in find_files(f"{tree}/{pattern}", [f"{tree}/data/"])]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("data/a.csv", ["a.csv"]),
        ("data/b/../a.csv", ["a.csv"]),
        ("data/*", ["a.csv", "e[1].csv"]),
        ("data/e[1].csv", ["e[1].csv"]),
        ("data/*/*/?.csv", ["b/c/d.csv"]),
        ("data/**/*.csv", ["a.csv", "b/c/d.csv", "e[1].csv"]),
        ("data/b/**", ["b/c/d.csv"]),
    ],
)
def test_globs(tree, pattern, names):
    assert found(tree, pattern) == names


@pytest.mark.parametrize(
    "pattern",
    [
        "data2/secret.csv",
        "data2/absent.csv",
        "data*/secret.csv",
        "data/../data2/*",
        "data/*/../../data2/*",
        "data/out/*",
        "data/out/absent.csv",
        "data/out/../data2/*",
        "data/o*/*",
        "data/**/*.csv",
        "data/link.csv",
        "data/l*.csv",
    ],
)
def test_leaving_the_roots(tree, pattern):
    (tree / "data/out").symlink_to(tree / "data2")
    (tree / "data/link.csv").symlink_to(tree / "data2/secret.csv")
    with pytest.raises(Forbidden) as refused:
        found(tree, pattern)
    assert all(word in pattern or word not in str(refused.value) for word in ("secret", "data2"))


def test_links_within_the_roots_are_followed_once(tree):
    (tree / "data/b/loop").symlink_to(tree / "data")
    (tree / "data/z.csv").symlink_to(tree / "data/a.csv")
    assert found(tree, "data/z.csv") == ["z.csv"]
    assert found(tree, "data/**/*.csv") == ["a.csv", "b/c/d.csv", "e[1].csv"]


@pytest.mark.parametrize("pattern", ["data/absent.csv", "data/b", "data/pipe", "data/a.csv/*", "data/a\0"])
def test_what_is_no_file(tree, pattern):
    os.mkfifo(tree / "data/pipe")
    with pytest.raises(Invalid):
        found(tree, pattern)


def test_a_file_that_changes_after_it_is_listed(tree):
    [file] = find_files(f"{tree}/data/a.csv", [f"{tree}/data"])
    (tree / "data/a.csv").write_text("x,y\n1,2\n3,4\n")
    with pytest.raises(Invalid, match="changed"), file.open():
        pass
    (tree / "data/a.csv").unlink()
    (tree / "data/a.csv").symlink_to(tree / "data2/secret.csv")
    with pytest.raises(Forbidden), file.open():
        pass


@pytest.mark.parametrize("path", ["/fit", "/jobs"])
def test_the_status_is_403(client, local, tree, path):
    refusal(stream(client, tree / "data/a.csv", path), 403, "turned off", "LASSO_SOURCE_ROOTS")
    refusal(stream(local, tree / "data/a.csv", path), 403, "LASSO_SOURCE_ROOTS")
