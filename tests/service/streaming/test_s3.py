"""Sources in S3-compatible storage."""

import pytest

from tests.service.harness import Server
from tests.service.samples import refusal
from tests.service.streaming.cluster import DaskCluster
from tests.service.streaming.data import assert_same_model, messy, stream, write
from tests.service.streaming.flaky import flaky
from tests.service.streaming.seaweed import Seaweed

pytestmark = pytest.mark.external

ROOT = "s3://data/sales"


@pytest.fixture(scope="module")
def copies(root):
    (root / "s3").mkdir()
    for kind in ("parquet", "csv"):
        write(messy(), root / "s3", kind)
    return root / "s3"


@pytest.fixture(scope="module")
def s3(copies, tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("weed")) as running:
        for file in copies.iterdir():
            running.put(f"sales/2024/{file.name}", file.read_bytes())
        running.put("sales-private/secret.csv", b"x,y\n1,2\n")
        yield running


@pytest.fixture(scope="module")
def remote(s3, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("service"), source_roots=ROOT, env=s3.env) as running:
        yield running.client


@pytest.mark.parametrize("pattern", ["2024/*.parquet", "**/*.csv", "*/part-001.csv"])
def test_the_same_as_on_disk(remote, local, copies, pattern):
    assert_same_model(stream(remote, f"{ROOT}/{pattern}"), stream(local, copies / pattern.partition("/")[2]))


def test_workers_read_with_their_own_keys(s3, start_server, local, copies, tmp_path):
    with DaskCluster(tmp_path, env=s3.env) as cluster:
        service = start_server(source_roots=ROOT, dask_scheduler=cluster.address, env=s3.env)
        assert_same_model(stream(service.client, f"{ROOT}/2024/*.parquet"), stream(local, copies / "*.parquet"))


@pytest.mark.parametrize(
    "source", [f"{ROOT}-private/*", f"{ROOT}/../sales-private/*", f"{ROOT}*/*", "s3://other/sales/*"]
)
def test_leaving_the_root(remote, source):
    assert "secret" not in refusal(stream(remote, source), 403, "LASSO_SOURCE_ROOTS")


@pytest.mark.parametrize("faults", [[None], [None, 0, None, 0, 0, None], [7]], ids=["503", "several", "slow"])
def test_a_passing_fault_of_the_storage_is_outlasted(s3, start_server, local, copies, faults):
    with flaky(s3.env["LASSO_S3_ENDPOINT"], left := faults.copy()) as endpoint:
        service = start_server(source_roots=ROOT, env=s3.env | {"LASSO_S3_ENDPOINT": endpoint})
        assert_same_model(stream(service.client, f"{ROOT}/2024/*.parquet"), stream(local, copies / "*.parquet"))
    assert not left


def test_no_match(remote):
    refusal(stream(remote, f"{ROOT}/2025/*.csv"), 422, "no file matches")


def test_a_wrong_key(s3, start_server):
    service = start_server(source_roots=ROOT, env=s3.env | {"LASSO_S3_SECRET_KEY": "mistaken"})
    assert "mistaken" not in refusal(stream(service.client, f"{ROOT}/2024/*.csv"), 503, "LASSO_S3_")
