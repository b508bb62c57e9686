"""Columns, their roles, and the rows that count."""

import numpy as np
import pytest
from pydantic import ValidationError

from service.data.columns.cells import interpret
from service.data.columns.notation import Notation
from service.data.columns.summary import summarise
from service.data.encoding.inputs import Inputs
from service.data.encoding.learning import per_feature
from service.data.formats.json_rows import Matrix
from service.data.formats.reading import read
from service.data.table import Hints
from service.errors import TableError
from service.limits import Allowance
from service.options import FitOptions, ReadOptions

TABLE = """id,size,colour,two,w,shift,fold,when,y
p,1,red,no,1,10,b,1970-01-02,1
q,,blue,yes,3,20,a,1970-01-03,2
r,4,,no,1,30,b,1970-01-04,3
s,oops,green,no,0,,,,4
t,100,pink,yes,2,50,a,1970-01-06,
u,7,red,yes,1,60,c,1970-01-07,6
"""
ROLES = {"weight_column": "w", "offset_column": "shift", "group_column": "fold", "time_column": "when"}
ROLES["exclude"] = ["when"]


def warnings(trained):
    return {notice.code: notice.message for notice in trained.warnings}


def random_rows(seed, n_rows=40):
    random = np.random.default_rng(seed)
    return [
        {"a": random.choice([None, *random.normal(size=4)]), "g": random.choice([None, "u", "v", "w"]), "y": float(at)}
        for at in range(n_rows)
    ]


def plain(rows):
    return [{name: cell.item() if isinstance(cell, np.generic) else cell for name, cell in row.items()} for row in rows]


def test_one_mask_serves_every_array(train):
    trained = train(TABLE, **ROLES, fold_ids=[9, 8, 7, 6, 5, 4])
    assert trained.inputs.feature_names == ["size", "colour=blue", "colour=red", "colour=(missing)", "two=yes"]
    assert trained.X.tolist() == [[1, 0, 1, 0, 0], [4, 1, 0, 0, 1], [4, 0, 0, 1, 0], [7, 0, 1, 0, 1]]
    assert trained.y.tolist() == [1, 2, 3, 6]
    assert trained.per_row["weights"].tolist() == [1, 3, 1, 1]
    assert trained.per_row["offset"].tolist() == [10, 20, 30, 60]
    assert trained.per_row["groups"].tolist() == [1, 0, 1, 2]
    assert trained.per_row["times"].tolist() == [1, 2, 3, 6]
    assert trained.per_row["fold_ids"].tolist() == [9, 8, 7, 4]
    assert warnings(trained).keys() == {"missing_target", "identifier", "categorical", "imputed", "missing_level"}
    assert "'id'" in warnings(trained)["identifier"]
    assert trained.inputs.columns[0] == {"name": "id", "kind": "unused"}


def test_missing_values_can_drop_rows_or_be_refused(train):
    trained = train(TABLE, **ROLES, missing="drop")
    assert (trained.y.tolist(), trained.per_row["offset"].tolist(), trained.X[:, 0].tolist()) == (
        [1, 6],
        [10, 60],
        [1, 7],
    )
    assert "2 rows" in warnings(trained)["dropped_rows"]
    with pytest.raises(TableError, match="line 3, column 'size': the value is missing"):
        train(TABLE, **ROLES, missing="error")


@pytest.mark.parametrize("seed", range(5))
def test_whole_weights_equal_repeated_rows(train, seed):
    rows, weights = plain(random_rows(seed)), np.random.default_rng(seed).integers(4, size=40)
    weighted = train(rows, weights=weights)
    repeated = train([row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)])
    np.testing.assert_allclose(np.repeat(weighted.X, weights[weights > 0], axis=0), repeated.X)
    np.testing.assert_allclose(weighted.inputs.columns[1]["means"], repeated.inputs.columns[1]["means"])


def test_summaries_of_chunks_merge_into_the_whole(train):
    rows, weights = plain(random_rows(0)), np.arange(1.0, 41)

    def summary(part):
        table = read(rows[part], ReadOptions(), Hints(), Allowance())
        return summarise(
            interpret(table, {"a": "number", "g": "category"}, Notation(table, ReadOptions(), Hints())), weights[part]
        )

    merged, whole = summary(slice(2)).merge(summary(slice(2, None))), train(rows, weights=weights).inputs.columns
    assert merged.sums / merged.weights == pytest.approx(whole[0]["mean"])
    shares = {level: weight / weights.sum() for level, weight in merged.levels["g"].weights.items()}
    assert shares == pytest.approx(dict(zip(whole[1]["levels"], whole[1]["means"], strict=True)))


@pytest.mark.parametrize("marker", [-200, "-200", "-200,0"])
def test_na_values_reach_the_target_and_leave_the_callers_array(train, marker):
    values = np.array([[1, 1], [-200, 2], [3, 3], [5, -200.0]])
    for data in (Matrix(values, ["a", "y"]), "a;y\n1;1\n-200,0;2\n3;3\n5;-200\n"):
        trained = train(data, na_values=[marker])
        assert (trained.X[:, 0].tolist(), trained.y.tolist()) == ([1, 2, 3], [1, 2, 3])
    assert values[1, 0] == -200


