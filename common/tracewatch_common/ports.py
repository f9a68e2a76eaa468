"""Claiming a port, with a plain reason when that fails."""

import errno
import os
import socket

from tracewatch_common.errors import SetupError


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is already in use: free it, or set --port and --grpc-port"
            ) from None
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SetupError(f"Cannot listen on {host} port {port}: {reason}") from None


def require_free(host: str, port: int) -> None:
    listen(host, port).close()
