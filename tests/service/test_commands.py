"""The command line, run as its users run it."""

import json
import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from service import Model, train
from service.options import FitOptions
from tests.service.harness import ROOT
from tests.service.test_terms import table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    table(200).with_row_index("id").write_csv(folder / "rows.csv")
    return folder


def run(folder, *arguments, status=0, **streams):
    command, env = [sys.executable, "-m", "service", *arguments], os.environ | {"PYTHONPATH": str(ROOT)}
    ended = subprocess.run(
        command, cwd=folder, env=env, text=True, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    )
    assert ended.returncode == status, ended.stderr
    return ended


@pytest.fixture(scope="module")
def fitted(folder):
    flags = "--target y --select 1se --curves --interactions a*b --standardize false --na-values -200 --holdout 0.2"
    saving = "--output model.json --report report.html"
    return run(folder, "fit", "rows.csv", *flags.split(), "--penalty_factors", '{"b": 0}', *saving.split())


def test_fit_saves_the_librarys_model_and_prints_its_doubts(folder, fitted):
    model = Model.from_json((folder / "model.json").read_bytes())
    options = {"target": "y", "select": "1se", "curves": True, "interactions": ["a*b"], "standardize": False}
    options |= {"na_values": ["-200"], "holdout": 0.2, "penalty_factors": {"b": 0}}
    assert (model.provenance.options, model.provenance.file_name) == (options, "rows.csv")
    assert model.coefficients == train(folder / "rows.csv", **options).coefficients
    assert all(words in fitted.stdout for words in ("Holdout R²", "Leading coefficients", "Doubt (row_counter)"))
    assert not fitted.stderr
    assert run(folder, "report", "model.json").stdout == (folder / "report.html").read_text()


def test_a_model_saved_without_its_path_predicts_but_has_no_report(folder):
    run(folder, "fit", "rows.csv", "--target", "y", "--path", "false", "--output", "short.json")
    assert "path" not in json.loads((folder / "short.json").read_text())
    predicted = pl.read_csv(run(folder, "predict", "short.json", "rows.csv").stdout.encode())
    assert predicted["prediction"].to_numpy() == pytest.approx(
        train(folder / "rows.csv", target="y").predict(folder / "rows.csv")
    )
    assert "path=false" in run(folder, "report", "short.json", status=1).stderr


def test_predict_score_and_sql_agree(folder, fitted):
    rows = pl.read_csv(folder / "rows.csv")
    predicted = pl.read_csv(run(folder, "predict", "model.json", "rows.csv", "--keep", "id").stdout.encode())
    assert predicted["id"].to_list() == list(range(200))
    run(folder, "predict", "model.json", "rows.csv", "--explain", "--output", "answer.json")
    assert json.loads((folder / "answer.json").read_text())["predictions"] == predicted["prediction"].to_list()
    mse = ((predicted["prediction"] - rows["y"]) ** 2).mean()
    assert ["mse", f"{mse:.6g}"] in map(str.split, run(folder, "score", "model.json", "rows.csv").stdout.splitlines())
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_pandas().to_sql("data", connection)
        np.testing.assert_allclose(
            np.ravel(connection.execute(run(folder, "sql", "model.json").stdout).fetchall()), predicted["prediction"]
        )


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("fit rows.csv --target yy", "there is no column 'yy'; did you mean 'y'?"),
        ("fit rows.csv --target y --lambda 1 --cv-folds 3", "lambda cannot be combined with cv_folds"),
        ("fit rows.csv --target y --lower-bounds a", "JSON object"),
        ("fit rows.csv --target y --output rows.csv", "would be overwritten"),
        ("fit rows.csv --target y --output absent/model.json", "folder does not exist"),
        ("fit absent.csv --target y", "absent.csv"),
        ("predict rows.csv rows.csv", "not valid JSON"),
    ],
)
def test_a_fault_ends_it_with_one_line(folder, arguments, says):
    assert [says in line for line in run(folder, *arguments.split(), status=1).stderr.splitlines()] == [True]


def test_a_private_file_stays_private_when_it_is_replaced(folder, fitted):
    (query := folder / "private.sql").touch(0o600)
    run(folder, "sql", "model.json", "--output", query.name)
    assert (query.read_text()[:6], query.stat().st_mode & 0o777) == ("SELECT", 0o600)


def test_help_comes_from_the_declarations(folder):
    text = "".join(run(folder, "fit", "--help").stdout.split())
    assert all("".join(FitOptions.model_fields[name].description.split()) in text for name in ("relax", "holdout"))


def test_a_terminal_is_shown_progress(folder):
    ours, theirs = pty.openpty()
    run(folder, "fit", "rows.csv", "--target", "y", "--curves", "--interactions", "--stability", stderr=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert "Fitting… ".encode() in terminal.read(4096)
