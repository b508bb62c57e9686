"""Real proxies on 127.0.0.1, for tests marked `external`."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.service.harness import free_port, wait_for

_NGINX = """
daemon off; pid {directory}/pid; error_log stderr; events {{}}
http {{
    access_log off; client_max_body_size 0;
    client_body_temp_path {directory}/body; proxy_temp_path {directory}/proxy; fastcgi_temp_path {directory}/fastcgi;
    uwsgi_temp_path {directory}/uwsgi; scgi_temp_path {directory}/scgi;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{upstream}; }} }}
}}
"""
_PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream} user=lasso
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
"""


def nginx(upstream: int):
    """With its default settings, but for the limit on a body."""
    return _running(["nginx", "-e", "stderr", "-c"], _NGINX, upstream)


def pgbouncer(upstream: int):
    """In transaction mode, with fewer connections than the service has."""
    return _running(["pgbouncer", "--quiet"], _PGBOUNCER, upstream)


@contextmanager
def _running(command: list[str], configuration: str, upstream: int) -> Iterator[int]:
    """The proxy's port."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)
        file = Path(directory, "configuration")
        file.write_text(configuration.format(directory=directory, port=port, upstream=upstream))
        program = shutil.which(command[0]) or f"/usr/sbin/{command[0]}"
        with subprocess.Popen([program, *command[1:], file], user=user) as process:
            try:
                wait_for(lambda: _listens(port), 20)
                yield port
            finally:
                process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
