"""The SQL, run on real databases, gives what the model predicts."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
import sqlglot

from service import train
from tests.service.samples import answer, fit, refusal
from tests.solver.test_searched import target

NUMBER, TOWN, TABLE = 'a"; DROP TABLE t; --', "to`wn\\ 100%s ?", 'new "rows'
LEVELS = ["O'Hara", "back\\slash'); --", "Ayr", "ayr", "Köln", 'say "so"\nnow']
TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.String: "TEXT", pl.Boolean: "BOOLEAN"}


def table(n, seed):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "id": np.arange(n),
            NUMBER: random.normal(size=n),
            "lasso_x1": random.integers(-5, 40, n),
            TOWN: random.choice([*LEVELS, "rare", "scarce"], n, p=[0.16] * 6 + [0.02] * 2),
            "code": random.integers(3, size=n),
            "member": random.random(n) < 0.5,
            "at": [datetime(1968, 1, 1) + timedelta(hours=int(hours)) for hours in random.integers(500_000, size=n)],
            "base": random.uniform(0.5, 2, n),
        }
    )
    a, at = pl.col(NUMBER), pl.col("at").dt
    signal = a.abs() + a * (pl.col(TOWN) == "Ayr") + pl.col("lasso_x1") / 20 + pl.col("member") + (pl.col("code") == 1)
    frame = frame.with_columns(y=signal + (at.month() < 3) + (at.weekday() == 2) + (at.hour() == 0) + at.year() / 50)
    gaps = [
        pl.when(pl.Series(random.random(n) > 0.05)).then(pl.col(name)).alias(name)
        for name in (NUMBER, TOWN, "at", "member")
    ]
    return frame.with_columns(gaps)


NEW = table(200, 1).drop("y")
NEW = NEW.with_columns(
    NEW[TOWN].scatter([0, 1, 2, 3, 4], ["unseen", "NA", " Ayr ", "AYR", "o'hara"]),
    NEW["lasso_x1"].scatter([5, 6], [-999, 1000]),
    NEW["code"].cast(pl.Float64).scatter([7], 9),
    NEW["at"].scatter([8, 9], [datetime(2000, 2, 29, 23, 59, 59), datetime(1900, 3, 1)]),
)
TERMS = {"curves": True, "interactions": True, "calendar": True}
CASES = {
    "plain": {"offset_column": "base"},
    "logged": {
        "log_target": True,
        "min_level_rows": 20,
        "interactions": [f"{NUMBER}*{TOWN}", "at*code"],
        **{"calendar": True},
    },
    **{family: {"family": family, **TERMS} for family in ("gaussian", "binomial", "multinomial", "gamma")},
    "poisson": {"family": "poisson", "exposure_column": "base", "curves": [NUMBER, "at"]},
    "tweedie": {"family": "tweedie", "offset_column": "base"},
    "cox": {"event_column": "died", "offset_column": "base", **TERMS},
}


@pytest.fixture(scope="module", params=CASES)
def model(request):
    frame, options = table(500, 0), CASES[request.param]
    kind = {"plain": "gaussian", "logged": "gamma", "tweedie": "poisson"}.get(request.param, request.param)
    y = target(kind, frame["y"].to_numpy(), np.random.default_rng(0))
    if kind == "multinomial":
        y = np.array(["it's", "b", "c"])[y.astype(int)]
    frame = frame.with_columns(y=y[:, 0], died=y[:, 1]) if kind == "cox" else frame.with_columns(y=pl.Series(y))
    return train(frame, target="y", exclude=["id"], categorical=["code"], na_values=[-999], lambda_=0.004, **options)


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.external)])
def database(request):
    """Its dialect, and a connection."""
    if request.param == "postgres":
        connection = psycopg.connect(
            request.getfixturevalue("postgres").new_database(), cursor_factory=psycopg.RawCursor
        )
    else:
        connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")
    with closing(connection):
        if request.param != "sqlite":
            connection.execute("SET TIME ZONE 'Asia/Kolkata'")
        yield request.param, connection


def run(database, model, frame, time_type="TIMESTAMP"):
    dialect, connection = database
    columns = ", ".join(
        '"{}" {}'.format(name.replace('"', '""'), TYPES.get(kind, time_type)) for name, kind in frame.schema.items()
    )
    connection.execute(f'CREATE TABLE "new ""rows" ({columns})')
    marks = ", ".join(f"${at + 1}" if dialect == "postgres" else "?" for at in range(frame.width))
    rows = [[str(cell) if isinstance(cell, datetime) else cell for cell in row] for row in frame.rows()]
    connection.cursor().executemany(f'INSERT INTO "new ""rows" VALUES ({marks})', rows)
    cursor = connection.execute(model.to_sql(dialect, TABLE, keep=["id"]))
    return dict(
        zip((column[0] for column in cursor.description), zip(*sorted(cursor.fetchall()), strict=True), strict=True)
    )


def test_it_matches_the_model(database, model):
    result, expected = run(database, model, NEW), model.predict_in_full(NEW)
    np.testing.assert_allclose(result["prediction"], expected["predictions"], rtol=1e-9, atol=1e-12)
    if model.classes:
        assert list(result["label"]) == expected["labels"]
    if model.family == "multinomial":
        np.testing.assert_allclose(result["probability_it's"], expected["probabilities"][:, 2], rtol=1e-9)


def test_the_other_dialects_parse_with_names_and_levels_intact(model):
    for dialect in ("mysql", "bigquery", "snowflake"):
        tree = sqlglot.parse_one(model.to_sql(dialect, f"sales.{TABLE}"), dialect=dialect)
        assert {NUMBER, TOWN, TABLE, "sales"} <= {name.this for name in tree.find_all(sqlglot.exp.Identifier)}
        assert set(LEVELS) <= {text.this for text in tree.find_all(sqlglot.exp.Literal)}


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_with_a_zone_is_that_moment(database, as_text):
    model = train(table(300, 0), target="y", exclude=["id"], calendar=True, lambda_=0.001)
    frame = NEW.with_columns(pl.col("at").dt.replace_time_zone("Etc/GMT+7"))
    result = run(database, model, frame, "TEXT" if as_text else "TIMESTAMPTZ")
    np.testing.assert_allclose(result["prediction"], model.predict_in_full(frame)["predictions"], rtol=1e-9)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_thousands_of_terms_and_text_in_place_of_numbers(database):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(6, 1500)), orient="row").with_row_index("id")
    model = train(frame.drop("id"), target="column_0", l1_ratio=0, lambda_=1)
    frame = frame.cast(pl.String).with_columns(column_1=pl.Series(["NA", "", " 1.5", None, "nan", "2"]))
    np.testing.assert_allclose(
        run(database, model, frame)["prediction"], model.predict_in_full(frame)["predictions"], rtol=1e-9
    )


def test_the_route(client):
    model = fit(client, name="in-sql")
    reply = client.get("/models/in-sql/sql", params={"table": "rows", "select": "1se"}).raise_for_status()
    rows = "WITH rows(x0, x1, x2, x3, x4) AS (VALUES (1, 2, NULL, 4, 5)) "
    with closing(sqlite3.connect(":memory:")) as connection:
        [(prediction,)] = connection.execute(rows + reply.text)
    request = {"model_id": "in-sql", "X": [[1, 2, None, 4, 5]], "select": "1se"}
    assert [prediction] == pytest.approx(answer(client.post("/predict", json=request))["predictions"], rel=1e-9)
    assert reply.headers["x-model-id"] == model["model_id"]
    refusal(client.get("/models/in-sql/sql?dialect=oracle"), 422, "dialect")
    refusal(client.get("/models/in-sql/sql?keep=Prediction"), 422, "of its own")
