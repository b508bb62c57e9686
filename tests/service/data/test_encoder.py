"""New rows are read as the training rows were."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.data.encoding.encoder import Encoder
from service.data.formats.json_rows import Matrix
from service.errors import TableError
from service.limits import Allowance
from service.options import ScoreOptions

TABLE = """size;code;day;flag;y
1,5;007;13/01/1970;true;1
2,5;007;14/01/1970;false;2
5;A1;15/01/1970;true;3
7;B2;18/01/1970;true;5
"""
ROW = {"size": 2, "code": "A1", "day": "1970-01-02", "flag": False}


@pytest.fixture(scope="module")
def trained(train):
    return train(TABLE)


@pytest.mark.parametrize(
    "data",
    [
        "size;code;day;flag\n1,234;007;02/01/1970;TRUE\n",
        "FLAG,other,Day,Code,size\n1,inf,2 Jan 1970,7,1.2340\n",
        [{"size": 1.234, "code": "007", "day": "1970-01-02", "flag": True}],
        [{"size": "1,234", "code": 7, "day": "02/01/1970", "flag": "True", "extra": [1]}],
        [[1.234, "007", "1970-01-02", True]],
    ],
)
def test_one_row_is_read_as_in_training(trained, encode, data):
    features, warnings = encode(trained, data)
    assert (features.tolist(), list(warnings)) == ([[1.234, 1, 0, 0, 1, 1]], ["out_of_range"])


def test_a_level_spelled_like_a_flag_keeps_its_case_among_other_levels(train, encode):
    trained = train("a,y\nTrue,1\nTRUE,2\nMaybe,3\n", categorical=["a"])
    assert encode(trained, "a\nTrue\nTRUE\n")[0].tolist() == [[0, 0, 1], [0, 1, 0]]


def test_gaps_and_new_levels_take_the_training_average(trained, encode):
    for data in ([dict.fromkeys(ROW) | {"code": "zebra"}], "size,code,day,flag\nNA,zebra,,\n"):
        features, warnings = encode(trained, data)
        assert features.tolist() == [[4, 0.5, 0.25, 0.25, 14, 0.75]]
        assert "'zebra'" in warnings["unseen_level"]
        assert "'size' (1)" in warnings["imputed"]


def test_every_row_gets_an_answer(train, encode):
    trained = train("a,b,y\n1,2,3\n3,6,4\n")
    assert encode(trained, "a,b\n1,1\nNA,NA\n,5\n\n")[0].tolist() == [[1, 1], [2, 4], [2, 5]]
    assert encode(trained, "a\n1,5\n\n3\n", features=[0])[0].tolist() == [[1.5], [2], [3]]
    features, warnings = encode(trained, "a,b\n1,1\n2,2\n4,3\n7,6\n")
    assert (len(features), list(warnings)) == (4, ["totals_row", "out_of_range"])


def test_only_the_needed_columns_must_be_there(trained, encode):
    assert encode(trained, [{"code": "B2"}, {"code": "007"}], features=[2, 3])[0].tolist() == [[0, 1], [0, 0]]
    assert encode(trained, [{"other": 1}], features=[])[0].shape == (1, 0)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ([{"size": 1}], "needs the columns 'code', 'day', 'flag'"),
        ([[1, "A1"]], "2 values, but the model was trained on 4"),
        ([[1, "A1", "1970-01-02", True, 5]], "5 values"),
        ([ROW | {"size": "big"}], "row 1, column 'size': 'big' is not a number"),
        ([ROW | {"size": "1.234"}], "ambiguous"),
        ([ROW | {"day": 25_000}], "a number is not a date"),
        ([ROW | {"day": "soon"}], "'soon' is not a date"),
        ("1,A1,1970-01-02,true\n", "header=false"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_named(trained, encode, data, says):
    with pytest.raises(TableError, match=says):
        encode(trained, data)


def test_a_file_without_names_may_hold_the_target_or_not(train, encode):
    trained = train("9,1,2\n8,3,5\n", header=False, target="x0")
    for text in ("7,4,6\n", "4,6\n"):
        assert encode(trained, text)[0].tolist() == [[4, 6]]


def test_the_offset_is_added_and_needed(train, encode):
    trained = train("a,shift,y\n1,0,3\n3,1,4\n", offset_column="shift")
    for data in ([{"a": 2, "shift": 10}], [{"a": None, "shift": 10}], Matrix(np.array([[2.0, 10]])), "shift,a\n10,2\n"):
        assert encode(trained, data)[0].tolist() == [[12]]
    for data in ([{"a": 2}], [{"a": 2, "shift": None}]):
        with pytest.raises(TableError, match="offset"):
            encode(trained, data)


def test_scoring_uses_the_models_target_and_weights(train):
    inputs = train("a,w,y\n1,1,3\n3,1,4\n", weight_column="w", na_values=[-1]).inputs
    design, targets = Encoder(inputs, [0]).labelled(
        b"Y,a,w\n5,1,2\n-1,2,1\n7,3,0\n8,-1,4\n", ScoreOptions(), "number", (), Allowance()
    )
    assert (design.linear(np.eye(1))[:, 0].tolist(), targets.y.tolist(), targets.weights.tolist()) == (
        [1, 2],
        [5, 8],
        [2, 4],
    )


CELLS = st.sampled_from([None, 1, 7.0, True, "007", " A1", "b2", "NA", "3", "1970-01-05", float("inf"), [1]])


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.lists(st.dictionaries(st.sampled_from(list(ROW)), CELLS, max_size=2), min_size=1, max_size=2))
def test_the_shortcut_agrees_with_the_general_path(trained, encode, changes):
    def outcome(**options):
        try:
            features, warnings = encode(trained, [ROW | change for change in changes], **options)
        except TableError as error:
            return str(error)
        return features.tolist(), list(warnings)

    assert outcome() == outcome(date_order="dmy")  # any option turns the shortcut off
