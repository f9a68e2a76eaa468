"""An OTLP receiver on loopback that keeps traces and logs as OTLP JSON."""

import base64
import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SIGNALS = {"/v1/traces": ExportTraceServiceRequest, "/v1/logs": ExportLogsServiceRequest}
IDS = {"traceId", "spanId", "parentSpanId"}


def _with_hex_ids(value):
    if isinstance(value, list):
        return [_with_hex_ids(item) for item in value]
    if isinstance(value, dict):
        return {
            key: base64.b64decode(item).hex() if key in IDS else _with_hex_ids(item)
            for key, item in value.items()
        }
    return value


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self._body()
        if not self.path.startswith("/"):
            self.do_CONNECT()
            return
        is_json = self.headers["Content-Type"] == "application/json"
        if signal := next((path for path in SIGNALS if self.path.endswith(path)), None):
            if is_json:
                export = json.loads(body)
            else:
                message = SIGNALS[signal].FromString(body)
                export = _with_hex_ids(MessageToDict(message, use_integers_for_enums=True))
            self.server.requests.append({"path": signal, "body": export})
        self.send_response(200)
        self.send_header("Content-Type", self.headers["Content-Type"])
        self.end_headers()
        self.wfile.write(b"{}" if is_json else b"")

    def do_CONNECT(self):
        """The sink is the programs' proxy too, so that what they send elsewhere ends here."""
        self.server.refused.append(self.path)
        self.send_error(403)

    def do_GET(self):
        if self.path.startswith("/"):
            self.send_error(404)
        else:
            self.do_CONNECT()

    def _body(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_sink():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.refused = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
