"""An HTTP server on loopback that keeps what it is sent."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def answer(status, **headers):
    def send(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()

    return send


def hang(handler):
    """Answers only once the receiver is released."""
    handler.server.released.wait()
    answer(200)(handler)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        send = self.server.answers.pop(0) if self.server.answers else answer(200)
        self.server.received.append(Received(self.path, headers, body))
        with suppress(OSError):
            send(self)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives the `answers` in turn, and then 200."""

    request_queue_size = 128

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers)
        self.received = []
        self.released = threading.Event()
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/hook/secret-path"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self.shutdown()
        self.server_close()

    @property
    def events(self):
        return [request.json["event"] for request in self.received]
