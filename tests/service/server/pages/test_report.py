"""What the report says, read from its HTML."""

import hashlib
import re
import subprocess
import sys
from base64 import b64encode

import numpy as np
import pytest

from tests.service.samples import answer, fit, refusal, regression, without_id
from tests.service.server.pages.reading import Report
from tests.service.server.pages.samples import HOSTILE, hostile_model


def test_the_headline_has_the_models_figures_and_every_warning(client):
    body = regression()
    model = fit(client, body | {"X": [[*row, 1, "ab"[at % 2]] for at, row in enumerate(body["X"])]}, select="1se")
    text = Report(client, model).text
    assert f"Penalty λ {model['lambda']:.3g} The largest λ within one standard error" in text
    assert f"Features kept {len(model['coefficients'])} of 7" in text
    assert f"Cross-validated R² {model['cv']['r2']:.3f}" in text
    assert f"Training R² {model['r2']:.3f}" in text
    assert "Solver It converged" in text
    assert len(model["warnings"]) >= 2
    assert all(warning["message"] in text for warning in model["warnings"])


def test_the_charts_name_the_features_and_put_each_mark_at_its_lambda(client):
    model = fit(client, regression(columns=30))
    wide, narrow = Report(client, model).charts
    assert {"x0", "x1", "min", "1se", "Features kept", "this model"} <= wide.keys() & narrow.keys()

    def place(label):
        return float(wide[label]["x"])

    decade = place("0.01") - place("0.1")
    for label, lambda_, offset in (("min", model["cv"]["lambda_min"], 4), ("1se", model["cv"]["lambda_1se"], -4)):
        assert place(label) - offset == pytest.approx(place("0.1") + decade * np.log10(0.1 / lambda_), abs=0.1)


def test_the_bars_are_the_standardised_path_of_kept_and_dropped_features_alike(client):
    body = regression(select="1se")
    X = np.array(body["X"]) * [1000, 0.01, 7, 1, 300]
    model = fit(client, body | {"X": X.tolist()})
    path = np.zeros((len(model["path"]["lambdas"]), 5))
    for row, point in zip(path, model["path"]["coefficients"], strict=True):
        row[point["indices"]] = point["values"]
    slider = Report(client, model).data["slider"]
    columns = [int(feature["name"][1:]) for feature in slider["features"]]
    assert len(model["coefficients"]) < len(columns) == 5
    assert columns[:2] == [0, 1]
    assert slider["lambdas"][slider["own"]] == pytest.approx(model["lambda"], rel=1e-5)
    assert np.array(slider["bars"])[:, :, 1] == pytest.approx((path * X.std(axis=0))[:, columns], rel=1e-5)


def test_of_many_features_each_stop_has_bars_for_its_own_largest(client):
    model = fit(client, regression(80, 300), n_lambdas=30)
    slider = Report(client, model).data["slider"]
    for bars, point in zip(slider["bars"], model["path"]["coefficients"], strict=True):
        sizes = np.abs(point["values"]) * np.take(model["scales"], point["indices"])
        largest = [f"x{point['indices'][at]}" for at in np.argsort(-sizes)[:20]]
        assert [slider["features"][feature]["name"] for feature, _ in bars] == largest


def test_the_table_has_both_scales_the_half_samples_and_the_stand_ins(client):
    body = regression(select="1se", stability=True)
    model = fit(client, body | {"X": [[*row, row[0] + 0.2 * row[1]] for row in body["X"]]})
    rows = Report(client, model).data["rows"]
    assert {row[0]: row[1] for row in rows} == model["coefficients"]
    assert any(row[5] for row in rows)
    for name, _, standardized, share, _, stand_ins, _ in rows:
        assert standardized == pytest.approx(model["standardized_coefficients"][name], rel=1e-5)
        assert (share, stand_ins) == tuple(model["selection"][name][key] for key in ("probability", "stand_ins"))


