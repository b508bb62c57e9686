"""`train` gives the model that `/fit` gives, from whatever form the table has, and needs no server."""

import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Lasso

from service import Model, train
from tests.service.samples import answer, without_id
from tests.service.streaming.data import messy, plain, upload, write

OPTIONS = {"weight_column": "weight", "offset_column": "base", "group_column": "family", "lambda_min_ratio": 0.02}


@pytest.fixture(scope="module")
def served(client):
    return answer(upload(client, messy(), **OPTIONS))


@pytest.fixture(scope="module")
def model():
    return train(messy(), target="y", **OPTIONS)


@pytest.mark.parametrize("form", ["polars", "pandas", "bytes", "path", "text path", "rows", "source"])
def test_every_form_of_a_table_gives_the_model_that_the_service_does(served, tmp_path, form):
    frame = messy()
    frame.write_csv(path := tmp_path / "table.csv")
    given = {
        "polars": {"data": frame},
        "pandas": {"data": frame.to_pandas().set_axis(np.arange(900)[::-1])},
        "bytes": {"data": path.read_bytes()},
        "path": {"data": path},
        "text path": {"data": str(path)},
        "rows": {"data": json.loads(frame.write_json())},
        "source": {"source": write(frame, tmp_path)},
    }
    document = json.loads(train(**given[form], target="y", **OPTIONS).to_json())
    assert document.keys() == served.keys() - {"model_id"}
    assert (document["feature_names"], document["warnings"]) == (served["feature_names"], served["warnings"])
    assert document["coefficients"] == pytest.approx(served["coefficients"])
    assert document["cv"]["mse"] == pytest.approx(served["cv"]["mse"])


def test_arrays_give_scikit_learns_lasso_and_are_not_changed():
    values = np.asfortranarray(plain(80).to_numpy())
    X, y, weights = values[:, :4], values[:, 4], np.arange(80) % 3
    expected = Lasso(0.1, tol=1e-12).fit(X, y, weights)
    model = train(X, y=pd.Series(y), weights=weights, lambda_=np.float32(0.1), standardize=np.False_)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), atol=1e-6)
    values[3, 1] = np.nan
    for data in (X, pl.from_numpy(X), pd.DataFrame(X, copy=False)):
        train(data, y=y)
        assert np.isnan(values[3, 1])


@pytest.mark.parametrize("n_rows", [3, 3000])
def test_rows_of_pythons_own_types_are_read_like_the_frame_that_they_came_from(n_rows):
    rng = np.random.default_rng(0)
    columns = {
        "dose": rng.integers(9, size=3000) / 4,
        "visits": rng.integers(9, size=3000),
        "day": np.datetime64("2020-01-01", "ns") + rng.integers(900, size=3000).astype("timedelta64[D]"),
        "stay": rng.integers(99, size=3000).astype("timedelta64[h]").astype("timedelta64[ns]"),
        "arm": rng.choice(list("abc"), 3000),
    }
    frame, y = pd.DataFrame(columns), rng.normal(size=3000)
    model = train(frame, y=y, lambda_=0)
    scalars = list(zip(*columns.values(), strict=True))
    cursor = [(Decimal(dose), visits, day.date(), *rest) for dose, visits, day, *rest in frame.itertuples(index=False)]
    for rows in (scalars, cursor, frame.to_numpy(), frame.to_dict("records"), [row for _, row in frame.iterrows()]):
        np.testing.assert_allclose(model.predict(rows[:n_rows]), model.predict(frame[:n_rows]))
    assert train(cursor, columns=frame.columns, y=y, lambda_=0).coefficients == pytest.approx(model.coefficients)


def test_a_masked_value_is_missing():
    values = np.ma.masked_greater(plain(80).to_numpy(), 1.5)
    masked, gaps = (train(table[:, :4], y=table[:, 4]) for table in (values, values.filled(np.nan)))
    assert without_id(json.loads(masked.to_json())) == without_id(json.loads(gaps.to_json()))
    assert {"imputed", "missing_target"} <= {notice.code for notice in masked.warnings}


