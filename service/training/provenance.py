"""The record of how a model was made."""

import hashlib
import time
from functools import cache
from importlib.metadata import version

import numpy as np

from service.data.formats.json_rows import Matrix, pack
from service.data.formats.reading import Data
from service.data.formats.sparse import CsrMatrix
from service.model.records import Provenance
from service.options import FitOptions

_LONGEST_NAME = 255


def provenance(options: FitOptions, file_name: str | None, data_sha256: str | None) -> Provenance:
    """For a fit that has just ended."""
    return Provenance.model_construct(
        options=options.recorded(),
        file_name=file_name and file_name.replace("\\", "/").rpartition("/")[2][:_LONGEST_NAME],
        data_sha256=data_sha256,
        created_at=time.time(),
        service_version=_service_version(),
    )


def sha256_of(data: Data | None, options: FitOptions) -> str | None:
    """Of a file's bytes; or of the values in a JSON request's rows and target, however they were written."""
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    data = pack(data) or data if isinstance(data, list) else data
    if isinstance(data, Matrix):
        parts = [data.values, data.names, sorted(data.others.items())]
    elif isinstance(data, CsrMatrix | list):
        parts = [data] if isinstance(data, list) else [value for _, value in data]
    else:
        return None
    digest = hashlib.sha256()
    for part in (*parts, options.y):
        if isinstance(part, np.ndarray) and part.dtype == object:
            part = part.tolist() if str in set(map(type, part)) else part.astype(np.float64)
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()


@cache
def _service_version() -> str:
    return version("lasso-service")