@pytest.mark.parametrize(
    ("options", "words", "has_charts"),
    [
        ({}, ["Lasso on 60 rows and 5 features", "it is zero at every larger λ"], True),
        ({"lambda": 0.5}, ["Penalty λ 0.5 Fixed in the request", "Not cross-validated", "no error curve"], True),
        ({"lambda": 0}, ["Least squares on 60 rows", "Penalty λ 0 ", "λ = 0 has no place on a log scale"], True),
        ({"lambda": 99}, ["0 of 5", "No feature is kept at this λ, so every prediction is"], False),
        ({"max_features": 0}, ["0 of 5", "uses no feature", "Try another λ"], True),
        ({"lambdas": [50, 40]}, ["0 of 5"], True),
        ({"lambdas": [0.5]}, ["The path has a single λ", "2 of 5"], False),
        ({"lambdas": [0.5, 0]}, ["set apart at the end"], True),
        ({"y": [4.5] * 60}, ["Undefined for a constant target", "every prediction is 4.5"], False),
        ({"relax": True}, ["Lasso, relaxed, on", "before relaxing"], True),
        ({"select": "aic"}, ["The least AIC", "Not cross-validated"], True),
        ({"select": "1se", "cv_folds": 4}, ["within one standard error of the least error, in 4-fold"], True),
        ({"l1_budget": 2}, ["Set by the L1 budget"], True),
        ({"l1_ratio": 0}, ["Ridge regression", "All 5 None is zero"], True),
        ({"l1_ratio": 0.5}, ["Elastic net (L1 share 0.5)"], True),
        ({"y": (np.array(regression()["X"])[:, 0] * 1e-40).tolist()}, ["Cross-validated R² 1.000"], True),
    ],
)
def test_every_kind_of_model_makes_sense(client, options, words, has_charts):
    model = fit(client, **options)
    report = Report(client, model)
    assert [phrase for phrase in words if phrase not in report.text] == []
    assert not re.search(r"\b(nan|inf|null)\b|None(?! is)", report.text)
    assert len(report.charts) == 2 * has_charts
    assert all(("min" in labels) == bool(model["cv"]) for labels in report.charts)


def test_an_imported_model_may_lack_what_is_optional_and_hold_extremes(client):
    model = without_id(fit(client))
    del model["scales"], model["chosen_by"], model["relax_gamma"]
    model["cv"]["mse"][:3] = None, 1.7e308, -1.7e308
    model["path"]["coefficients"][-1]["values"][:2] = 1.7e308, -1.7e308
    model["path"]["lambdas"][0], model["path"]["lambdas"][-1] = 1.7e308, 5e-324
    report = Report(client, answer(client.post("/models", json=model | {"selection": {}, "converged": False}), 201))
    assert "Doubts The fit, or one of its folds, did not converge." in report.text
    assert "Coefficients" in report.charts[0]  # and not "Standardised coefficients"


def test_names_stay_text(client):
    report = Report(client, hostile_model(client))
    assert "What predicts “ <b>y</b> ”" in report.text
    assert len(report.scripts) == 2
    assert "img" not in dict(report.tags)
    assert sorted(row[0] for row in report.data["rows"]) == sorted(HOSTILE)
    short = {name for name in HOSTILE if len(name) <= 24 and name.isprintable()}
    assert len(short) == 7
    assert short <= report.charts[0].keys()


def test_it_loads_nothing_and_carries_a_policy_that_admits_only_its_script(client):
    report = Report(client, fit(client))
    policy = report.reply.headers["content-security-policy"]
    digest = b64encode(hashlib.sha256(report.scripts[1].encode()).digest()).decode()
    assert policy.startswith("default-src 'none';")
    assert f"script-src 'sha256-{digest}';" in policy
    assert ("meta", {"http-equiv": "Content-Security-Policy", "content": policy}) in report.tags
    links = [value for _, named in report.tags for name, value in named.items() if name.endswith(("src", "href"))]
    assert all(link.startswith(("#", "data:")) for link in links)
    ids = [named["id"] for _, named in report.tags if "id" in named]
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize(("padding", "whole"), [(27, True), (200, False)])
def test_twenty_thousand_coefficients_stay_under_three_megabytes(client, padding, whole):
    names = [f"feature_{number}" + "x" * padding for number in range(20_000)]
    model = fit(client, regression(6, 20_000), columns=names, l1_ratio=0, n_lambdas=5, cv_folds=2)
    report = Report(client, model)
    assert len(report.reply.content) < 3_000_000
    assert (len(report.data["rows"]) == 20_000) == whole
    assert ("hold the largest" in report.text) != whole == report.data["absent"]["whole"]


def test_a_long_path_is_thinned_but_keeps_its_ends_and_its_marks(client):
    model = fit(client, n_lambdas=3000)
    slider, lambdas, cv = Report(client, model).data["slider"], model["path"]["lambdas"], model["cv"]
    assert len(slider["lambdas"]) < 410
    kept = [slider["lambdas"][stop] for stop in (0, -1, slider["marks"]["min"], slider["marks"]["1se"])]
    assert kept == pytest.approx([lambdas[0], lambdas[-1], cv["lambda_min"], cv["lambda_1se"]], rel=1e-5)


def test_an_unknown_model_is_a_404(client):
    refusal(client.get("/models/nothing/report"), 404, "nothing")


def test_starting_does_not_load_the_chart_library():
    check = "import sys, service.server.main; print({'service.model.report', 'matplotlib', 'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "{'service.model.report'}"
