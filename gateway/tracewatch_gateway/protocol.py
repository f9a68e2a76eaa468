"""Uvicorn's HTTP protocol, which by itself would keep a URL or a header of any length."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_KIB = 256


class BoundedProtocol(HttpToolsProtocol):
    # Received since a request's head or a piece of its body was last complete.
    _pending_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._pending_bytes += len(data)
        super().data_received(data)
        if self._pending_bytes > MAX_HEAD_KIB * 1024 and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over the limit of {MAX_HEAD_KIB} KiB")

    def on_headers_complete(self) -> None:
        self._pending_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending_bytes = 0
        super().on_body(body)
