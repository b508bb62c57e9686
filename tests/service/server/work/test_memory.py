"""The memory ledger, alone and in a real process."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Barrier, Event

import numpy as np
import orjson
import pytest
from scipy import sparse

from service.errors import Busy, TooLarge
from service.server.work.memory import Memory, Reservation
from tests.service.harness import Server, wait_for
from tests.service.samples import answer, refusal, regression
from tests.service.streaming.data import assert_same_model, plain, stream

MB = 1 << 20


def test_what_can_never_fit_is_told_from_what_cannot_fit_now():
    memory = Memory(100 * MB)
    with Reservation(memory) as first, Reservation(memory) as second:
        first.grow_to(60 * MB)
        with pytest.raises(Busy):
            second.grow_to(50 * MB)
        with pytest.raises(TooLarge):
            second.grow_to(101 * MB)
        second.grow_to(40 * MB)
    assert memory.reserved == 0


def test_a_fit_waits_for_another_to_free_its_memory():
    memory, waiting = Memory(100 * MB), Event()
    with ThreadPoolExecutor() as pool, Reservation(memory) as second, second.working(waiting.set):
        with Reservation(memory) as first, first.working():
            first.grow_to(60 * MB)
            admitted = pool.submit(second.grow_to, 70 * MB)
            assert waiting.wait(30)
            assert not admitted.done()
        admitted.result(30)
        assert memory.reserved == 70 * MB


def test_a_fit_does_not_wait_for_memory_that_a_queued_request_holds():
    memory = Memory(100 * MB)
    with Reservation(memory) as queued, Reservation(memory) as running, running.working(pytest.fail):
        queued.grow_to(60 * MB)
        with pytest.raises(Busy):
            running.grow_to(70 * MB)


@pytest.mark.parametrize("fits", [2, 4])
def test_fits_that_would_wait_for_each_other_all_finish(fits):
    memory, together = Memory(100 * MB), Barrier(fits)

    def fit(_):
        starts = count()

        def work():
            own.grow_to(90 * MB // fits)
            if next(starts) == 0:
                together.wait(30)
            own.grow_to(90 * MB)

        with Reservation(memory) as own, own.working(lambda: None):
            own.giving_way(work)
            return own.size

    with ThreadPoolExecutor(fits) as pool:
        assert list(pool.map(fit, range(fits), timeout=60)) == [90 * MB] * fits
    assert memory.reserved == 0


def test_waiting_bodies_leave_room_to_work():
    memory = Memory(400 * MB)
    with Reservation(memory) as first, Reservation(memory) as second:
        first.hold_body(60 * MB)
        with pytest.raises(Busy):
            second.hold_body(41 * MB)
        with first.working():
            first.grow_to(240 * MB)
            second.hold_body(100 * MB)


def test_an_owner_leaves_a_share_of_what_is_free_to_the_others():
    memory = Memory(160 * MB, share=0.75)
    with Reservation(memory, "ann") as first, Reservation(memory, "ann") as second, Reservation(memory, "bob") as other:
        first.grow_to(120 * MB)
        with pytest.raises(Busy):
            second.grow_to(2 * MB)
        other.grow_to(30 * MB)
        with pytest.raises(Busy):
            other.grow_to(31 * MB)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A service with the budget of a 1 GiB container, and a directory of sources."""
    directory = tmp_path_factory.mktemp("small")
    with Server(directory, memory_bytes="468MiB", cores=2, source_roots=directory) as server:
        yield server, directory


def test_two_sources_that_do_not_fit_together_take_turns(small):
    server, directory = small
    frame = plain(20_000, 700).with_columns(group=np.arange(20_000) % 50)
    frame.write_parquet(directory / "wide.parquet", row_group_size=20_000)
    with ThreadPoolExecutor() as pool:
        asked = {"group_column": "group", "n_lambdas": 5, "lambda_min_ratio": 0.1}
        replies = list(pool.map(lambda _: stream(server.connect(), directory / "wide.parquet", **asked), "12"))
    assert sum(server.reserved(reply) for reply in replies) > 468 * MB
    assert_same_model(*replies)


@pytest.mark.parametrize("name", ["short.csv", "short.csv.gz", "short.parquet"])
def test_a_short_source_reserves_little(small, name):
    (server, directory), frame = small, plain(200, 300)
    text = frame.write_csv().encode()
    (directory / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    if name.endswith("parquet"):
        frame.write_parquet(directory / name)
    assert server.reserved(stream(server.client, directory / name)) < 100 * MB


def test_a_sparse_elastic_net_reserves_for_the_features_that_it_uses(small):
    server, _ = small
    X = sparse.random_array((300, 2**17), density=1e-4, format="csr", rng=0)
    rows = {"shape": X.shape, **{part: getattr(X, part).tolist() for part in ("indptr", "indices", "data")}}
    assert server.reserved(server.client.post("/fit", json=regression(300, X=rows, l1_ratio=0.9))) < 200 * MB


@pytest.mark.parametrize("options", [{"relax": True}, {"select": "aic", "y": [0, 1] * 15}], ids=["relax", "aic"])
def test_a_gram_matrix_past_the_budget_is_refused(small, options):
    refusal(small[0].client.post("/fit", json=regression(30, 4000, l1_ratio=0, **options)), 413, "LASSO_MEMORY_BYTES")


def test_a_stored_model_is_loaded_and_sent_under_a_reservation(small):
    server, _ = small
    reply = server.client.post("/fit", json=regression(20, 300, l1_ratio=0, n_lambdas=3000, cv_folds=2))
    model_id, size = answer(reply)["model_id"], len(reply.content)
    for path in (f"/models/{model_id}", f"/models/{model_id}/report"):
        assert server.reserved(server.client.get(path)) >= 0.9 * size
    predicted = server.client.post("/predict", json={"model_id": model_id, "X": [[0] * 300], "select": "1se"})
    assert 0 < server.reserved(predicted) < size / 5


def test_a_document_near_the_limit_on_a_body_is_imported_and_used_inline(small):
    (server, _), as_json = small, {"Content-Type": "application/json"}
    sent = regression(20, 300, l1_ratio=0, n_lambdas=10_000, cv_folds=2, store=False)
    document = server.client.post("/fit", json=sent).raise_for_status().content
    assert len(document) > 70 * MB
    server.client.post("/models?path=false", content=document, headers=as_json).raise_for_status()
    body = b'{"X": %a, "model": %s}' % ([[0] * 300], document)
    answer(server.client.post("/predict", content=body, headers=as_json))


def test_more_uploads_than_fit_together_still_make_progress(small):
    server, _ = small
    body = orjson.dumps(regression(20, 3))[:-1] + b" " * (60 * MB) + b"}"

    def persist(_):
        client, headers = server.connect(), {"Content-Type": "application/json"}
        return wait_for(lambda: client.post("/fit", content=body, headers=headers).is_success)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(persist, range(8)))
