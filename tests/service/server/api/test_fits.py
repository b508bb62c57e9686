"""`/fit`: the answer, each option's way from HTTP to the solver, and refusals."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import ElasticNet

import solver
from service.model.document import ModelDocument
from tests.service.samples import answer, as_csv, fit, refusal, regression, without_id

BODY = regression()
X, Y = np.array(BODY["X"]), np.array(BODY["y"])
FILE = {"file": as_csv(BODY)}
PER_ROW = np.arange(60) % 4 + 1.0


@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_a_fixed_lambda_gives_scikit_learns_model(client, l1_ratio):
    model = fit(client, **{"lambda": 0.3, "l1_ratio": l1_ratio, "tol": 1e-10})
    reference = ElasticNet(alpha=0.3, l1_ratio=l1_ratio, tol=1e-14).fit(X / X.std(axis=0), Y)
    standardized = {f"x{j}": value for j, value in enumerate(reference.coef_) if value}
    assert model["standardized_coefficients"] == pytest.approx(standardized, abs=1e-8)
    assert model["coefficients"]["x0"] == pytest.approx(reference.coef_[0] / X[:, 0].std(), abs=1e-8)
    assert model["intercept"] == pytest.approx(reference.intercept_, abs=1e-8)
    assert (model["cv"], model["chosen_by"], model["residual_quantiles"]) == (None, "lambda", [])


@pytest.mark.parametrize(
    ("options", "for_solver"),
    [
        ({}, None),
        ({"select": "1se", "cv_folds": 4, "seed": 7}, None),
        ({"select": "bic", "n_lambdas": 20, "lambda_min_ratio": 0.01}, None),
        ({"lambdas": [1, 0.5, 0.1], "standardize": False, "fit_intercept": False}, None),
        ({"l1_ratios": [0.2, 0.9], "max_features": 3}, None),
        ({"l1_budget": 2.5}, None),
        ({"exact_path": True, "n_lambdas": 5}, None),
        ({"relax": True, "positive": True}, None),
        ({"weights": PER_ROW.tolist(), "fold_ids": [0, 1, 2] * 20}, None),
        ({"penalty_factors": {"x4": 0, "x0": 3}}, {"penalty_factors": [3, 1, 1, 1, 0]}),
        ({"lower_bounds": {"x1": -1}}, {"lower_bounds": [-np.inf, -1, -np.inf, -np.inf, -np.inf]}),
        ({"upper_bounds": {"x0": 2}}, {"upper_bounds": [2, np.inf, np.inf, np.inf, np.inf]}),
    ],
)
def test_options_reach_the_solver_from_json_and_from_a_form(client, options, for_solver):
    expected = solver.fit(X, Y, solver.Options(**(for_solver or options)))
    form = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in options.items()}
    for model in (fit(client, **options), answer(client.post("/fit", data={"target": "y", **form}, files=FILE))):
        ModelDocument.model_validate(model, strict=True)
        assert model["path"]["lambdas"] == pytest.approx(expected.path.lambdas)
        assert model["lambda"] == pytest.approx(expected.lambda_)
        assert [model["coefficients"].get(f"x{j}", 0) for j in range(5)] == pytest.approx(expected.coefficients)
        assert (model["l1_ratio"], model["relax_gamma"]) == (expected.l1_ratio, expected.relax_gamma)
        assert model["path"]["exact"] == expected.path.exact


@pytest.mark.parametrize(
    ("column", "option"),
    [
        ("weight_column", "weights"),
        ("offset_column", "offset"),
        ("fold_column", "fold_ids"),
        ("group_column", "groups"),
        ("time_column", "times"),
    ],
)
def test_a_column_with_a_role_is_no_feature(client, column, option):
    values = PER_ROW if option == "fold_ids" else np.arange(60) // 2 + 1.0
    model = fit(client, X=np.column_stack([X, values]).tolist(), **{column: "x5"}, exclude=["x5"] * (option == "times"))
    assert model["feature_names"] == ["x0", "x1", "x2", "x3", "x4"]
    assert model["cv"]["mse"] == pytest.approx(solver.fit(X, Y, solver.Options(**{option: values})).cv.mse)


def test_the_time_column_stays_a_feature(client):
    days = np.arange(60)
    rows = [{"day": str(np.datetime64("2024-01-01") + day), "x": x} for day, x in zip(days, X[:, 0], strict=True)]
    model = fit(client, X=rows, y=(Y + 5 * days).tolist(), time_column="day")
    expected = solver.fit(np.column_stack([days, X[:, 0]]), Y + 5 * days, solver.Options(times=days))
    assert model["cv"]["mse"] == pytest.approx(expected.cv.mse)
    assert model["coefficients"]["day"] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("labels", [[-1, -2, 7], [-1, "a", "b"], ["-1.0", "0.0", "1.0"], [-1, 0, 0]], ids=str)
def test_a_fold_of_minus_one_is_never_tested(client, labels):
    expected = solver.fit(X, Y, solver.Options(fold_ids=[-1, 0, int(labels[1] != labels[2])] * 20)).cv
    rows = [[*row, label] for row, label in zip(X.tolist(), labels * 20, strict=True)]
    for model in (fit(client, fold_ids=labels * 20), fit(client, X=rows, fold_column="x5")):
        assert model["cv"]["n_folds"] == len(set(labels)) - 1
        assert model["cv"]["mse"] == pytest.approx(expected.mse)
        answer(client.post("/models", json=model), 201)
        client.get(f"/models/{model['model_id']}/report").raise_for_status()


@pytest.mark.parametrize("seed", range(6))
def test_a_model_fitted_from_extreme_numbers_can_be_used(client, seed):
    random, fitted = np.random.default_rng(seed), 0

    def extreme():
        return float(10.0 ** random.choice([-320, -300, -200, -130, -16, 16, 130, 200, 300, 308]))

    for _ in range(25):
        x_unit, y_unit = 10.0 ** random.choice([-135, 0, 0, 135], 2)
        choices = {
            "penalty_factors": {"x0": extreme()},
            "lambda_min_ratio": random.choice([min(extreme(), 0.5), 1 - 1e-16, 1 - 1e-13]),
            "l1_ratio": random.choice([0, min(extreme(), 1 - 1e-16)]),
            "weights": [extreme(), *[1] * 11],
            "upper_bounds": {"x1": extreme()},
            "standardize": False,
            str(random.choice(["lambda", "l1_budget"])): extreme(),
        }
        options = {name: value for name, value in choices.items() if random.random() < 0.25}
        rows = (X[:12, :3] * [x_unit, 1, 1]).tolist()
        reply = client.post("/fit", json={"X": rows, "y": (Y[:12] * y_unit).tolist(), **options})
        if reply.is_error:
            refusal(reply, 422)
            continue
        model, fitted = reply.json(), fitted + 1
        answer(client.post("/predict", json={"model_id": model["model_id"], "X": rows}))
        answer(client.post("/models", json=model), 201)
    assert fitted > 5


def test_every_form_of_x_gives_the_same_model(client):
    names = ["x0", "x1", "x2", "x3", "x4", "y"]
    table, sparse = np.column_stack([X, Y]).tolist(), csr_array(X)
    csr = {"shape": X.shape, **{part: getattr(sparse, part).tolist() for part in ("indptr", "indices", "data")}}
    expected = fit(client, tol=1e-10)["coefficients"]
    for body in (
        {"X": table, "columns": names, "target": "y"},
        {"X": [dict(zip(names, row, strict=True)) for row in table], "target": "y"},
        {"X": csr, "y": BODY["y"]},
    ):
        assert fit(client, body, tol=1e-10)["coefficients"] == pytest.approx(expected, abs=1e-7)


def test_selection_names_stand_ins(client):
    twin = X[:, 0] + 0.05 * np.random.default_rng(1).standard_normal(60)
    model = fit(client, {"X": np.column_stack([X, twin]).tolist(), "y": (3 * X[:, 0]).tolist()}, lambdas=[2, 1])
    assert model["selection"] == {"x0": {"fold_share": 1.0, "entered_at": 2.0, "stand_ins": ["x5"]}}


def test_a_constant_target_has_no_r2(client):
    model = fit(client, y=[0.1] * 60)
    assert (model["r2"], model["coefficients"], model["intercept"]) == (None, {}, pytest.approx(0.1))
    assert answer(client.post("/predict", json={"model_id": model["model_id"], "X": [[0] * 5]}))["predictions"] == [
        pytest.approx(0.1)
    ]


def test_store_false_keeps_nothing(client):
    newest = fit(client)["model_id"]
    assert "model_id" not in fit(client, store=False)
    assert answer(client.get("/models"))["models"][0]["model_id"] == newest


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"alpha": 1}, ["lambda", "l1_ratio"]),
        ({"lamda": 1}, ["'lamda'", "did you mean lambda"]),
        ({"lambda_": 1}, ["unknown option"]),
        ({"lambda": -1}, ["lambda"]),
        ({"lambda": "1"}, ["lambda", "number"]),
        ({"select": "best"}, ["select", "'1se'"]),
        ({"lambda": 1, "cv_folds": 3}, ["lambda", "cv_folds"]),
        ({"lambda": 1, "time_column": "x0"}, ["lambda", "time_column"]),
        ({"group_column": "x0", "fold_column": "x1"}, ["fold_column", "group_column"]),
        ({"weights": [1] * 60, "weight_column": "x0"}, ["weights", "weight_column"]),
        ({"penalty_factors": {"nope": 1}}, ["nope"]),
        ({"y": [1, 2]}, ["y", "60"]),
        ({"y": [1.0] * 59 + ["many"]}, ["row 60, column 'y'", "'many'"]),
        ({"X": [[1, 2], [3]], "y": [1, 2]}, ["row"]),
        ({"X": {"a": [1, 2]}}, ["list of rows"]),
        ({"X": {"shape": [2, 2], "indptr": [0, 1, 2], "indices": [0, 1.5], "data": [1, 1]}}, ["X.indices[1]"]),
        ({"X": None}, ["no data"]),
        ({"\x01" * 9000: "x" * 9000}, ["unknown option"]),
    ],
)
def test_a_bad_request_names_its_cause(client, change, words):
    refusal(client.post("/fit", json=BODY | change), 422, *words)


@pytest.mark.parametrize(
    ("content", "content_type", "status", "word"),
    [
        (b'{"X": [[1], [2]', "application/json", 400, "not valid JSON"),
        (b"", "application/json", 400, "not valid JSON"),
        (b'{"X": [[1], [NaN]], "y": [1, 2]}', "application/json", 400, "missing value is null"),
        (b'{"X": [[1], [-Infinity]], "y": [1, 2]}', "application/json", 400, "infinity"),
        (b'{"X": [[1], [1e999]], "y": [1, 2]}', "application/json", 400, "infinity"),
        (b'{"target": "\xff"}', "application/json", 400, "UTF-8"),
        (b"[1]", "application/json; charset=utf-8", 422, "object"),
        (b"{}", "application/x-www-form-urlencoded", 415, "application/json"),
        (b"", "multipart/form-data", 400, "boundary"),
        (b"no form at all", "multipart/form-data; boundary=b", 400, "form"),
    ],
)
def test_a_malformed_body_names_its_cause(client, content, content_type, status, word):
    refusal(client.post("/fit", content=content, headers={"Content-Type": content_type}), status, word)


def test_a_retry_gets_the_first_model(server):
    def send(_):
        return answer(server.connect().post("/fit", data={"target": "y"}, files=FILE, headers={"Idempotency-Key": "a"}))

    with ThreadPoolExecutor(4) as pool:
        first, *retries = pool.map(send, range(8))
    assert all(retry == first for retry in retries)
    refusal(server.client.post("/fit", json=BODY, headers={"Idempotency-Key": "a"}), 422, "different request")
    server.client.delete(f"/models/{first['model_id']}")
    assert without_id(again := send(0)) == without_id(first)
    assert again["model_id"] != first["model_id"]


def test_columns_previews_a_file(client):
    preview = answer(client.post("/columns", files={"file": b"dose;arm\n1,5;a\n2,5;b\n3,5;a\n4,5;b\n"}))
    assert preview["n_rows"] == 4
    assert [(column["name"], column["kind"]) for column in preview["columns"]] == [
        ("dose", "number"),
        ("arm", "category"),
    ]
    refusal(client.post("/columns", json={"X": [[1]]}), 422, "file")


def test_long_json_rows_with_text_give_the_model_of_the_same_file(client):
    """Past a few hundred kilobytes JSON is read in blocks. `late` holds no text in the first of them."""
    random = np.random.default_rng(0)
    rows = [
        {
            "dose": None if row % 50 == 0 else dose,
            "arm": "abc"[row % 3],
            "late": "uv"[row % 2] if row > 5000 else None,
            "code": 2**60 + row % 4,
            "y": dose + row % 3 + row % 4 + random.normal(),
        }
        for row, dose in enumerate(random.standard_normal(9000).tolist())
    ]
    lines = [rows[0].keys(), *(["" if cell is None else str(cell) for cell in row.values()] for row in rows)]
    file = "".join(",".join(line) + "\n" for line in lines).encode()
    options = {"target": "y", "categorical": ["code"], "lambda": 0.01, "tol": 1e-10}
    expected, model = (
        answer(client.post("/fit", data=options, files={"file": file})),
        fit(client, {"X": rows}, **options),
    )
    assert model["feature_names"] == expected["feature_names"]
    assert len(model["feature_names"]) == 1 + 3 + 3 + 4
    from_file = answer(client.post("/predict", data={"model_id": expected["model_id"]}, files={"file": file}))
    from_json = answer(client.post("/predict", json={"model_id": model["model_id"], "X": rows}))
    assert np.allclose(from_json["predictions"], from_file["predictions"])
