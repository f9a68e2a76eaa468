"""Log lines, as text or JSON, each with the id of the request that it belongs to."""

import logging
import os
import re
import secrets
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

from tracewatch_common.settings import SERVICES, Settings

# Both the HTTP header and the gRPC metadata key.
REQUEST_ID = "x-request-id"
PLAIN_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)

# Empty in background work.
request_id: ContextVar[str] = ContextVar("request_id", default="")


def begin_request(offered_id: str) -> str:
    """Takes the caller's id for what follows in this task, or makes one."""
    chosen = offered_id if PLAIN_REQUEST_ID.fullmatch(offered_id) else secrets.token_hex(8)
    request_id.set(chosen)
    return chosen


def configure_logging(part: str, settings: Settings) -> None:
    # gRPC's core writes lines of its own about each connection that a peer ends.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(part, settings))
    logging.basicConfig(handlers=[handler], force=True)
    # Libraries stay at warning: their debug lines hold SQL parameters and request bodies.
    for package in ("cli", "common", "gateway", *SERVICES):
        logging.getLogger(f"tracewatch_{package}").setLevel(settings.log_level.upper())


class LineFormatter(logging.Formatter):
    def __init__(self, part: str, settings: Settings) -> None:
        super().__init__()
        self._part = part
        self._as_json = settings.log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level = record.levelname.lower()
        message = _message(record).encode(errors="replace").decode()
        stack = _stack(record.exc_info[1]) if record.exc_info and record.exc_info[1] else ""
        if self._as_json:
            fields = {"time": time, "level": level, "part": self._part, "message": message}
            fields |= {"request_id": request_id.get(), "stack": stack}
            return orjson.dumps({key: value for key, value in fields.items() if value}).decode()
        source = f"{self._part} {request_id.get()}".rstrip()
        return f"{time} {level} {source}: {message}\n{stack}".rstrip()


def _message(record: logging.LogRecord) -> str:
    """A library may quote a request or an error's message, so its line is given by its place."""
    if record.name.startswith("tracewatch_"):
        return record.getMessage()
    return f"{record.name} reports trouble at {record.pathname}:{record.lineno}"


def _stack(error: BaseException) -> str:
    """Where it was raised and what it was, but not its message, which may quote a user's text."""
    cause = _stack(error.__cause__) if error.__cause__ else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    name = getattr(error, "sqlstate", None) or getattr(error, "name", None)
    return f"{cause}{frames}{type(error).__qualname__}{f' ({name})' if name else ''}\n"
