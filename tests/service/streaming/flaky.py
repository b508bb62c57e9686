"""A proxy on 127.0.0.1 that makes a real S3 server unreliable."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select
from threading import Thread

_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


@contextmanager
def flaky(endpoint: str, faults: list[float | None]) -> Iterator[str]:
    """Its URL. Each read of an object uses up a fault: a delay in seconds, or None for a 503."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault = 0
            if faults and "Range" in self.headers:
                if (fault := faults[0]) and select([self.connection], [], [], fault)[0]:
                    return  # the client has hung up, and will meet the delay again
                del faults[:1]
            status, headers, body = 503, [("Content-Length", len(_SLOW_DOWN))], _SLOW_DOWN
            if fault is not None:
                with closing(HTTPConnection(endpoint.removeprefix("http://"))) as upstream:
                    upstream.request(self.command, self.path, headers=self.headers)
                    reply = upstream.getresponse()
                    status, headers, body = reply.status, reply.getheaders(), reply.read()
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
