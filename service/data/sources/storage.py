"""Files on disk or in S3-compatible storage, opened alike by the service and by a cluster's workers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import fs
from pydantic import PositiveFloat, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.errors import Forbidden, Invalid, TableError, Unreachable

S3 = "s3://"


class S3Settings(BaseSettings):
    """Read by each process from its own environment, so that no key travels to a cluster."""

    model_config = SettingsConfigDict(env_prefix="LASSO_S3_", env_ignore_empty=True, hide_input_in_errors=True)

    endpoint: str | None = None
    region: str = "us-east-1"
    access_key: str | None = None
    secret_key: SecretStr = SecretStr("")
    timeout_seconds: PositiveFloat = 60


@dataclass(frozen=True)
class File:
    """A file as it was when it was listed."""

    name: str  # as the caller would spell it, and so fit for messages
    location: str  # a URL, or a path without links
    size: int
    modified: int  # in nanoseconds

    @contextmanager
    def open(self) -> Iterator[Any]:
        """A seekable Arrow file. Whatever goes wrong with it is reported under its name."""
        filesystem, path = locate(self.location)
        with self.blamed(), reaching(self.name):
            if not self.location.startswith(S3) and os.path.realpath(path) != path:
                raise Forbidden(f"source: {self.name} was replaced by a link during the fit")
            info = filesystem.get_file_info(path)
            if info.type != fs.FileType.File:
                raise TableError("file is gone, or is not at this path on every worker")
            slack = 10**9 if self.location.startswith(S3) else 0  # a listing tells finer times than an object's headers
            if info.size != self.size or abs(info.mtime_ns - self.modified) > slack:
                raise TableError("file changed during the fit")
            with filesystem.open_input_file(path) as opened:
                yield opened

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name before any complaint about its data."""
        try:
            yield
        except TableError as error:
            raise Invalid(f"{self.name}: {error}") from None


class Footprint(NamedTuple):
    """The largest chunk of a piece of a file, from which the memory to read it is reckoned."""

    rows: int
    width: int
    stored_bytes: int  # as it lies in the file, but unpacked
    alone: bool  # whether it is all of the piece
    buffers: int = 0  # what the reader holds beside it


def locate(location: str) -> tuple[Any, str]:
    """The Arrow filesystem of a path or URL, and the path within it."""
    return (_s3(), location.removeprefix(S3)) if location.startswith(S3) else (fs.LocalFileSystem(), location)


@contextmanager
def reaching(name: str) -> Iterator[None]:
    """Tell a failure of the storage from a damaged file. Arrow's words for the first may hold where a link leads."""
    try:
        yield
    except MemoryError:
        raise
    except (OSError, UnicodeError, pa.ArrowException) as error:
        if "AWS Error" in str(error):
            cause = str(error).partition("AWS Error ")[2]
            raise Unreachable(f"The storage of {name} failed; check the LASSO_S3_* settings: {cause}") from None
        if code := getattr(error, "errno", None):
            raise Invalid(f"{name}: cannot be read: {os.strerror(code)}") from None
        raise Invalid(f"{name}: file is damaged or cut short ({str(error).strip()[:200]})") from None


@cache
def _s3() -> Any:
    """Only the settings give credentials and a region: the SDK is never left to search for them."""
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    settings = S3Settings()
    keys = {"access_key": settings.access_key, "secret_key": settings.secret_key.get_secret_value()}
    credentials = keys if settings.access_key else {"anonymous": True}
    waits = {"connect_timeout": 5, "request_timeout": settings.timeout_seconds}  # the client's own are 1 s and 3 s
    return fs.S3FileSystem(endpoint_override=settings.endpoint, region=settings.region, **waits, **credentials)
