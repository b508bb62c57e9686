"""Kept columns, contributions and holdouts."""

import csv
import io
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import logit

from service import Model, train
from tests.service.data.test_binary_files import workbook
from tests.service.samples import answer, fit, refusal
from tests.service.test_terms import table
from tests.solver.test_searched import FAMILIES, target


@pytest.mark.parametrize("family", FAMILIES)
def test_contributions_add_up_to_eta_and_average_to_zero(family):
    frame = table(300).with_columns(w=pl.col("age") / 9, base=pl.col("b").abs() + 0.5)
    y = target(family, frame["y"].to_numpy().clip(-3, 9), np.random.default_rng(0))
    frame = frame.with_columns(y=y[:, 0], died=y[:, 1]) if family == "cox" else frame.with_columns(y=y)
    roles = {
        "cox": {"event_column": "died", "offset_column": "base"},
        "poisson": {"exposure_column": "base"},
        "multinomial": {},
    }
    options = {"curves": ["dose"], "interactions": ["a*town"], **roles.get(family, {"offset_column": "base"})}
    model = Model.from_json(
        train(frame, target="y", family=family, weight_column="w", lambda_=0.01, **options).to_json()
    )
    amounts = pl.DataFrame(model.predict_in_full(frame, explain=True)["contributions"])
    np.testing.assert_allclose(frame["w"].to_numpy() @ amounts.to_numpy(), 0, atol=1e-9)
    assert {"dose", "town*a"} <= {name.rpartition(": ")[2] for name in amounts.columns}

    for rows in (frame[:5].to_dicts(), frame[:5].with_columns(town=pl.lit("new"), a=None)):
        found = model.predict_in_full(rows, explain=True)
        amounts = pl.DataFrame(found["contributions"])
        if family == "multinomial":
            etas = (
                np.column_stack([amounts.select(pl.sum_horizontal(f"^{k}: .*$")) for k in range(3)]) + found["baseline"]
            )
            np.testing.assert_allclose(np.exp(etas) / np.exp(etas).sum(axis=1, keepdims=True), found["probabilities"])
        else:
            link = {"gaussian": np.asarray, "binomial": logit}.get(family, np.log)
            np.testing.assert_allclose(amounts.sum_horizontal() + found["baseline"], link(found["predictions"]))


@pytest.mark.parametrize("n_rows", [3, 30_000])
def test_explanations_in_json_and_csv(client, n_rows):
    model, rows = fit(client), np.random.default_rng(0).normal(size=(n_rows, 5))
    request = {"model_id": model["model_id"], "X": rows.tolist(), "explain": True, "keep": ["x4"]}
    found = answer(client.post("/predict", json=request))
    means = {column["name"]: column["mean"] for column in model["inputs"]["columns"]}
    expected = {name: beta * (rows[-1, int(name[1])] - means[name]) for name, beta in model["coefficients"].items()}
    assert (found["contributions"][-1], found["kept"]) == (pytest.approx(expected), {"x4": rows[:, 4].tolist()})
    reply = client.post("/predict", json=request, headers={"Accept": "text/csv"})
    last = pl.read_csv(reply.content).row(-1, named=True)
    assert list(last) == ["x4", "prediction", "baseline", *(f"contribution_{name}" for name in expected)]
    assert last["prediction"] == pytest.approx(sum(list(last.values())[2:]))
    assert reply.headers["x-model-id"] == model["model_id"]


def test_kept_cells_come_back_as_they_came():
    model = train(b"a,y\n1,2\n2,5\n3,7\n", target="y", lambda_=0, na_values=[-1])

    def kept(data, *names):
        return model.predict_in_full(data, keep=names)["kept"]

    assert kept(b"ID,a\n007,1.50\nNA,-1\n,\n1e3,2\n", "id", "a") == {
        "id": ["007", "NA", None, "1e3"],
        "a": ["1.50", "-1", None, "2"],
    }
    assert kept(b",a\n5,1\n9,2\n", "x0") == {"x0": [5, 9]}
    assert kept(workbook(Data=[["id", "a"], [7, 1], ["007", 2], [1.5, 3]]), "id") == {"id": [7, "007", 1.5]}
    frame = pl.DataFrame(
        {"id": [2**62 + 1, None], "flag": [True, False], "day": [date(2020, 1, 2)] * 2, "a": [1.0, -1.0]}
    )
    for data in (frame, frame.cast({"day": pl.String}).to_dicts()):
        assert kept(data, *frame.columns) == frame.cast({"day": pl.String}).to_dict(as_series=False)
    assert kept([{"id": "u", "a": 1}, {"id": 4, "a": 2}], "id") == {"id": ["u", 4]}
    with pytest.raises(ValueError, match="keep: there is no column 'idd'"):
        kept(frame, "idd")


def test_kept_text_stays_text_in_a_spreadsheet(client):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-5", "plain"]
    rows = [{"=note": note, "prediction": 0, **dict.fromkeys(["x0", "x1", "x2", "x3", "x4"], 0)} for note in notes]
    request, headers = {"model_id": fit(client)["model_id"], "X": rows, "keep": ["=note"]}, {"Accept": "text/csv"}
    cells = [row[0] for row in csv.reader(io.StringIO(client.post("/predict", json=request, headers=headers).text))]
    assert cells == ["'=note", "'=1+1", "'@SUM(A1)", "'-2+3", "-5", "plain"]
    refusal(client.post("/predict", json=request | {"keep": ["prediction"]}, headers=headers), 422, "two columns")


def test_a_holdout_of_the_latest_times_is_a_fit_of_the_rest_and_a_score():
    frame = table(200).with_columns(pl.when(pl.col("a") > -1).then("a"), day=pl.col("age").rank("ordinal") // 4)
    options = {"target": "y", "time_column": "day", "curves": True, "interactions": True}
    model, early = train(frame, holdout=0.25, **options), pl.col("day") < 38
    rest = train(frame.filter(early), **options)
    assert (model.n_samples, model.coefficients) == (151, pytest.approx(rest.coefficients))
    figures = Model.from_json(model.to_json()).holdout.model_dump(exclude_none=True)
    assert figures == pytest.approx({name: rest.score(frame.filter(~early))[name] for name in figures})


@pytest.mark.parametrize("options", [{}, {"lambda": 0.001}])
def test_a_holdout_keeps_groups_whole(options):
    group = np.arange(400) // 10
    frame = pl.DataFrame(
        {"g": group, "copy": [f"g{at}" for at in group], "y": np.random.default_rng(0).normal(size=40)[group]}
    )
    whole, mixed = (train(frame, target="y", holdout=0.3, **by, **options) for by in ({"group_column": "g"}, {}))
    assert (whole.holdout.n_samples, len(whole.feature_names)) == (120, 28)
    assert whole.holdout.r2 < 0.01 < 0.95 < mixed.holdout.r2


def test_a_holdout_has_its_share_of_each_class():
    frame = table(200).with_columns(y=pl.col("y") > pl.col("y").quantile(0.9))
    model = train(frame, target="y", holdout=0.5, lambda_=9)
    assert (model.holdout.n_samples, model.holdout.accuracy, model.holdout.auc) == (
        100,
        pytest.approx(0.9),
        pytest.approx(0.5),
    )
    with pytest.raises(ValueError, match="leaves no row to score"):
        train(frame, target="y", holdout=0.001)


def test_the_library_takes_a_sparse_matrix():
    X = sparse.random_array((50, 8), density=0.4, rng=0)
    y = X @ np.arange(8.0)
    np.testing.assert_allclose(train(X, y=y, lambda_=0).predict(X), y, atol=1e-6)
