"""Stored models. Each belongs to one owner and stays until it is deleted. Only a name can be added to it."""

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, exc, func, select

from service.errors import NotFound, TooLarge, quoted
from service.model.points import Read
from service.model.references import is_id
from service.model.summary import read_summary
from service.server.store.database import Database, Retry, as_dict, insert_parts
from service.server.store.names import OF_ITS_NAME, add_version, remove_version
from service.server.store.schema import models, names, paths, versions

MOST_BYTES = 999_000_000  # a row of SQLite holds 10⁹ bytes, and a message of PostgreSQL 2³⁰
_PART_BYTES = 1 << 18  # of a path; it is how a position is found, so the stored ones depend on it
READER_BYTES = 4 * _PART_BYTES  # the most that the reader of a path keeps

_DOCUMENT_BYTES = func.length(models.c.document)
_POINTS_BYTES = (
    select(func.coalesce(func.sum(func.length(paths.c.content)), 0))
    .where(paths.c.model_id == models.c.id)
    .scalar_subquery()
)
_PART = select(paths.c.content).filter_by(model_id=bindparam("model_id"), part=bindparam("part"))


@dataclass(frozen=True)
class NewModel:
    """A model ready to be stored or sent: its document, and the part of it that lists show, as JSON."""

    id: str | None  # None if it is not to be stored
    summary: bytes
    document: bytes
    name: str | None = None
    promote: bool = True
    points: bytes = b""  # those of its path, packed, if `document` is only an outline


class Size(NamedTuple):
    """Of a stored model."""

    document: int  # in bytes
    points: int  # likewise; 0 if they are in the document
    n_features: int
    n_nonzero: int  # at its own λ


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
        insert_parts(connection, paths, model.points, _PART_BYTES, model_id=str(model.id))
        return model

    def made_earlier(self, owner: str, retry: Retry) -> str | None:
        """The id of the model that this request made before, if it did."""
        return retry.made_earlier(self._database, models, owner)

    def size(self, owner: str, model_id: str) -> Size:
        """How large a model is. It is not read."""
        document, points, summary = self._fetch(owner, model_id, _DOCUMENT_BYTES, _POINTS_BYTES, models.c.summary)
        return Size(document, points, *itemgetter("n_features", "n_nonzero")(orjson.loads(summary)))

    def document(self, owner: str, model_id: str) -> bytes:
        """A model's JSON: the document, or its outline."""
        return bytes(self._fetch(owner, model_id, models.c.document)[0])

    def points_reader(self, model_id: str) -> Read:
        """Reads the packed points of a model that the caller is known to own; or `NotFound`, once it is deleted."""

        @lru_cache(READER_BYTES // _PART_BYTES)
        def fetch(part: int) -> memoryview:
            key = {"model_id": model_id, "part": part}
            with self._database.read() as connection:
                if (content := connection.scalar(_PART, key, execution_options={"binary": True})) is None:
                    raise _not_found(model_id)
            return memoryview(content)

        def read(start: int, end: int) -> bytes:
            firsts = range(start - start % _PART_BYTES, end, _PART_BYTES)
            return b"".join(fetch(at // _PART_BYTES)[max(start - at, 0) : end - at] for at in firsts)

        return read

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
        size = (_DOCUMENT_BYTES + _POINTS_BYTES).label("size_bytes")
        query = select(*columns, size, models.c.summary).select_from(tables)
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
            connection.execute(paths.delete().filter_by(model_id=model_id))

        self.require(owner, model_id)
        self._database.free(remove)

    def _fetch(self, owner: str, model_id: str, *columns: ColumnElement[Any]) -> Any:
        if is_id(model_id):
            query = select(*columns).where(models.c.owner == owner, models.c.id == model_id)
            with self._database.read() as connection:
                if row := connection.execute(query, execution_options={"binary": True}).first():
                    return row
        raise _not_found(model_id)


def _not_found(model_id: str) -> NotFound:
    return NotFound(f"There is no model {quoted(model_id)}.")
