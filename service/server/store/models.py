"""Stored model documents. Each belongs to one owner, never changes, and stays until it is deleted."""

from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, exc, func, select

from service.errors import NotFound, TooLarge, quoted
from service.model.document import read_summary
from service.model.references import is_id
from service.server.store.database import Database, Retry, as_dict
from service.server.store.names import OF_ITS_NAME, add_version, remove_version
from service.server.store.schema import models, names, versions

MOST_BYTES = 999_000_000  # a row of SQLite holds 10⁹ bytes, and a message of PostgreSQL 2³⁰


@dataclass(frozen=True)
class NewModel:
    """A model ready to be stored or sent: its document, and the part of it that lists show, as JSON."""

    id: str | None  # None if it is not to be stored
    summary: bytes
    document: bytes
    name: str | None = None
    promote: bool = True


class ModelStore:
    """The models of one database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = models.insert().values(created_at=database.now)

    def add(self, owner: str, model: NewModel, retry: Retry | None = None) -> NewModel | str:
        """Store a model and return it as it was stored; or else the id of a simultaneous retry which came first."""
        try:
            with self._database.write() as connection:
                return self.insert(connection, owner, model, retry)
        except exc.IntegrityError:
            if retry is None or (earlier := self.made_earlier(owner, retry)) is None:
                raise
            return earlier

    def insert(self, connection: Connection, owner: str, model: NewModel, retry: Retry | None = None) -> NewModel:
        """Store a model as part of the caller's transaction. Only there can its document be given a version."""
        if (size := len(model.document) + len(model.summary)) > MOST_BYTES:
            raise TooLarge(
                f"The model takes {size:,} bytes, and the store holds {MOST_BYTES:,}; ask for fewer lambdas."
            )
        if model.name is not None:
            version = add_version(connection, owner, model.name, str(model.id), model.promote)
            model = replace(model, document=b"".join((b'{"version":%d,' % version, memoryview(model.document)[1:])))
        row = {"id": model.id, "owner": owner, "summary": model.summary, "document": model.document}
        connection.execute(self._insert, row | (asdict(retry) if retry else {}))
        return model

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

    def page(
        self, owner: str, limit: int, before: str | None, name: str | None = None, target: str | None = None
    ) -> list[dict[str, Any]]:
        """Up to `limit` of the owner's models, newest first, after the id `before`; of any one name or target."""
        current = func.coalesce(versions.c.version == names.c.current, False).label("current")
        columns = models.c.id.label("model_id"), models.c.created_at, versions.c.name, versions.c.version, current
        tables = models.outerjoin(versions, versions.c.model_id == models.c.id).outerjoin(names, OF_ITS_NAME)
        query = select(*columns, func.length(models.c.document).label("size_bytes"), models.c.summary).select_from(
            tables
        )
        query = query.where(models.c.owner == owner).order_by(models.c.id.desc())
        query = query if before is None else query.where(models.c.id < before)
        query = query if name is None else query.where(versions.c.owner == owner, versions.c.name == name)
        # The target is inside the summary, so that filter reads on until the page is full.
        query = query.limit(limit) if target is None else query.execution_options(yield_per=1000)
        with self._database.read() as connection, connection.execute(query) as result:
            entries = (entry | read_summary(entry.pop("summary")) for entry in map(as_dict, result))
            return list(islice((entry for entry in entries if target is None or target == entry["target"]), limit))

    def delete(self, owner: str, model_id: str) -> None:
        """Remove a model for good."""

        def remove(connection: Connection) -> None:
            remove_version(connection, model_id)
            connection.execute(models.delete().filter_by(owner=owner, id=model_id))

        self.require(owner, model_id)
        self._database.free(remove)

    def _fetch(self, owner: str, model_id: str, *columns: ColumnElement[Any]) -> Any:
        if is_id(model_id):
            query = select(*columns).where(models.c.owner == owner, models.c.id == model_id)
            with self._database.read() as connection:
                if row := connection.execute(query, execution_options={"binary": True}).first():
                    return row
        raise NotFound(f"There is no model {quoted(model_id)}.")
