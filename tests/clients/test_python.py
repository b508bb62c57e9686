"""A client made by openapi-python-client gets what plain HTTP gets."""

import io
from importlib import import_module

import pytest

from tests.clients.programs import SPEC, run
from tests.service.harness import wait_for
from tests.service.samples import answer, as_csv, fit, regression, without_id

BODY = regression()


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("python-client")
    options = ["--meta=none", "--output-path=lasso_client", "--fail-on-warning"]
    run("openapi-python-client", "generate", "--path", SPEC, *options, cwd=directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        yield import_module("lasso_client")


@pytest.fixture(scope="module")
def models(package):
    return import_module("lasso_client.models")


@pytest.fixture(scope="module")
def call(package, keyed):
    """Calls an operation, named as `tag.operation_id`, and returns its parsed answer."""
    options = {"raise_on_unexpected_status": True, "httpx_args": {"trust_env": False}}
    with package.AuthenticatedClient(keyed.url, token=keyed.key, **options) as client:

        def call(operation, *arguments, **named):
            return (
                import_module(f"lasso_client.api.{operation}").sync_detailed(*arguments, client=client, **named).parsed
            )

        yield call


@pytest.fixture(scope="module")
def model(call, models):
    return call("fitting.fit", body=models.FitRequest(x=BODY["X"], y=BODY["y"]))


@pytest.fixture
def file(package):
    return import_module("lasso_client.types").File(io.BytesIO(as_csv(BODY)), "table.csv", "text/csv")


def test_a_json_fit_gives_the_whole_document(keyed, model):
    assert model.coefficients["x0"] == pytest.approx(3, abs=0.5)
    assert model.to_dict() == answer(keyed.client.get(f"/models/{model.model_id}"))
    assert without_id(model.to_dict()) == without_id(fit(keyed.client, BODY))


def test_rows_may_be_records_with_text_and_gaps(call, models, keyed):
    rows = [{"dose": row[0] if i else None, "site": "ab"[row[1] > 0]} for i, row in enumerate(BODY["X"])]
    records = [models.FitRequestRecord.from_dict(row) for row in rows]
    model = call("fitting.fit", body=models.FitRequest(x=records, y=BODY["y"]))
    assert without_id(model.to_dict()) == without_id(fit(keyed.client, BODY, X=rows))
    assert [type(column) for column in model.inputs.columns] == [models.NumberColumn, models.CategoryColumn]


def test_names_kept_columns_and_explanations(call, models, file):
    first = call("fitting.fit", body=models.FitRequest(x=BODY["X"], y=BODY["y"], name="house-price", curves=True))
    second = call(
        "fitting.fit", body=models.FitForm(file=file, target="y", name="house-price", curves=["x0"], interactions=True)
    )
    listed = call("names.list_names", limit=1000).names  # other tests leave names on this service too
    assert [name.model_id for name in listed if name.name == "house-price"] == [second.model_id]
    assert call("names.switch_name", "house-price", body=models.Switch(version=1)).model_id == first.model_id
    found = call(
        "predicting.predict", body=models.PredictRequest(x=BODY["X"], model_id="house-price", keep=["x0"], explain=True)
    )
    assert (found.model_id, found.kept["x0"]) == (first.model_id, [row[0] for row in BODY["X"]])
    assert found.baseline + sum(found.contributions[0].to_dict().values()) == pytest.approx(found.predictions[0])
    assert call("models.get_sql", "house-price@2").startswith("SELECT")


def test_a_matrix_may_be_sparse(call, models):
    matrix = models.CsrMatrix(shape=[3, 1], indptr=[0, 0, 1, 2], indices=[0, 0], data=[1, 2])
    model = call("fitting.fit", body=models.FitRequest(x=matrix, y=[1, 3, 5], lambda_=0))
    assert (model.intercept, model.coefficients["x0"]) == pytest.approx((1, 2))


def test_an_upload_carries_every_kind_of_option(call, models, keyed, file):
    form = models.FitForm(
        file=file,
        target="y",
        exclude=["x4"],
        standardize=False,
        select=models.FitFormSelect("1se"),
        l1_ratios=[0.5, 1.0],
        penalty_factors=models.FitFormPenaltyFactors.from_dict({"x2": 0}),
        fold_ids=[row % 3 for row in range(60)],
    )
    options = {name: value for name, value in form.to_dict().items() if name not in ("file", "target")}
    expected = fit(keyed.client, BODY, **options)
    assert call("fitting.fit", body=form).coefficients.to_dict() == pytest.approx(expected["coefficients"])


def test_predictions_come_from_rows_files_and_inline_models(call, models, model, file):
    coefficients = [model.coefficients.to_dict().get(name, 0) for name in model.feature_names]
    expected = [model.intercept + sum(b * x for b, x in zip(coefficients, row, strict=True)) for row in BODY["X"]]
    for body in (
        models.PredictRequest(x=BODY["X"], model_id=model.model_id),
        models.PredictRequest(x=BODY["X"], model=model),
        models.PredictForm(file=file, model_id=model.model_id, interval=0.9),
        models.PredictForm(file=file, model=model),
    ):
        assert call("predicting.predict", body=body).predictions == pytest.approx(expected)


def test_a_model_is_scored_imported_listed_reported_and_deleted(call, models, model, file):
    copy = call("models.import_model", body=model).model_id
    assert call("predicting.score", body=models.ScoreForm(file=file, model_id=copy, target="y")).r2 == pytest.approx(
        model.r2
    )
    assert [listed.model_id for listed in call("models.list_models", limit=1).models] == [copy]
    assert "<html" in call("models.get_report", copy)
    assert call("models.delete_model", copy) is None
    assert call("models.get_model", copy).status == 404


def test_a_model_may_come_without_its_path(call, models):
    short = call("fitting.fit", body=models.FitRequest(x=BODY["X"], y=BODY["y"], path=False))
    assert "path" not in short.to_dict()
    assert call("models.get_model", short.model_id, path=False).to_dict() == short.to_dict()
    assert short.lambda_ in call("models.get_model", short.model_id).path.lambdas
    predicted = call("predicting.predict", body=models.PredictRequest(x=[[0] * 5], model=short))
    assert predicted.predictions == [short.intercept]


def test_a_job_is_started_once_and_polled(call, models, model, file):
    form = models.FitForm(file=file, target="y")
    job_id = call("jobs.create_job", body=form, idempotency_key="once").job_id
    assert call("jobs.create_job", body=form, idempotency_key="once").job_id == job_id
    wait_for(lambda: call("jobs.get_job", job_id).status not in ("queued", "running"))
    fitted = call("models.get_model", call("jobs.get_job", job_id).model_id)
    assert fitted.coefficients.to_dict() == pytest.approx(model.coefficients.to_dict())


def test_an_error_is_a_problem(call, models, file):
    problem = call("fitting.fit", body=models.FitForm(file=file, target="price"))
    assert isinstance(problem, models.Problem)
    assert problem.status == 422
    assert "price" in problem.detail


def test_classes_and_survival_carry_their_outputs(call, models, keyed):
    labels = [["low", "mid", "top"][int(y > 0) + int(y > 2)] for y in BODY["y"]]
    model = call("fitting.fit", body=models.FitRequest(x=BODY["X"], y=labels))
    assert model.to_dict() == answer(keyed.client.get(f"/models/{model.model_id}"))
    predicted = call("predicting.predict", body=models.PredictRequest(x=[[9, -9, 0, 0, 0]], model=model))
    assert (model.classes, predicted.labels) == (["low", "mid", "top"], ["top"])
    assert sum(predicted.probabilities[0]) == pytest.approx(1)
    assert call("predicting.score", body=models.ScoreRequest(x=BODY["X"], y=labels, model=model)).accuracy > 0.7

    rows, times = [[*row, at % 3 > 0] for at, row in enumerate(BODY["X"])], [20 - y for y in BODY["y"]]
    cox = call("fitting.fit", body=models.FitRequest(x=rows, y=times, event_column="x5"))
    [[early, late]] = call(
        "predicting.predict", body=models.PredictRequest(x=[[0] * 5], model=cox, times=[0, 20])
    ).survival
    assert early == 1 > late
    assert cox.cv.concordance > 0.8
