"""The store's behaviour, the same on SQLite and on PostgreSQL."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations_with_replacement
from math import inf

import pytest
from sqlalchemy import func, select

from service.errors import Busy, Invalid, NotFound, TooLarge, Unavailable
from service.server.store import Database, JobStore, ModelStore, NameStore, NewModel, Retry, schema
from service.server.store.jobs import LEASE_SECONDS
from service.server.store.models import MOST_BYTES


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def location(request, tmp_path):
    return tmp_path / "store" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(location):
    opened = Database(location)
    yield opened
    opened.close()


@pytest.fixture
def models(database):
    return ModelStore(database)


@pytest.fixture
def jobs(database, models):
    return JobStore(database, models)


def new_model(points=b"points"):
    model_id = schema.new_id()
    return NewModel(model_id, b'{"r2": 0.5}', model_id.encode(), points=points)


def queue(jobs, body=b"{}", retry=None):
    return jobs.add("ann", "application/json", body, retry, max_queued=10).job_id


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def age_jobs(database, seconds):
    with database.write() as connection:
        connection.execute(schema.jobs.update().values(updated_at=schema.jobs.c.updated_at - seconds))


def test_only_its_owner_names_a_model_and_its_document_then_has_the_name(database, models):
    model, names = NewModel(schema.new_id(), b"{}", '{"target":"é"}'.encode()), NameStore(database)
    models.add("ann", model)
    with pytest.raises(NotFound):
        names.adopt("bob", "price", model.id)
    names.adopt("ann", "price", model.id)
    assert models.document("ann", names.resolve("ann", "price")).decode() == '{"name":"price","version":1,"target":"é"}'


def test_a_model_is_its_owners_until_deleted(models):
    first, second = new_model(), new_model()
    for model in (first, second):
        models.add("ann", model)
    assert models.document("ann", first.id) == first.document
    assert [entry["model_id"] for entry in models.page("ann", 5, None)] == [second.id, first.id]
    assert [entry["model_id"] for entry in models.page("ann", 5, second.id)] == [first.id]
    assert models.page("bob", 5, None) == []
    with pytest.raises(NotFound):
        models.delete("bob", first.id)
    models.delete("ann", first.id)
    for gone in (first.id, "\x00"):
        with pytest.raises(NotFound):
            models.require("ann", gone)


def test_any_stretch_of_a_models_points_is_read_until_it_is_deleted(database, models):
    points = random.Random(0).randbytes(1_500_000)
    for model in (other := new_model(), gone := new_model(points)):
        models.add("ann", model)
    read = models.points_reader(gone.id)
    for start, end in combinations_with_replacement([0, 5, 2**18 - 1, 2**18, 2**19 + 1, len(points)], 2):
        assert read(start, end) == points[start:end]
    assert models.page("ann", 1, None)[0]["size_bytes"] == len(gone.document) + len(points)
    models.delete("ann", gone.id)
    with pytest.raises(NotFound):
        read(0, len(points))
    assert (count(database, schema.paths), models.points_reader(other.id)(0, 6)) == (1, other.points)


def test_simultaneous_retries_make_one_model_and_one_job(database, models, jobs):
    retry = Retry("key", "digest")
    with ThreadPoolExecutor(6) as pool:
        added = pool.map(lambda _: models.add("ann", new_model(), retry), range(6))
        assert len({model if isinstance(model, str) else model.id for model in added}) == 1
        assert len(set(pool.map(lambda _: queue(jobs, retry=retry), range(6)))) == 1
    assert [count(database, table) for table in (schema.models, schema.paths, schema.jobs, schema.job_inputs)] == [
        1
    ] * 4
    with pytest.raises(Invalid):
        models.made_earlier("ann", Retry("key", "another digest"))


@pytest.mark.external  # for its gigabytes
def test_the_largest_model_comes_back_and_a_larger_is_refused(models):
    summary = b'{"n_features": 3, "n_nonzero": 2}'
    largest = NewModel(schema.new_id(), summary, bytes(MOST_BYTES - len(summary)))
    models.add("ann", largest)
    assert models.size("ann", largest.id) == (len(largest.document), 0, 3, 2)
    assert [models.document("ann", largest.id) == largest.document] == [True]  # lest a failure print them
    models.delete("ann", largest.id)
    with pytest.raises(TooLarge):
        models.add("ann", NewModel(schema.new_id(), summary + b" ", largest.document))


def test_each_job_is_claimed_once(jobs):
    queued = [queue(jobs) for _ in range(10)]
    with pytest.raises(Busy):
        queue(jobs)
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(lambda _: jobs.claim([]), range(14)))
    assert sorted(claim.job_id for claim in claims if claim) == queued


def test_a_long_input_comes_back_whole_and_goes_with_the_job(database, jobs):
    body = bytes(range(251)) * 40_000
    queue(jobs, body)
    claim = jobs.claim([])
    assert jobs.input(claim) == body
    jobs.fail(claim, {"detail": "why"})
    assert (jobs.get("ann", claim.job_id).error, count(database, schema.job_inputs)) == ({"detail": "why"}, 0)


def test_a_silent_replica_loses_its_job_and_cannot_end_it(database, jobs):
    job_id = queue(jobs)
    silent = jobs.claim([])
    assert jobs.claim([]) is None
    age_jobs(database, LEASE_SECONDS + 1)
    assert jobs.claim([job_id]) is None
    successor = jobs.claim([])
    assert (successor.job_id, successor.interruptions) == (job_id, 1)
    assert not jobs.heartbeat(silent, 0.5)
    jobs.succeed(silent, new_model())
    assert jobs.input(successor) == b"{}"
    jobs.succeed(successor, model := new_model())
    assert (jobs.get("ann", job_id).model_id, count(database, schema.models)) == (model.id, 1)


def test_only_a_job_that_named_its_model_has_a_time_of_naming(database, jobs):
    job_ids = [queue(jobs), queue(jobs)]
    for name in (None, "price"):
        jobs.succeed(jobs.claim([]), replace(new_model(), name=name))
    age_jobs(database, 1000)
    assert list(map(jobs.seconds_since_naming, job_ids)) == [inf, pytest.approx(1000, abs=100)]


def test_a_cancelled_job_stores_no_model(database, jobs):
    job_id = queue(jobs)
    claim = jobs.claim([])
    jobs.cancel("ann", job_id)
    jobs.succeed(claim, new_model())
    jobs.release(claim)
    assert (jobs.get("ann", job_id).status, count(database, schema.models)) == ("cancelled", 0)


def test_only_jobs_that_ended_long_ago_are_forgotten(database, jobs):
    old, recent, waiting = (queue(jobs) for _ in range(3))
    jobs.cancel("ann", old)
    age_jobs(database, 1000)
    jobs.cancel("ann", recent)
    jobs.forget_ended(500)
    assert [jobs.get("ann", job_id).status for job_id in (recent, waiting)] == ["cancelled", "queued"]
    with pytest.raises(NotFound):
        jobs.get("ann", old)


def test_a_store_from_a_later_release_is_left_alone(database, location):
    with database.write() as connection:
        connection.execute(schema.properties.update().filter_by(name="version").values(value="99"))
    with pytest.raises(Unavailable, match="version 99"):
        Database(location)
