"""Stored model documents. Each belongs to one owner, never changes, and stays until it is deleted."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import orjson
from sqlalchemy import Column, Connection, exc, select

from service.errors import NotFound
from service.store.database import Database
from service.store.retries import Retry
from service.store.schema import ID_PATTERN, models
from service.tables.errors import quoted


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

    def add(self, owner: str, model: NewModel, retry: Retry | None = None) -> bytes:
        """Store a model and return its document, or that of a simultaneous retry which came first."""
        try:
            with self._database.write() as connection:
                self.insert(connection, owner, model, retry)
        except exc.IntegrityError:
            if retry is None or (earlier := self.replay(owner, retry)) is None:
                raise
            return earlier
        return model.document

    def insert(self, connection: Connection, owner: str, model: NewModel, retry: Retry | None = None) -> None:
        """Store a model as part of the caller's transaction."""
        connection.execute(self._insert, {"owner": owner, **vars(model), **(asdict(retry) if retry else {})})

    def replay(self, owner: str, retry: Retry) -> bytes | None:
        """The document that this request made before, if it did."""
        model_id = retry.made_earlier(self._database, models, owner)
        return None if model_id is None else self.document(owner, model_id)

    def document(self, owner: str, model_id: str) -> bytes:
        """A model's JSON document."""
        return bytes(self._fetch(models.c.document, owner, model_id))

    def require(self, owner: str, model_id: str) -> None:
        """Raise `NotFound` unless the owner has this model."""
        self._fetch(models.c.id, owner, model_id)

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
        with self._database.write() as connection:
            connection.execute(models.delete().filter_by(owner=owner, id=model_id))

    def _fetch(self, column: Column[Any], owner: str, model_id: str) -> Any:
        if re.fullmatch(ID_PATTERN, model_id):
            with self._database.read() as connection:
                if (value := connection.scalar(select(column).filter_by(owner=owner, id=model_id))) is not None:
                    return value
        raise NotFound(f"There is no model {quoted(model_id)}.")
