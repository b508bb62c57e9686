"""Connections, transactions and retries, the same for SQLite and PostgreSQL."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection, exc

from service.errors import Invalid, Unavailable
from service.server.store import postgres, schema, sqlite

log = logging.getLogger(__name__)

_SCHEMA_LOCK = 0x1A550


class Database:
    """A store's connections. A fault of the database or its disk is raised as `Unavailable`."""

    def __init__(self, location: Path | str) -> None:
        """Open an SQLite file or a PostgreSQL URL, and bring its tables up to date."""
        self.shared = isinstance(location, str)
        self._engine = postgres.engine(location) if isinstance(location, str) else sqlite.engine(location)
        self._disk = None if isinstance(location, str) else sqlite.Disk(location, self._engine)
        # SQLite has one writer, and waits for its turn by sleeping; a lock hands over at once.
        self._writer: AbstractContextManager[object] = nullcontext() if self.shared else threading.RLock()
        clock = "date_part('epoch', clock_timestamp())" if self.shared else "(julianday('now') - 2440587.5) * 86400"
        self.now: sa.ColumnElement[float] = sa.literal_column(f"({clock})", sa.Double())
        self.free(self._migrate)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            refused = postgres.lacks_privilege(error)
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError) and not refused:
                raise
            log.error("The store failed: %s", cause)
            if refused:
                raise Unavailable(f"The store's role lacks a privilege: {cause}.") from error
            raise Unavailable("The store is unreachable or full. Try again later.") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed durably when the block ends."""
        guard = self._disk.leaving_room if self._disk else nullcontext
        with self._writer, self.read() as connection, connection.begin(), guard(connection):
            yield connection

    def free(self, delete: Callable[[Connection], object]) -> None:
        """Run a transaction that must succeed even on a full disk, and give back the space of what it deletes."""
        with self._writer:
            remedies = [self._disk.empty_log, self._disk.give_up_spare] if self._disk else []
            while True:
                try:
                    with self.read() as connection, connection.begin():
                        delete(connection)
                    return self.scrub(deleted=True)
                except Unavailable as error:
                    if not remedies or not sqlite.lacks_space(error.__cause__):
                        raise
                    remedies.pop(0)()

    def scrub(self, deleted: bool = False) -> None:
        """Erase deleted rows from SQLite's files, if some have just been `deleted` or are left from before."""
        if self._disk and (deleted or not self._disk.scrubbed):
            with self._writer:
                self._disk.scrub()

    def ping(self) -> None:
        """Raise `Unavailable` unless the store answers."""
        with self.read() as connection:
            connection.execute(sa.select(schema.properties.c.name).limit(1)).all()

    def remember(self, name: str, value: str) -> str:
        """The property kept under `name`, which becomes `value` if there is none yet."""
        table = schema.properties
        with self.write() as connection:
            self._exclude_replicas(connection)
            kept: str | None = connection.scalar(sa.select(table.c.value).where(table.c.name == name))
            if kept is None:
                connection.execute(table.insert().values(name=name, value=value))
        return value if kept is None else kept

    def close(self) -> None:
        """Close every idle connection."""
        self._engine.dispose()

    def _migrate(self, connection: Connection) -> None:
        """Each step can be repeated, and the version is written last, so a start that is killed loses nothing."""
        self._exclude_replicas(connection)
        (table := schema.properties).create(connection, checkfirst=True)
        version = int(connection.scalar(sa.select(table.c.value).filter_by(name="version")) or 0)
        if version > schema.VERSION:
            raise Unavailable(f"The store has version {version}, and this release reads up to {schema.VERSION}.")
        schema.metadata.create_all(connection)
        if version < schema.VERSION:
            connection.execute(table.delete().filter_by(name="version"))
            connection.execute(table.insert().values(name="version", value=str(schema.VERSION)))

    def _exclude_replicas(self, connection: Connection) -> None:
        if self.shared:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))


def as_dict(row: sa.Row[*tuple[Any, ...]]) -> dict[str, Any]:
    """A row by column. SQLAlchemy's own names are a subclass of `str`, which orjson refuses as keys."""
    return {str(name): value for name, value in row._mapping.items()}


def insert_parts(connection: Connection, table: sa.Table, content: bytes, part_bytes: int, **key: str) -> None:
    """Keep some bytes as numbered rows, of which all but the last have `part_bytes`."""
    for part, start in enumerate(range(0, len(content), part_bytes)):
        connection.execute(table.insert(), {**key, "part": part, "content": content[start : start + part_bytes]})


@dataclass(frozen=True)
class Retry:
    """A caller's `Idempotency-Key`, with a digest of the request that carried it."""

    idempotency_key: str
    fingerprint: str

    def made_earlier(self, database: Database, table: sa.Table, owner: str) -> str | None:
        """The id of the row that this request made before, if it did."""
        query = sa.select(table.c.id, table.c.fingerprint).filter_by(owner=owner, idempotency_key=self.idempotency_key)
        with database.read() as connection:
            row = connection.execute(query).first()
        if row is not None and row.fingerprint != self.fingerprint:
            raise Invalid("This Idempotency-Key was used before with a different request.")
        return None if row is None else str(row.id)
