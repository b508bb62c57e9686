"""Models, their names and jobs, kept in SQLite or PostgreSQL. Every method blocks, and commits before it returns."""

from service.server.store.database import Database, Retry
from service.server.store.jobs import Claim, Job, JobStore, Status
from service.server.store.models import ModelStore, NewModel
from service.server.store.names import NameStore

__all__ = ["Claim", "Database", "Job", "JobStore", "ModelStore", "NameStore", "NewModel", "Retry", "Status"]
