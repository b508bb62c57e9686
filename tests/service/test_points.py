"""The binary form of a path's points, and reading them from JSON."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from service import Model, train
from service.model.points import PackedPoints, PathPoint, pack
from service.model.reading import SHORT_BYTES
from tests.service.samples import regression


def point(indices, values):
    return PathPoint(indices=np.array(indices, np.int64), values=np.array(values, np.float64))


def unpacked(content):
    return PackedPoints(lambda start, end: content[start:end])


@given(st.sampled_from([1, 7, 8, 9, 255, 256, 257, 65_535, 65_536, 70_001]), st.lists(st.floats(0, 1), max_size=5))
def test_points_come_back_bit_for_bit_and_take_little_more_than_their_values(width, shares):
    random, points = np.random.default_rng(0), []
    for count in (round(share**4 * width) for share in shares):
        indices = np.sort(random.choice(width, count, replace=False))
        points.append(point(indices, np.frombuffer(random.bytes(8 * count))))
    content = pack(points, width)
    for found, expected in zip(unpacked(content), points, strict=True):
        assert all(found[part].tobytes() == expected[part].tobytes() for part in expected)
    assert len(content) <= 16 + sum(
        9 + 8 * len(own["values"]) + min(width / 8, 4 * len(own["values"])) for own in points
    )


def test_the_form_that_stores_hold_stays_as_it_is():
    points = [point([], []), point([17], [1.5]), point([0, 1, 9, 23], [1, 2, 3, 4]), point(range(24), [-1] * 24)]
    content = struct.pack("<6q dB 4d3B 24d", 24, 4, 0, 1, 4, 24, 1.5, 17, 1, 2, 3, 4, 0xC0, 0x40, 0x01, *[-1] * 24)
    assert pack(points, 24) == content
    assert [own["indices"].tolist() for own in unpacked(content)[1:3]] == [[17], [0, 1, 9, 23]]


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"sort_keys": True}], ids=str)
@pytest.mark.parametrize("decoy", [None, {"coefficients": [{"indices": [0], "values": [9.0]}]}], ids=["plain", "decoy"])
def test_a_document_is_read_however_it_is_laid_out(style, decoy):
    body = regression(n_lambdas=5)
    document = json.loads(train(body.pop("X"), **body).to_json())
    document = {"provenance": document.pop("provenance") | {"options": {"path": decoy}}, **document}
    assert json.loads(Model.from_json(json.dumps(document, **style) + " " * SHORT_BYTES).to_json()) == document
