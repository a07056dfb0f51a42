"""A local server that takes Apprise's `json://` messages, and can be told to refuse them or to hang."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, mood = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.mood
        self.server.attempts.append(mood)
        if mood == "hang":
            self.server.closing.wait(60)
            return
        if mood == "accept":
            self.server.messages.append(message)
        self.send_response(200 if mood == "accept" else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/secret-token"
        self.mood, self.attempts, self.messages, self.closing = "accept", [], [], threading.Event()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


@contextmanager
def webhook():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
