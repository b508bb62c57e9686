"""Connecting to a PostgreSQL store: directly, through a pooler, or to the primary among several hosts."""

from importlib.util import find_spec
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Engine, event

from service.errors import Unavailable

# A server that has vanished is noticed within seconds. The URL's own parameters take precedence.
_TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
_INSUFFICIENT_PRIVILEGE = "42501"


def engine(location: str) -> Engine:
    """Connections to the database at a URL."""
    if find_spec("psycopg") is None:
        raise Unavailable(
            "LASSO_DATABASE_URL needs PostgreSQL's driver: install lasso-service with the postgres extra."
        )
    from psycopg import ProgrammingError, pq

    pool = {"pool_pre_ping": True, "pool_size": 8, "max_overflow": 8, "pool_timeout": 10}
    unprepared = {"prepare_threshold": None}  # behind a pooler, the next transaction may be on another connection
    try:
        made = sa.create_engine(_url(location), hide_parameters=True, connect_args=unprepared, **pool)
    except ValueError, ProgrammingError, sa.exc.ArgumentError:  # their words may quote the password
        raise Unavailable("LASSO_DATABASE_URL is not of the form postgresql://user:password@host:port/name.") from None

    @event.listens_for(made, "before_cursor_execute", named=True)
    def choose_format(cursor: Any, context: Any, **_: object) -> None:
        """As text, bytes come in hexadecimal, and PostgreSQL can then send only half of what it stores."""
        if context is not None and context.execution_options.get("binary"):
            cursor.format = pq.Format.BINARY

    return made


def lacks_privilege(error: Exception) -> bool:
    """Whether the server refused a statement to this role."""
    return getattr(getattr(error, "orig", None), "sqlstate", None) == _INSUFFICIENT_PRIVILEGE


def _url(location: str) -> sa.URL:
    from psycopg.conninfo import conninfo_to_dict

    if "," in location.partition("?")[0].rpartition("@")[2].rpartition("//")[2].partition("/")[0]:
        # Only libpq reads a list of hosts.
        given = {name: str(value) for name, value in conninfo_to_dict(location.replace("+psycopg:", ":", 1)).items()}
        url = sa.URL.create("postgresql", query={"target_session_attrs": "read-write", **given})
    else:
        url = sa.make_url(location)
    return url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query})
