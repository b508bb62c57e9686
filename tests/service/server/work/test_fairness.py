"""One key's load leaves room for another's."""

import asyncio
from contextlib import ExitStack, suppress

import orjson
import pytest

from service.server.work.turns import Turns
from tests.service.harness import Server, wait_for
from tests.service.samples import answer, fit, refusal, regression, slow_fit

MB = 1 << 20


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Its client is Ann's."""
    settings = {"cores": 1, "max_queued_fits": 2, "max_queued_jobs": 1, "memory_bytes": "200MiB"}
    with Server(tmp_path_factory.mktemp("shared"), api_keys="ann:key-a,bob:key-b", **settings) as server:
        yield server


def test_long_fits_and_a_full_queue_hold_up_only_their_owner(shared):
    with ExitStack() as fits:
        for _ in range(3):
            fits.enter_context(shared.send("POST /fit", orjson.dumps(slow_fit())))
        wait_for(lambda: shared.metric("lasso_fits_waiting") == 2)
        refusal(shared.client.post("/fit", json=regression()), 429, "queue is full")
        assert fit(shared.connect("key-b"))["converged"]
        assert (shared.metric("lasso_fits_running"), shared.metric("lasso_fits_waiting")) == (1, 2)


def test_long_jobs_and_a_full_queue_hold_up_only_their_owner(shared):
    ann, bob = shared.client, shared.connect("key-b")
    running = ann.post("/jobs", json=slow_fit()).headers["location"]
    wait_for(lambda: answer(ann.get(running))["status"] == "running")
    queued = ann.post("/jobs", json=slow_fit()).headers["location"]
    refusal(ann.post("/jobs", json=regression()), 429, "queue is full")
    others = bob.post("/jobs", json=regression()).headers["location"]
    wait_for(lambda: answer(bob.get(others))["status"] == "succeeded")
    assert [answer(ann.get(job))["status"] for job in (queued, running)] == ["queued", "running"]
    for job in (queued, running):
        answer(ann.delete(job))


def test_unfinished_uploads_leave_memory_to_others(shared):
    wait_for(lambda: shared.metric("lasso_memory_reserved_bytes") == 0)
    with ExitStack() as uploads:
        for _ in range(30):
            uploads.enter_context(shared.send("POST /predict", b" " * (8 * MB), Content_Length=30 * MB))
        wait_for(lambda: shared.metric("lasso_memory_reserved_bytes") > 25 * MB)
        assert shared.reserved(shared.connect("key-b").post("/fit", json=regression(20_000, 50))) > 70 * MB


def test_reports_keep_no_prediction_waiting(shared):
    model_id, rows = fit(shared.client)["model_id"], [[0.5] * 5] * 2000
    with ExitStack() as reports:
        last = [reports.enter_context(shared.send(f"GET /models/{model_id}/report")) for _ in range(30)][-1]
        answer(shared.client.post("/predict", json={"model_id": model_id, "X": rows}))
        last.setblocking(False)
        with pytest.raises(BlockingIOError):
            last.recv(1)


def test_a_free_place_goes_to_the_owner_who_holds_the_fewest():
    async def play():
        turns, started, ends = Turns(3), [], {}

        async def work(name):
            with suppress(asyncio.CancelledError):
                async with turns.take(name[0]):
                    started.append(name)
                    await asyncio.Event().wait()

        for name in ("a1", "a2", "a3", "a4", "a5", "b1", "b2"):
            ends[name] = asyncio.create_task(work(name))
        for name in ("a4", "a1", "b1", "a2"):
            await asyncio.sleep(0.01)
            ends[name].cancel()
        await asyncio.sleep(0.01)
        return started

    assert asyncio.run(play()) == ["a1", "a2", "a3", "b1", "b2", "a5"]
