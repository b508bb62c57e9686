"""Stored model documents. Each belongs to one owner, never changes, and stays until it is deleted."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, exc, func, select

from service.errors import NotFound, TooLarge, quoted
from service.server.store.database import Database, Retry
from service.server.store.schema import ID_PATTERN, models

MOST_BYTES = 999_000_000  # a row of SQLite holds 10⁹ bytes, and a message of PostgreSQL 2³⁰


@dataclass(frozen=True)
class NewModel:
    """A model ready to be stored or sent: its document, and the part of it that lists show, as JSON."""

    id: str | None  # None if it is not to be stored
    summary: bytes
    document: bytes


class ModelStore:
    """The models of one database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = models.insert().values(created_at=database.now)

    def add(self, owner: str, model: NewModel, retry: Retry | None = None) -> str:
        """Store a model and return its id, or that of a simultaneous retry which came first."""
        try:
            with self._database.write() as connection:
                self.insert(connection, owner, model, retry)
        except exc.IntegrityError:
            if retry is None or (earlier := self.made_earlier(owner, retry)) is None:
                raise
            return earlier
        return str(model.id)

    def insert(self, connection: Connection, owner: str, model: NewModel, retry: Retry | None = None) -> None:
        """Store a model as part of the caller's transaction."""
        if (size := len(model.document) + len(model.summary)) > MOST_BYTES:
            raise TooLarge(
                f"The model takes {size:,} bytes, and the store holds {MOST_BYTES:,}; ask for fewer lambdas."
            )
        connection.execute(self._insert, {"owner": owner, **vars(model), **(asdict(retry) if retry else {})})

    def made_earlier(self, owner: str, retry: Retry) -> str | None:
        """The id of the model that this request made before, if it did."""
        return retry.made_earlier(self._database, models, owner)

    def size(self, owner: str, model_id: str) -> tuple[int, int]:
        """The bytes of a model's document, and its number of features. The document is not read."""
        size, summary = self._fetch(owner, model_id, func.length(models.c.document), models.c.summary)
        return size, orjson.loads(summary)["n_features"]

    def document(self, owner: str, model_id: str) -> bytes:
        """A model's JSON document."""
        return bytes(self._fetch(owner, model_id, models.c.document)[0])

    def require(self, owner: str, model_id: str) -> None:
        """Raise `NotFound` unless the owner has this model."""
        self._fetch(owner, model_id, models.c.id)

    def page(self, owner: str, limit: int, before: str | None) -> list[dict[str, Any]]:
        """Up to `limit` of the owner's models, newest first, starting after the id `before`."""
        query = select(models.c.id, models.c.created_at, models.c.summary).filter_by(owner=owner)
        if before is not None:
            query = query.where(models.c.id < before)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(models.c.id.desc()).limit(limit)).all()
        return [{"model_id": row.id, "created_at": row.created_at, **orjson.loads(row.summary)} for row in rows]

    def delete(self, owner: str, model_id: str) -> None:
        """Remove a model for good."""
        self.require(owner, model_id)
        self._database.free(lambda connection: connection.execute(models.delete().filter_by(owner=owner, id=model_id)))

    def _fetch(self, owner: str, model_id: str, *columns: ColumnElement[Any]) -> Any:
        if re.fullmatch(ID_PATTERN, model_id):
            query = select(*columns).where(models.c.owner == owner, models.c.id == model_id)
            with self._database.read() as connection:
                if row := connection.execute(query, execution_options={"binary": True}).first():
                    return row
        raise NotFound(f"There is no model {quoted(model_id)}.")
