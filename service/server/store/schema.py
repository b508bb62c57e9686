"""The tables of a version 3 store. Times are seconds since 1970, by the database's clock."""

import secrets
import time

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, UniqueConstraint
from sqlalchemy.schema import SchemaItem

VERSION = 3  # version 2 lacks only the table of paths, and version 1 those of names too

metadata = MetaData()


def _owned() -> list[SchemaItem]:
    """What models and jobs have in common: an owner, and the request that made them."""
    return [
        Column("id", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("idempotency_key", Text),
        Column("fingerprint", Text),
        UniqueConstraint("owner", "idempotency_key"),
    ]


properties = Table(
    "lasso_properties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

models = Table(
    "lasso_models",
    metadata,
    *_owned(),
    Column("summary", LargeBinary, nullable=False),
    Column("document", LargeBinary, nullable=False),
    Index("lasso_models_by_owner", "owner", "id"),
)

# A model that has rows here has only an outline as its document. They are its path's points, packed and cut into parts.
paths = Table(
    "lasso_paths",
    metadata,
    Column("model_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

jobs = Table(
    "lasso_jobs",
    metadata,
    *_owned(),
    Column("content_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False, default=0.0),
    Column("updated_at", Double, nullable=False),  # while it runs, the last heartbeat
    Column("ticket", Text),  # names the current run; only its holder may end the job
    Column("interruptions", Integer, nullable=False, default=0),
    Column("model_id", Text),
    Column("error", LargeBinary),
    Index("lasso_jobs_by_status", "status", "updated_at"),
)

job_inputs = Table(
    "lasso_job_inputs",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

names = Table(
    "lasso_names",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("current", Integer),
    Column("latest", Integer, nullable=False),  # it outlives the versions, so that no number is given twice
)

versions = Table(
    "lasso_versions",
    metadata,
    Column("model_id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    UniqueConstraint("owner", "name", "version"),
)


def new_id() -> str:
    """32 hexadecimal digits that sort by age: the time in microseconds, then 72 random bits."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"
