"""Several real processes on one real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import wait_for
from tests.service.samples import answer, fit, refusal, regression, slow_fit

pytestmark = pytest.mark.external


@pytest.fixture
def replicas(start_server, postgres):
    url = postgres.new_database()
    with ThreadPoolExecutor() as pool:  # together, so that they race to create the tables
        return list(pool.map(lambda _: start_server(database_url=url), range(2)))


def predict(server, model):
    return server.client.post("/predict", json={"model_id": model["model_id"], "X": [[0] * 5]})


def running(replicas, job_id):
    """The replica that runs the job, then the other."""
    wait_for(lambda: answer(replicas[0].client.get(f"/jobs/{job_id}"))["progress"] > 0)
    return sorted(replicas, key=lambda server: -server.metric("lasso_fits_running"))


def test_a_model_and_its_deletion_reach_every_replica(replicas):
    one, other = replicas
    for _ in range(5):
        model = fit(one.client)
        assert answer(predict(other, model))["predictions"] == [model["intercept"]]
        assert one.client.delete(f"/models/{model['model_id']}").status_code == 204
        refusal(predict(other, model), 404)


def test_a_switch_reaches_every_replica_before_it_is_acknowledged(replicas):
    one, other = replicas
    first = fit(one.client, name="price")
    for _ in range(5):
        assert answer(predict(other, {"model_id": "price"}))["model_id"] == first["model_id"]
        latest = fit(one.client, name="price")
        assert answer(predict(other, {"model_id": "price"}))["model_id"] == latest["model_id"]
        answer(one.client.put("/names/price", json={"version": 1}))


def test_a_job_is_cancelled_from_another_replica_and_outlives_its_own(replicas):
    job_id = answer(replicas[0].client.post("/jobs", json=slow_fit()), 202)["job_id"]
    runner, other = running(replicas, job_id)
    answer(other.client.delete(f"/jobs/{job_id}"))
    wait_for(lambda: runner.metric("lasso_fits_running") == 0, 10)

    job_id = answer(other.client.post("/jobs", json=slow_fit(4)), 202)["job_id"]
    runner, other = running(replicas, job_id)
    runner.kill()
    assert other.finished_job(job_id)["status"] == "succeeded"
    assert other.metric('lasso_jobs_ended_total{outcome="succeeded"}') == 1


def test_a_lost_database_is_a_503_that_loses_nothing_and_passes(start_server, postgres):
    server = start_server(database_url=postgres.new_database())
    client, model = server.client, fit(server.client)
    job_id = answer(client.post("/jobs", json=slow_fit(2)), 202)["job_id"]
    postgres.crash()
    try:
        for reply in (client.get("/readyz"), client.post("/fit", json=regression()), predict(server, model)):
            refusal(reply, 503)
        answer(client.get("/healthz"))
        wait_for(lambda: server.metric("lasso_fits_running") == 0)
    finally:
        postgres.start()
    answer(client.get("/readyz"))
    assert answer(client.get(f"/models/{model['model_id']}")) == model
    assert server.finished_job(job_id)["status"] == "succeeded"