def test_a_matrix_may_bring_its_text_by_column(train):
    values = np.array([[1, np.nan, 2], [3, np.nan, 4], [5, np.nan, 7]])
    trained = train(Matrix(values, ["a", "g", "y"], {1: ["u", 5, "u"]}))
    assert (trained.inputs.feature_names, trained.X.tolist()) == (["a", "g=u"], [[1, 1], [3, 0], [5, 1]])


def test_categorical_keeps_codes_and_identifiers(train):
    assert train("c,y\n007,1\n10,2\n9,3\n", categorical=["C"]).inputs.feature_names == ["c=007", "c=9", "c=10"]
    assert train([[9, 1], [10.0, 2]], target="x1", categorical=["x0"]).inputs.feature_names == ["x0=10"]


def test_booleans_are_the_same_in_any_spelling(train):
    for data in ("b,y\nTRUE,True\nfalse,False\nTrue,true\n", [{"b": flag, "y": flag} for flag in (True, False, True)]):
        trained = train(data)
        assert (trained.inputs.feature_names, trained.X[:, 0].tolist(), trained.y.tolist()) == (
            ["b=true"],
            [1, 0, 1],
            [1, 0, 1],
        )


def test_a_name_reaches_a_columns_indicators(train):
    trained = train(TABLE, **ROLES)

    def spread(factors):
        return per_feature(trained.inputs, FitOptions(penalty_factors=factors))["penalty_factors"].tolist()

    assert spread({"colour=red": 5, "Colour": 2, "size": 0}) == [0, 2, 5, 2, 1]
    for name, says in (("w", "not a feature"), ("sise", "did you mean 'size'")):
        with pytest.raises(TableError, match=f"penalty_factors: .*{says}"):
            spread({name: 1})


def test_warnings_stay_short_on_a_wide_table(train):
    rows = [{**{f"{'c' * 99}{at}": cell for at in range(500)}, "y": 1} for cell in (None, 1, 2)]
    assert 0 < sum(map(len, warnings(train(rows)).values())) < 1000


@pytest.mark.parametrize(
    ("rows", "options", "says"),
    [
        ([], {"y": []}, "X is empty"),
        ([[], []], {"y": [1, 2]}, "X is empty"),
        ([[1, 2], [3]], {"y": [1, 2]}, "row 2 has 1 values"),
        ([[1], {"a": 1}], {"y": [1, 2]}, "row 2"),
        ([[1], [[2]]], {"y": [1, 2]}, "'x0' holds '.2.' in row 2"),
        ([[1], [float("inf")]], {"y": [1, 2]}, "row 2, column 'x0'.*infinite"),
        ([[1], [2]], {"y": [1]}, "y has 1 values"),
        ([[1], [2]], {"y": np.array([1, np.inf])}, r"y\[1\] is infinite"),
        ([[1], [2]], {"y": [None, None]}, "missing in every row"),
        ([[1], [2]], {"target": None}, "`target`"),
        ([[1], [2]], {"target": "x0"}, "no column left"),
        ([[1], [2]], {"y": [1, 2], "columns": ["a", "b"]}, "columns has 2 names"),
        ([[1], [2]], {"y": [1, 2], "exclude": ["b"]}, "exclude: there is no column 'b'"),
        ([[1], [2]], {"y": [1, 2], "weights": [1, -1]}, r"weights\[1\].*negative"),
        ([[1], [2]], {"y": [1, 2], "weights": [0, 0]}, "no row has a weight"),
        ([[1], [2]], {"y": [1, 2], "fold_ids": [0]}, "fold_ids has 1 values"),
        ([[1], [2]], {"y": [1, 2], "header": True}, "`header` does not apply to JSON"),
        ([[1, 1], [2, None]], {"y": [1, 2], "offset_column": "x1"}, "row 2, column 'x1'.*missing"),
        ([[1, "a"], [2, "b"]], {"y": [1, 2], "time_column": "x1"}, "numbers or dates"),
        ([[1, "a"], [2, "b"]], {"target": "x1", "family": "gaussian"}, "'a' is not a number"),
        ([[1, 1], [2, 2]], {"target": "x1", "weight_column": "x1"}, "target and weight_column"),
        ([["a", 1], ["b", 2]] * 2, {"y": [1, 2, 3, 4], "columns": ["g", "g=b"]}, "feature is named 'g=b'"),
    ],
)
def test_bad_data_is_named(train, rows, options, says):
    with pytest.raises(TableError, match=says):
        train(rows, **options)


NUMBER = {"name": "a", "kind": "number", "mean": 0}


@pytest.mark.parametrize(
    "document",
    [
        {"columns": [NUMBER, NUMBER]},
        {"columns": [NUMBER | {"mean": float("nan")}]},
        {"columns": [NUMBER | {"mean": "1"}]},
        {"columns": [NUMBER | {"levels": []}]},
        {"columns": [NUMBER], "offset_column": "b"},
        {"columns": [{"name": "g", "kind": "category", "levels": ["u", "v"], "means": [1]}]},
        {"columns": [{"name": "g", "kind": "category", "levels": ["u", "u"], "means": [0.5, 0.5]}]},
    ],
)
def test_imported_inputs_are_checked(document):
    assert Inputs.model_validate({"columns": [NUMBER]}).feature_names == ["a"]
    with pytest.raises(ValidationError):
        Inputs.model_validate(document)
