"""The job queue. A job's input is stored with it, so any replica can run it, or take it over from a dead one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import inf
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, exc, func, select

from service.errors import Busy, NotFound, quoted
from service.model.references import is_id
from service.server.store.database import Database, Retry, insert_parts
from service.server.store.models import ModelStore, NewModel
from service.server.store.schema import job_inputs, jobs, new_id, versions

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

LEASE_SECONDS = 5.0  # a running job without a heartbeat for this long has lost its replica
_PART_BYTES = 4 << 20
_ACTIVE = jobs.c.status.in_(("queued", "running"))


@dataclass(frozen=True)
class Job:
    """What a caller may know of a job."""

    job_id: str
    status: Status
    progress: float
    created_at: float
    model_id: str | None
    error: dict[str, Any] | None


@dataclass(frozen=True)
class Claim:
    """The right to run a job, until it is cancelled or another replica takes it over."""

    job_id: str
    ticket: str
    owner: str
    content_type: str
    size: int
    interruptions: int

    @property
    def holds(self) -> ColumnElement[bool]:
        """The job's row, as long as this claim stands."""
        return (jobs.c.id == self.job_id) & (jobs.c.ticket == self.ticket) & (jobs.c.status == "running")


class JobStore:
    """The jobs of one database."""

    def __init__(self, database: Database, models: ModelStore) -> None:
        self._database = database
        self._models = models

    def add(self, owner: str, content_type: str, body: bytes, retry: Retry | None, max_queued: int) -> Job:
        """Queue a request, unless it is a retry of one that is there already."""
        if retry is not None and (earlier := retry.made_earlier(self._database, jobs, owner)):
            return self.get(owner, earlier)
        job_id, now = new_id(), self._database.now
        row = {"id": job_id, "owner": owner, "content_type": content_type, "size": len(body), "status": "queued"}
        queued = select(func.count()).where(jobs.c.status == "queued", jobs.c.owner == owner)
        try:
            with self._database.write() as connection:
                if connection.execute(queued).scalar_one() >= max_queued:
                    raise Busy(f"The job queue is full: {max_queued} jobs are waiting (LASSO_MAX_QUEUED_JOBS).")
                insert = jobs.insert().values(created_at=now, updated_at=now, **row, **(asdict(retry) if retry else {}))
                job = _job(connection.execute(insert.returning(jobs)).one())
                insert_parts(connection, job_inputs, body, _PART_BYTES, job_id=job_id)
        except exc.IntegrityError:
            if retry is None or (earlier := retry.made_earlier(self._database, jobs, owner)) is None:
                raise
            return self.get(owner, earlier)
        return job

    def get(self, owner: str, job_id: str) -> Job:
        """One of the owner's jobs."""
        if is_id(job_id):
            with self._database.read() as connection:
                if row := connection.execute(select(jobs).filter_by(owner=owner, id=job_id)).first():
                    return _job(row)
        raise NotFound(f"There is no job {quoted(job_id)}.")

    def seconds_since_naming(self, job_id: str) -> float:
        """How long ago a job stored its model under a name; infinite if it has not."""
        named = (jobs.c.id == job_id) & (jobs.c.model_id == versions.c.model_id)
        with self._database.read() as connection:
            seconds = connection.scalar(select(self._database.now - jobs.c.updated_at).where(named))
        return inf if seconds is None else max(0.0, seconds)

    def cancel(self, owner: str, job_id: str) -> Job:
        """Cancel a job unless it has ended, and return it as it then is."""
        self.get(owner, job_id)
        which = (jobs.c.id == job_id) & _ACTIVE
        self._database.free(lambda connection: self._end(connection, job_id, which, status="cancelled"))
        return self.get(owner, job_id)

    def claim(self, excluding: Sequence[str], passed_over: Sequence[str] = ()) -> Claim | None:
        """Take the oldest job that is queued or has lost its replica, but for some jobs and those of some owners."""
        abandoned = (jobs.c.status == "running") & (jobs.c.updated_at < self._database.now - LEASE_SECONDS)
        free = (
            ((jobs.c.status == "queued") | abandoned) & jobs.c.id.not_in(excluding) & jobs.c.owner.not_in(passed_over)
        )
        while True:
            with self._database.read() as connection:
                row = connection.execute(select(jobs).where(_ACTIVE & free).order_by(jobs.c.id).limit(1)).first()
            if row is None:
                return None
            interruptions = row.interruptions + (row.status == "running")
            claim = Claim(row.id, new_id(), row.owner, row.content_type, row.size, interruptions)
            untouched = (jobs.c.id == row.id) & jobs.c.ticket.is_not_distinct_from(row.ticket) & free
            if self._update(untouched, status="running", ticket=claim.ticket, interruptions=interruptions):
                return claim

    def input(self, claim: Claim) -> bytes:
        """The body of the job's request."""
        query = select(job_inputs.c.content).filter_by(job_id=claim.job_id).order_by(job_inputs.c.part)
        with self._database.read() as connection:
            return b"".join(connection.scalars(query.execution_options(yield_per=1)))

    def heartbeat(self, claim: Claim, progress: float) -> bool:
        """Record progress and renew the claim; False if it no longer stands."""
        return self._update(claim.holds, progress=progress)

    def release(self, claim: Claim) -> None:
        """Put a job back in the queue."""
        self._update(claim.holds, status="queued", progress=0.0)

    def succeed(self, claim: Claim, model: NewModel) -> None:
        """Store the model and end the job, both or neither."""
        with self._database.write() as connection:
            if self._end(connection, claim.job_id, claim.holds, status="succeeded", progress=1.0, model_id=model.id):
                self._models.insert(connection, claim.owner, model)
        self._database.scrub(deleted=True)

    def fail(self, claim: Claim, problem: dict[str, Any]) -> None:
        """End the job with a reason."""
        values = {"status": "failed", "error": orjson.dumps(problem)}
        self._database.free(lambda connection: self._end(connection, claim.job_id, claim.holds, **values))

    def scrub(self) -> None:
        """Finish erasing deleted rows, if a reader or a full disk put that off."""
        self._database.scrub()

    def forget_ended(self, seconds_ago: float) -> None:
        """Remove the records of jobs that ended long ago. Their models stay."""
        with self._database.write() as connection:
            connection.execute(jobs.delete().where(~_ACTIVE & (jobs.c.updated_at < self._database.now - seconds_ago)))

    def _update(self, which: ColumnElement[bool], **values: object) -> bool:
        with self._database.write() as connection:
            return self._change(connection, which, values)

    def _end(self, connection: Connection, job_id: str, which: ColumnElement[bool], **values: object) -> bool:
        if ended := self._change(connection, which, values):
            connection.execute(job_inputs.delete().filter_by(job_id=job_id))
        return ended

    def _change(self, connection: Connection, which: ColumnElement[bool], values: dict[str, object]) -> bool:
        return (
            connection.execute(jobs.update().where(which).values(updated_at=self._database.now, **values)).rowcount > 0
        )


def _job(row: Any) -> Job:
    return Job(row.id, row.status, row.progress, row.created_at, row.model_id, row.error and orjson.loads(row.error))