def test_it_predicts_and_scores_as_the_service_does(client, served, model):
    new = messy(60).drop_nulls("y").with_columns(town=pl.lit("Derry"))
    request = {"model_id": served["model_id"], "X": json.loads(new.write_json())}
    expected = answer(client.post("/predict", json=request | {"interval": 0.9}))
    answered = model.predict_in_full(new, interval=0.9)
    for name in ("predictions", "lower", "upper"):
        np.testing.assert_allclose(answered[name], expected[name])
    with pytest.warns(UserWarning, match="Levels not seen|Missing values") as issued:
        np.testing.assert_allclose(model.predict(new), expected["predictions"])
    assert [str(warning.message) for warning in issued] == [notice["message"] for notice in expected["warnings"]]
    scores, expected = model.score(new, select="1se"), answer(client.post("/score", json=request | {"select": "1se"}))
    assert (scores["r2"], scores["best_lambda"]) == pytest.approx((expected["r2"], expected["best_lambda"]))


def test_its_document_is_the_services(client, served, model):
    imported = answer(
        client.post("/models", content=model.to_json(), headers={"Content-Type": "application/json"}), 201
    )
    assert imported == {"model_id": imported["model_id"], **json.loads(model.to_json())}
    assert Model.from_json(json.dumps(served)).coefficients == pytest.approx(model.coefficients)


def test_a_pandas_column_of_mixed_types_is_read_as_a_file_would_be():
    frame = pd.DataFrame({"dose": [1, "n/a", 3.5, None, "5"], 7: pd.Categorical(list("aabbb")), "y": range(5)})
    columns = train(frame, target="y").inputs.columns
    assert (columns[0]["mean"], columns[1]["name"], columns[1]["levels"]) == (pytest.approx(9.5 / 3), "7", ["a", "b"])


def test_pandas_bins_and_periods_are_read_from_their_text():
    frame = pd.DataFrame({"bin": pd.cut([1, 9] * 3, [0, 5, 10]), "month": pd.period_range("1970", periods=6, freq="M")})
    model = train(frame, y=range(6))
    assert (model.feature_names, model.inputs.columns[1]["kind"]) == (["bin=(5, 10]", "month"], "date")


@pytest.mark.parametrize(
    ("data", "options", "says"),
    [
        (plain(9), {"target": "y", "selct": "1se"}, "unknown option 'selct'; did you mean select"),
        (plain(9), {"target": "y", "alpha": 1}, "scikit-learn's alpha is `lambda`"),
        (plain(9), {"target": "y", "y": range(9)}, "y cannot be combined with target"),
        (plain(9), {"target": "y", "fold_column": "x0", "cv_folds": 3}, "fold_column cannot be combined with cv_folds"),
        (plain(9), {"target": "y", "sheet": "a"}, "`sheet` does not apply to a DataFrame"),
        (plain(9), {"y": np.ones((9, 1))}, r"y\[0\]"),
        (b"a,y\n1,2\n", {"target": "y", "columns": ["a"]}, "`columns` does not apply to a text file"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {"y": [1]}, "duplicate column names: 'a'"),
        (pd.DataFrame({"a": [1j]}), {"y": [1]}, "cannot be read"),
        ({"a": [1]}, {"y": [1]}, "not dict"),
        (["ab", "cd"], {"y": [1, 2]}, "row 1: every row must be an array"),
        (None, {"target": "y"}, "no data"),
    ],
)
def test_a_mistake_is_a_value_error_that_names_its_cause(data, options, says):
    with pytest.raises(ValueError, match=says):
        train(data, **options)


def loaded_by(program, libraries):
    program += f"; import sys; print(*sorted({libraries} & sys.modules.keys()))"
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


def test_training_loads_no_server_and_predicting_no_compiler(tmp_path):
    libraries, file = {"fastapi", "starlette", "sqlalchemy", "numba"}, str(tmp_path / "model.json")
    training = f"from service import train; open({file!r}, 'wb').write(train([[1], [3]], y=[1, 2]).to_json())"
    assert loaded_by(training, libraries) == ["numba"]
    assert (
        loaded_by(f"from service import Model; Model.from_json(open({file!r}).read()).predict([[2]])", libraries) == []
    )
