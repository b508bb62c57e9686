"""Idempotency keys: a model or job remembers the request that made it, so a retry finds it again."""

from dataclasses import dataclass

from sqlalchemy import Table, select

from service.errors import Invalid
from service.server.store.database import Database


@dataclass(frozen=True)
class Retry:
    """A caller's `Idempotency-Key`, with a digest of the request that carried it."""

    idempotency_key: str
    fingerprint: str

    def made_earlier(self, database: Database, table: Table, owner: str) -> str | None:
        """The id of the row that this request made before, if it did."""
        query = select(table.c.id, table.c.fingerprint).filter_by(owner=owner, idempotency_key=self.idempotency_key)
        with database.read() as connection:
            row = connection.execute(query).first()
        if row is not None and row.fingerprint != self.fingerprint:
            raise Invalid("This Idempotency-Key was used before with a different request.")
        return None if row is None else str(row.id)
