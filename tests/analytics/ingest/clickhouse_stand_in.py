"""Enough of a ClickHouse server's HTTP interface for our client, answered by chDB on loopback."""

import tempfile
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import chdb


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        status, headers = 200, {}
        try:
            answer = self._execute(options, self.rfile.read(int(self.headers["Content-Length"])))
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
            headers["X-ClickHouse-Exception-Code"] = str(error).split()[1].rstrip(".")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def _execute(self, options, body):
        values = {k.removeprefix("param_"): v for k, v in options.items() if k.startswith("param_")}
        with closing(chdb.connect(self.server.folder)) as engine:
            known = engine.query("SELECT name FROM system.settings", "TSV").bytes().decode().split()
            for name in options.keys() & known:
                engine.query(f"SET {name} = '{options[name]}'")
            sql = options.get("query", "").encode() or body
            if not sql.startswith(b"INSERT"):
                return engine.query(sql.decode(), "TSV", params=values).bytes()
            head, _, lines = sql.partition(b"\n")
            statement, _, form = head.decode().rpartition(" FORMAT ")
            with tempfile.NamedTemporaryFile() as rows:
                rows.write(lines)
                rows.flush()
                engine.query(f"{statement} FROM INFILE '{rows.name}' FORMAT {form}")
            return b""

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_clickhouse(folder):
    with (
        closing(chdb.connect(str(folder))),
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
    ):
        server.folder = str(folder)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/default"
        finally:
            server.shutdown()
