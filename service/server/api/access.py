"""Who may call: the `Host` and `Origin` that are trusted, and the owner behind a key."""

import hashlib
import logging
import re
import secrets
from functools import lru_cache

from service.errors import Forbidden, Unauthenticated, quoted
from service.server.settings import Settings
from service.server.store import Database

log = logging.getLogger(__name__)

DEFAULT_OWNER = "default"  # of everything made without a key, or with the generated one
PROBES = frozenset({"/healthz", "/readyz"})
PUBLIC_PATHS = PROBES | {"/", "/docs", "/openapi.json"}  # they hold no one's data; every other path needs the key
PUBLIC_PREFIX = "/static/"
_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "[::1]"}
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\]")
_PORT = re.compile(r":\d*$")


def stored_key(database: Database) -> str:
    """The key that is kept with the store, made on first use."""
    return database.remember("api_key", "lasso_" + secrets.token_urlsafe(32))


class Access:
    """The rules for a service that listens on `host`."""

    def __init__(self, settings: Settings, database: Database, loopback: bool, host: str) -> None:
        self._loopback = loopback
        self._allowed = {_name(allowed.rpartition("://")[2]) for allowed in settings.allowed_hosts}
        self._hosts = self._allowed | _LOOPBACK_NAMES | {host.lower()} if loopback or self._allowed else None
        keys = {key: name for name, _, key in (entry.partition(":") for entry in settings.api_keys)}
        if not keys and (settings.auth == "on" or (settings.auth is None and not loopback)):
            keys = {stored_key(database): DEFAULT_OWNER}
            log.info("Requests need the key that is kept with the store. To read it, run: lasso-service key")
        elif not keys and not loopback:
            log.warning("LASSO_AUTH=off: anyone who can reach this address can read and delete every model.")
        # Looking up digests tells a caller nothing of the keys through timing.
        self._owners = {_digest(key.encode()): name for key, name in keys.items()}

    def admit(self, path: str, headers: dict[bytes, bytes]) -> str | None:
        """The caller's name, or None on a path that is open to all."""
        if self._loopback or path not in PROBES:  # an orchestrator probes by address, not by name
            host = headers.get(b"host", b"").decode("latin-1").lower()
            # Prometheus scrapes a replica by address. A page that rebinds its name sends that name, and no key.
            if path != "/metrics" or not (self._owners or _ADDRESS.fullmatch(_name(host))):
                self._check_host(host)
            self._check_origin(host, headers.get(b"origin"))
        if path in PUBLIC_PATHS or path.startswith(PUBLIC_PREFIX):
            return None
        if not self._owners:
            return DEFAULT_OWNER
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer":
            raise Unauthenticated("This service needs a key, sent as `Authorization: Bearer KEY`.")
        if (owner := self._owners.get(_digest(key.strip()))) is None:
            raise Unauthenticated("The key is not one of this service's.")
        return owner

    def _check_host(self, host: str) -> None:
        """Keep out a web page that has pointed its own name at this service."""
        if self._hosts is not None and _name(host) not in self._hosts:
            raise Forbidden(f"Host {quoted(host)} is not trusted; LASSO_ALLOWED_HOSTS admits a proxy's name.")

    def _check_origin(self, host: str, origin: bytes | None) -> None:
        """Keep out a web page that calls from another site."""
        if origin is not None:
            site = origin.decode("latin-1").lower().rpartition("://")[2]
            if site != host and _name(site) not in self._allowed:
                raise Forbidden(f"Origin {quoted(site)} is not trusted; LASSO_ALLOWED_HOSTS admits a proxy's name.")


@lru_cache(maxsize=64)
def _name(host: str) -> str:
    return _PORT.sub("", host.lower())


def _digest(key: bytes) -> bytes:
    return hashlib.blake2s(key).digest()
