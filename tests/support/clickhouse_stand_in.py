"""Enough of a ClickHouse server's HTTP interface for our client, answered by chDB on loopback.

It runs as a process of its own, because a process can hold only one chDB directory.
"""

import email
import sys
import tempfile
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl, urlsplit

import chdb

CONFIG = files("tracewatch_analytics.storage") / "chdb.xml"
# The default of a server's `http_max_field_value_size`.
MAX_FIELD_BYTES = 128 * 1024
# An insert that holds this is carried out, and the first time its connection is then closed.
LOSE_THE_ANSWER = b"lose-the-answer"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            return  # The sender died.
        # The client sends long parameters as a form.
        if self.headers.get_content_type() == "multipart/form-data":
            options |= form_fields(self.headers["Content-Type"], body)
        if self.headers.get_content_type() == "multipart/form-data":
            form = email.message_from_bytes(self.headers.as_bytes() + body)
            for field in form.get_payload():
                name = field.get_param("name", header="Content-Disposition")
                options[name] = field.get_payload(decode=True).decode()
        status, headers = 200, {}
        try:
            answer = self._execute(options, body)
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
            headers["X-ClickHouse-Exception-Code"] = str(error).split()[1].rstrip(".")
        if body.startswith(b"INSERT") and LOSE_THE_ANSWER in body and body not in self.server.lost:
            self.server.lost.add(body)
            return
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(answer)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)

    def _execute(self, options, body):
        if any(len(value.encode()) > MAX_FIELD_BYTES for value in options.values()):
            raise RuntimeError("Code: 1000. HTML Form Exception: Field value too long")
        values = {k.removeprefix("param_"): v for k, v in options.items() if k.startswith("param_")}
        with closing(chdb.connect(self.server.location)) as engine:
            engine.query(f"USE {options.get('database', 'default')}")
            for name in options.keys() & self.server.setting_names:
                engine.query(f"SET {name} = '{options[name]}'")
            sql = options.get("query", "").encode() or body
            head, _, lines = sql.partition(b"\n")
            if not (head.startswith(b"INSERT") and lines):
                return engine.query(sql.decode(), "TSV", params=values).bytes()
            statement, _, form = head.decode().rpartition(" FORMAT ")
            with tempfile.NamedTemporaryFile() as rows:
                rows.write(lines)
                rows.flush()
                engine.query(f"{statement} FROM INFILE '{rows.name}' FORMAT {form}")
            return b""

    def log_message(self, *arguments):
        pass


def form_fields(content_type, body):
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
        for part in form.get_payload()
    }


def serve(folder):
    """Prints its port, and ends when its standard input closes."""
    location = f"{folder}?config-file={CONFIG}"
    with (
        closing(chdb.connect(location)) as engine,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        server.location, server.lost = location, set()
        names = engine.query("SELECT name FROM system.settings", "TSV").bytes().decode()
        server.setting_names = set(names.split())
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(server.server_port, flush=True)
        sys.stdin.read()
        server.shutdown()


if __name__ == "__main__":
    serve(sys.argv[1])
