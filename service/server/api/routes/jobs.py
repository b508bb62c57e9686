"""Fitting in the background."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from service.errors import Invalid
from service.server.api.answers import Job
from service.server.api.call import Call, json_response
from service.server.api.routes.fits import FIT_BODY
from service.server.api.routes.models import LOCATION
from service.server.api.spec import operation
from service.server.work.cache import TRUST_SECONDS
from service.server.work.fits import FitWork

router = APIRouter(tags=["jobs"])

JobId = Annotated[str, Path(description="The `job_id` that `POST /jobs` gave.")]


@router.post(
    "/jobs",
    summary="Start a job",
    **operation(Job, "The job is stored.", status=202, body=FIT_BODY, idempotent=True, extras=LOCATION),
)
async def create_job(request: Request) -> Response:
    """Takes what `/fit` takes. The options are checked now; a fault in the data fails the job."""
    call = Call.of(request)
    runtime = call.runtime
    body = await call.body()
    options = await call.off_loop(lambda: FitWork(runtime.settings, call.memory, call.timings).check(body))
    if options.store is False:
        raise Invalid("store=false is not for jobs: a job's result is its stored model")
    call.timings.lap("parse")
    retry = await call.retry(body)
    room = runtime.settings.max_queued_jobs
    job = await asyncio.to_thread(runtime.jobs.add, call.owner, body.content_type, body.content, retry, room)
    call.timings.lap("store")
    runtime.runner.wake()
    return json_response(job, 202, {"Location": f"/jobs/{job.job_id}"})


@router.get("/jobs/{job_id}", summary="Poll a job", **operation(Job, "The job.", errors=(404, 422)))
async def get_job(request: Request, job_id: JobId) -> Response:
    """Returns a job's status and progress, and in the end its `model_id` or its `error`."""
    call = Call.of(request)
    job = await asyncio.to_thread(call.runtime.jobs.get, call.owner, job_id)
    if job.status == "succeeded":  # it may have switched a name, which every replica must know before the caller does
        await asyncio.sleep(TRUST_SECONDS - await asyncio.to_thread(call.runtime.jobs.seconds_since_naming, job_id))
    return json_response(job)


@router.delete("/jobs/{job_id}", summary="Cancel a job", **operation(Job, "The job as it now is.", errors=(404, 422)))
async def cancel_job(request: Request, job_id: JobId) -> Response:
    """Stops a job and deletes its input. A job that has ended stays as it is."""
    call = Call.of(request)
    return json_response(await asyncio.to_thread(call.runtime.jobs.cancel, call.owner, job_id))
