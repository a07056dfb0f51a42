"""An HTTP relay on 127.0.0.1 that notes each request on its way to MinIO, and can make some of them fail."""

from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote


@dataclass
class Relay:
    endpoint: str = ""
    paths: list[str] = field(default_factory=list)
    # Called before each request is passed on. It may return a status to answer with, or "cut" for half the body.
    before: Callable = lambda path: None

    def downloads(self):
        """The keys of the data files that were asked for."""
        return sorted(path.split("/", 2)[2] for path in self.paths if path.endswith((".parquet", ".csv")))


@contextmanager
def running_relay(port):
    relay = Relay()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            relay.paths.append(unquote(self.path))
            fault = relay.before(unquote(self.path))
            with suppress(OSError):  # either side may have gone
                self.send_error(fault) if isinstance(fault, int) else self.pass_on(is_cut=fault == "cut")

        do_HEAD = do_GET

        def pass_on(self, is_cut):
            connection = HTTPConnection("127.0.0.1", port)
            connection.request(self.command, self.path, headers=dict(self.headers))
            response = connection.getresponse()
            body = response.read()
            connection.close()
            self.send_response(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 64
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        relay.endpoint = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()
