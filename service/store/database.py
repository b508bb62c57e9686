"""Connections and transactions, and all that differs between SQLite and PostgreSQL."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection, Engine, event, exc

from service.errors import Unavailable
from service.store import schema

log = logging.getLogger(__name__)

_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",  # a commit has reached the disk when it returns
    "secure_delete=FAST",  # deleted rows are overwritten, and the pages they free are cut from the file
)
# A server that has vanished is noticed within seconds. The URL's own parameters take precedence.
_POSTGRES_TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
_SCHEMA_LOCK = 0x1A550


class Database:
    """A store's connections. A fault of the database or its disk is raised as `Unavailable`."""

    def __init__(self, location: Path | str) -> None:
        """Open an SQLite file or a PostgreSQL URL, creating the tables if they are missing."""
        self.shared = isinstance(location, str)
        self._engine = _postgres(location) if isinstance(location, str) else _sqlite(location)
        # SQLite has one writer, and waits for its turn by sleeping; a lock hands over at once.
        self._writer: AbstractContextManager[object] = nullcontext() if self.shared else threading.Lock()
        clock = "date_part('epoch', clock_timestamp())" if self.shared else "(julianday('now') - 2440587.5) * 86400"
        self.now: sa.ColumnElement[float] = sa.literal_column(f"({clock})", sa.Double())
        self._create_tables()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError):
                raise
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            log.error("The store failed: %s", cause)
            raise Unavailable("The store is unreachable or full. Try again later.") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed durably when the block ends."""
        with self._writer, self.read() as connection, connection.begin():
            yield connection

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

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which holds copies of deleted rows."""
        if not self.shared:
            with suppress(Unavailable), self._writer, self.read() as connection:  # on a full disk, the next time
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close every idle connection."""
        self._engine.dispose()

    def _create_tables(self) -> None:
        with self.write() as connection:
            self._exclude_replicas(connection)
            schema.metadata.create_all(connection)
        version = int(self.remember("version", str(schema.VERSION)))
        if version > schema.VERSION:
            raise Unavailable(f"The store has version {version}, and this release reads up to {schema.VERSION}.")

    def _exclude_replicas(self, connection: Connection) -> None:
        if self.shared:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))


def _sqlite(file: Path) -> Engine:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    url = sa.URL.create("sqlite", database=str(file))
    engine = sa.create_engine(url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        if connection.execute("PRAGMA page_count").fetchone() == (0,):
            connection.execute("PRAGMA auto_vacuum=FULL")  # a new file: it will shrink when rows are deleted
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(location: str) -> Engine:
    if find_spec("psycopg") is None:
        raise Unavailable(
            "LASSO_DATABASE_URL needs PostgreSQL's driver: install lasso-service with the postgres extra."
        )
    url = sa.make_url(location).set(drivername="postgresql+psycopg")
    url = url.set(query={**_POSTGRES_TIMEOUTS, **url.query})
    return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, pool_size=8, max_overflow=8, pool_timeout=10)
