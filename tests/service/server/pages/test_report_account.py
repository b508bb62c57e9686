"""What the report says of how its model was made, and of how far to trust it."""

import math

import numpy as np
import pytest

from tests.service.samples import answer, as_csv, fit, regression, without_id
from tests.service.server.pages.reading import Report

BODY = regression()
SPREAD = BODY | {"y": (np.array(BODY["X"]) @ [3, -2, 2, 1, 1]).tolist()}  # every feature counts
KEYED = BODY | {"X": [[*row, at % 6] for at, row in enumerate(BODY["X"])]}
NOISE = regression(seed=1) | {"y": BODY["y"]}
WIDE = regression(20, 30)


def as_first_released(client, model):
    """The model, stored again without its options and its warnings' levels."""
    old = without_id(model)
    old["warnings"] = [{"code": one["code"], "message": one["message"]} for one in model["warnings"]]
    return answer(client.post("/models", json=old), 201)


@pytest.mark.parametrize(
    ("body", "options", "said", "unsaid"),
    [
        (BODY, {}, ["The least error, in 10-fold cross-validation"], ["among", "shuffled"]),
        (SPREAD, {"max_features": 3}, ["The least error among models with at most 3 features, in 10-fold"], []),
        (SPREAD, {"max_features": 1, "select": "1se"}, ["least among models with at most 1 feature at min"], []),
        (SPREAD, {"max_features": 2, "select": "bic"}, ["The least BIC among models with at most 2"], ["extended"]),
        (WIDE, {"select": "bic"}, ["The least extended BIC", "half the rows"], ["Typical error"]),
        (WIDE, {"select": "aic"}, ["The least corrected AIC"], []),
        (KEYED, {"time_column": "x5"}, ["in 5 time-ordered folds", "Each period of 'x5'"], ["-fold"]),
        (KEYED, {"group_column": "x5"}, ["in 6 folds of whole groups", "the same 'x5'"], []),
        (KEYED, {"fold_column": "x5"}, ["in 6 given folds"], []),
        (BODY, {"fold_ids": [-1, 0] * 30}, ["on one validation split"], ["1se", "standard error"]),
        (BODY, {"lambdas": [0.5]}, ["The only λ on the path"], ["least error"]),
        (BODY, {"l1_budget": 99}, ["No penalty was needed"], ["Set by"]),
        (BODY, {"l1_ratios": [0.5, 1]}, ["Of the L1 shares that were tried"], []),
        (BODY, {"relax": True}, ["blends the two fits", "of the shrinkage remains"], []),
        (BODY, {"positive": True, "fit_intercept": False}, ["could be negative", "No intercept was fitted"], []),
        (BODY, {"standardize": False}, ["penalised in their own units"], ["Standardised"]),
        (BODY, {"l1_ratio": 0}, [], ["Enters at λ", "stability", "dropped"]),
    ],
)
def test_it_says_how_lambda_was_chosen_and_nothing_that_does_not_apply(client, body, options, said, unsaid):
    report = Report(client, fit(client, body, **options))
    assert [phrase for phrase in said if phrase not in report.text] == []
    assert [phrase for phrase in unsaid if phrase in report.text] == []


def test_it_says_what_was_left_out(client):
    model = fit(client, y=[None, None, *BODY["y"][2:]], exclude=["x4"], holdout=0.25, max_features=2)
    text = Report(client, model).text
    assert f"Rows left out {model['warnings'][0]['message']} The holdout has 14 rows." in text
    assert "Columns left out 'x4'. Features dropped 'x2', 'x3'." in text


def test_the_error_is_in_the_targets_units(client):
    model = fit(client, y=[100 * y for y in BODY["y"]])
    assert f"Typical error ±{math.sqrt(min(model['cv']['mse'])):.0f} " in Report(client, model).text
    logged = {"y": np.exp(BODY["y"]).tolist(), "log_target": True}
    model = fit(client, **logged)
    assert f"Typical error ×{math.exp(math.sqrt(min(model['cv']['mse']))):.4g} " in Report(client, model).text
    model = fit(client, **logged, holdout=0.2)
    shown = Report(client, model).text.partition("Typical error ±")[2].split()[0]
    assert float(shown.replace(",", "")) == pytest.approx(math.sqrt(model["holdout"]["mse"]), rel=0.01)


@pytest.mark.parametrize("family", ["poisson", "tweedie", "gamma"])
def test_the_error_of_counts_and_amounts_is_that_of_the_folds_predictions(client, family):
    X, y, folds = np.array(BODY["X"]), np.exp(np.array(BODY["y"]) / 4), np.arange(60) % 3
    X = np.column_stack((X, 1 + np.arange(60) % 4))
    options = {"family": family, "exposure_column": "x5", "lambdas": [0.05], "tol": 1e-9}
    model, errors = fit(client, X=X.tolist(), y=y.tolist(), fold_ids=folds.tolist(), **options), []
    for out in (folds == k for k in range(3)):
        rest = fit(client, X=X[~out].tolist(), y=y[~out].tolist(), **options)
        rows = {"model_id": rest["model_id"], "X": X[out].tolist()}
        errors.append(np.abs(answer(client.post("/predict", json=rows))["predictions"] - y[out]).mean())
        assert answer(client.post("/score", json=rows | {"y": y[out].tolist()}))["mae"] == pytest.approx(errors[-1])
    assert model["cv"]["mae"] == pytest.approx(np.mean(errors), rel=1e-5)
    assert f"Typical error ±{np.mean(errors):.3g} " in Report(client, model).text


def test_a_model_of_noise_opens_with_its_doubt(client):
    model = answer(client.post("/fit", files={"file": as_csv(NOISE)}, data={"target": "y"}))
    text = Report(client, model).text
    assert f"A model of “ y ” Lasso on 60 rows and 5 features Doubts {model['warnings'][0]['message']}" in text
    assert "Optimal" not in text


def test_a_failed_holdout_is_a_doubt_without_a_warning(client):
    model = fit(client, NOISE, holdout=0.5, **{"lambda": 0})
    assert model["warnings"] == []
    assert "Doubts The model does not beat one without features on the holdout." in Report(client, model).text


def test_a_model_of_the_first_release_claims_only_what_its_document_shows(client):
    body = SPREAD | {"X": [[*row, "ab"[row[0] > 0]] for row in SPREAD["X"]]}
    model = fit(client, body, max_features=3, standardize=False)
    text = Report(client, as_first_released(client, model)).text
    assert f"The least error among models with at most {len(model['coefficients'])} features" in text
    assert f"Warnings {model['warnings'][0]['message']}" in text
    assert not {"Doubts", "Notes", "Standardised"} & set(text.split())
    text = Report(client, as_first_released(client, fit(client, SPREAD, select="bic", max_features=2))).text
    assert "Chosen by the BIC" in text
    assert "least" not in text


def test_an_imported_model_may_record_any_options(client):
    model = fit(client)
    model["provenance"]["options"] = dict.fromkeys(("max_features", "time_column", "l1_ratios", "skip_rows"), 1.5)
    assert "The least error, in" in Report(client, answer(client.post("/models", json=model), 201)).text
