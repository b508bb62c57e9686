"""A real S3 server, SeaweedFS, on 127.0.0.1 with its telemetry off, for tests marked `external`."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from pyarrow import fs

from tests.service.harness import wait_for

_ACCESS_KEY, _SECRET_KEY = "tester", "only-for-tests"


class Seaweed:
    """Has one bucket, `data`. `env` is what the service and its workers need to read it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __enter__(self) -> Self:
        keys = {"accessKey": _ACCESS_KEY, "secretKey": _SECRET_KEY}
        config = self._directory / "s3.json"
        config.write_text(json.dumps({"identities": [{"name": "tester", "credentials": [keys], "actions": ["Admin"]}]}))
        ports = _free_ports(
            [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        )
        command = [
            *("weed", "server", f"-dir={self._directory}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=20"),
            *("-s3", f"-s3.config={config}", "-s3.port.iceberg=0"),
            *(f"-{part}.localSocket={self._directory / part}.sock" for part in ("filer", "s3")),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        with (self._directory / "log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=self._directory, stdout=log, stderr=log)
        given = {"region": "us-east-1", "access_key": _ACCESS_KEY, "secret_key": _SECRET_KEY}
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.env = {f"LASSO_S3_{name.upper()}": value for name, value in (given | {"endpoint": endpoint}).items()}
        self._filesystem = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True, **given)
        try:
            wait_for(self._make_bucket, pause=0.2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def put(self, key: str, content: bytes) -> None:
        with self._filesystem.open_output_stream(f"data/{key}", compression=None) as stream:
            stream.write(content)

    def _make_bucket(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"SeaweedFS ended:\n{(self._directory / 'log').read_text()}")
        with suppress(OSError):
            self._filesystem.create_dir("data")
            return True
        return False


def _free_ports(names: list[str]) -> dict[str, int]:
    with ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
