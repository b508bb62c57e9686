"""An SQLite store's file, and its room on the disk."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection, Engine, event, exc

from service.errors import Unavailable

_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",  # a commit has reached the disk when it returns
    "secure_delete=FAST",  # deleted rows are overwritten; `Disk.scrub` cuts the pages that they free from the file
)
_INCREMENTAL = 2  # of `auto_vacuum`. Under FULL, a delete would need as much free space as it frees.
_BUSY_SECONDS = 30
_SPARE_BYTES = 16 << 20
_PAGE_BYTES = 4096
_CACHE_BYTES = 2 << 20  # the most of a transaction that SQLite keeps in memory until it commits


def engine(file: Path) -> Engine:
    """Connections to a file, which is made if it is missing."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    url = sa.URL.create("sqlite", database=str(file))
    made = sa.create_engine(url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": _BUSY_SECONDS})

    @event.listens_for(made, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        if connection.execute("PRAGMA auto_vacuum").fetchone() != (_INCREMENTAL,):
            connection.execute(f"PRAGMA auto_vacuum={_INCREMENTAL}")
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return made


def lacks_space(error: BaseException | None) -> bool:
    """Whether a full disk or a quota could have caused this error."""
    code = getattr(getattr(error, "orig", None), "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)


class Disk:
    """Keeps room for a delete, which is written to the log like any change. Only the writer uses it."""

    def __init__(self, file: Path, connections: Engine) -> None:
        self.scrubbed = True
        self._file, self._engine = file, connections
        self._spare = file.with_name(file.name + "-spare")
        self._spare_bytes = min(_SPARE_BYTES, shutil.disk_usage(file.parent).total // 16 or _SPARE_BYTES)
        self._spare_whole = False
        self._step = max(1, self._spare_bytes // (4 * _PAGE_BYTES))  # pages that can be moved within the spare room
        event.listen(connections, "connect", lambda new, _: new.execute(f"PRAGMA wal_autocheckpoint={self._step}"))

    @contextmanager
    def leaving_room(self, connection: Connection) -> Iterator[None]:
        """Around a write. It may not take the spare room, nor commit more to the log than can be moved to the file."""
        self._keep_spare()
        before = _pages(connection)
        yield
        if (pages := _pages(connection)) > before:
            growth = pages * _PAGE_BYTES - self._file.stat().st_size
            unwritten = min((pages - before) * _PAGE_BYTES, _CACHE_BYTES)
            if shutil.disk_usage(self._file.parent).free < growth + unwritten:
                raise Unavailable("The store's disk is full. Delete some models, or try again later.")

    def give_up_spare(self) -> None:
        """Free the spare file's room, until the next write."""
        self._spare.unlink(missing_ok=True)
        self._spare_whole = False

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file. False, at once, if a reader or a full disk prevents that."""
        with suppress(sqlite3.OperationalError, exc.OperationalError), closing(self._engine.raw_connection()) as raw:
            cursor = raw.cursor()
            cursor.execute("PRAGMA busy_timeout=0")
            try:
                cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                return not cursor.fetchall()[0][0]
            finally:
                cursor.execute(f"PRAGMA busy_timeout={1000 * _BUSY_SECONDS}")
        return False

    def scrub(self) -> None:
        """Cut free pages from the file, few enough at a time to fit the spare room, and empty the log of old copies."""
        self.scrubbed = False
        try:
            with self._engine.connect() as connection:
                for _ in range(0, connection.exec_driver_sql("PRAGMA freelist_count").scalar_one(), self._step):
                    # Each page is a step of the statement, and only a script is sure to be stepped to its end.
                    connection.connection.executescript(f"PRAGMA incremental_vacuum({self._step})")
                    self.empty_log()
        except sqlite3.OperationalError, exc.OperationalError:
            self.give_up_spare()  # for the next try
            self.empty_log()
        else:
            self.scrubbed = self.empty_log()

    def _keep_spare(self) -> None:
        if not self._spare_whole:
            with suppress(OSError), self._spare.open("ab") as spare:  # as far as there is room
                spare.write(os.urandom(max(0, self._spare_bytes - spare.tell())))  # zeros might be compressed away
                spare.flush()
                self._spare_whole = True


def _pages(connection: Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA page_count").scalar_one())
