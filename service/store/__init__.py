"""Models and jobs, kept in SQLite or PostgreSQL. Every method blocks, and commits before it returns."""

from service.store.database import Database
from service.store.jobs import Claim, Job, JobStore, Status
from service.store.models import ModelStore, NewModel
from service.store.retries import Retry

__all__ = ["Claim", "Database", "Job", "JobStore", "ModelStore", "NewModel", "Retry", "Status"]
