"""The same fits on a real Dask scheduler with two worker processes."""

import signal
import socket

import pytest

from tests.service.harness import Server, wait_for
from tests.service.samples import answer, refusal, without_id
from tests.service.streaming.cluster import DaskCluster
from tests.service.streaming.data import assert_same_model, messy, plain, stream, upload, write


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture(scope="module")
def service(cluster, root, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service"), source_roots=root, dask_scheduler=cluster.address) as running:
        yield running


@pytest.fixture(scope="module")
def many_files(root):
    """Enough tasks for a job to be caught in the middle."""
    (root / "many").mkdir()
    return write(plain(20_000), root / "many", files=200)


def under_way(service, source):
    """Start a job, and return its id once some of the rows are read."""
    job_id = answer(stream(service.client, source, "/jobs"), 202)["job_id"]
    wait_for(lambda: answer(service.client.get(f"/jobs/{job_id}"))["progress"] > 0.02)
    return job_id


def has_tasks(client):
    return any(client.processing().values()) or any(client.has_what().values())


@pytest.mark.parametrize("kind", ["parquet", "csv"])
@pytest.mark.parametrize("options", [{}, {"group_column": "family", "weight_column": "weight"}], ids="-".join)
def test_upload_streaming_and_cluster_agree(service, local, directory, kind, options):
    frame, options = messy(), options | {"lambda_min_ratio": 0.02, "tol": 1e-10}
    source = write(frame, directory, kind, files=5)
    reply = stream(service.client, source, **options)
    assert without_id(answer(reply)) == without_id(answer(stream(local, source, **options)))
    assert_same_model(reply, upload(local, frame if kind == "parquet" else frame.write_csv().encode(), **options))


def test_bad_files_fail_the_job_by_name(service, directory):
    source = write(plain(90), directory)
    for spoil, cause in (
        (plain(9, 5).write_parquet, "adds 'x4'"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "damaged"),
    ):
        spoil(directory / "part-002.parquet")
        job = service.finished_job(answer(stream(service.client, source, "/jobs"), 202)["job_id"])
        assert job["status"] == "failed"
        assert cause in job["error"]["detail"]
        assert "part-002.parquet" in job["error"]["detail"]


def test_cancelling_frees_the_cluster(service, cluster, many_files):
    job_id = under_way(service, many_files)
    for worker in cluster.workers:
        worker.send_signal(signal.SIGSTOP)  # so that the job cannot end by itself
    try:
        with cluster.client() as client:
            wait_for(lambda: has_tasks(client))
            assert answer(service.client.delete(f"/jobs/{job_id}"))["status"] == "cancelled"
            wait_for(lambda: not has_tasks(client) and not service.metric("lasso_fits_running"))
    finally:
        for worker in cluster.workers:
            worker.send_signal(signal.SIGCONT)


def test_a_killed_worker_changes_nothing(service, cluster, local, many_files):
    job_id, victim = under_way(service, many_files), cluster.workers[0]
    victim.kill()
    assert answer(service.client.get(f"/jobs/{job_id}"))["status"] == "running"
    model = service.client.get(f"/models/{service.finished_job(job_id)['model_id']}")
    assert without_id(answer(model)) == without_id(answer(stream(local, many_files)))


def test_a_lost_scheduler_fails_the_job(start_server, root, many_files, tmp_path):
    with DaskCluster(tmp_path, workers=1) as cluster:
        service = start_server(source_roots=root, dask_scheduler=cluster.address)
        job_id = under_way(service, many_files)
        cluster.scheduler.kill()
        job = service.finished_job(job_id)
    assert job["status"] == "failed"
    assert "Dask scheduler was lost" in job["error"]["detail"]


def test_a_scheduler_that_is_not_there(start_server, root, many_files):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        service = start_server(source_roots=root, dask_scheduler=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")
        refusal(stream(service.client, many_files), 503, "cannot be reached", "LASSO_DASK_SCHEDULER")
