"""Forms as curl, browsers and generated clients send them."""

import json

import httpx
import numpy as np
import pytest

from service.errors import Invalid, Malformed
from service.server.parsing.body import Body, parse
from service.server.parsing.requests import FitRequest
from service.server.settings import Settings
from service.server.work.memory import Memory, Reservation


def form(fields, file=b"a,y\n"):
    request = httpx.Request("POST", "http://127.0.0.1", data=fields, files={"file": file})
    return Body(request.headers["content-type"], request.read())


def read(body):
    return parse(body, FitRequest, Settings(), Reservation(Memory(1 << 30)))


@pytest.mark.parametrize(
    ("name", "sent", "meant"),
    [
        ("exclude", "a,b", ["a,b"]),
        ("exclude", ["a", "é"], ["a", "é"]),
        ("exclude", '["a", "b"]', ["a", "b"]),
        ("exclude", "[kg] weight", ["[kg] weight"]),
        ("lambdas", ["1", "0.5"], [1, 0.5]),
        ("weights", json.dumps([1.5] * 400_000), [1.5] * 400_000),
        ("weights", ["2"] * 3000, [2] * 3000),
        ("penalty_factors", '{"a": 0}', {"a": 0}),
        ("standardize", "False", False),
        ("relax", "true", True),
        ("cv_folds", "None", None),
        ("lambdas", "", None),
        ("na_values", "None", ["None"]),
        ("delimiter", "\t", "\t"),
        ("target", "2020", "2020"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_field_means_what_its_sender_meant(name, sent, meant):
    np.testing.assert_equal(getattr(read(form({name: sent}))[0], name), meant)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"target": ["a", "b"]}, "'target' is given 2 times"),
        ({"lambda": "nan"}, "lambda.*finite"),
        ({"lambdas": "1,2"}, r"lambdas\[0\]"),
        ({"penalty_factors": "a=1"}, "penalty_factors is not valid JSON"),
        ({"alpha": ""}, "l1_ratio"),
        ({"columns": "a"}, "columns"),
        ({"l1_ratios": ["0.5"] * 101}, "l1_ratios: .*at most 100"),
        ({"X": "[[1]]"}, "file"),
    ],
)
def test_a_bad_field_is_named(fields, words):
    with pytest.raises((Invalid, Malformed), match=words):
        read(form(fields))


def test_the_file_arrives_byte_for_byte():
    content = (bytes(range(256)) + b"\r\n--\r\n\r\n") * 9000
    assert read(form({}, content))[1] == content


def test_a_form_that_was_cut_short_is_refused():
    body = form({})
    with pytest.raises(Malformed, match="cut short"):
        read(Body(body.content_type, body.content[:-20]))
