"""The exception tree. A message is one sentence that names the cause, and is shown to users."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import grpc

logger = logging.getLogger(__name__)


class TracewatchError(Exception):
    """A failure that can be explained. Anything else that escapes a handler is a bug."""

    code: ClassVar[grpc.StatusCode] = grpc.StatusCode.INTERNAL


class InvalidInput(TracewatchError):
    code = grpc.StatusCode.INVALID_ARGUMENT


class Unauthenticated(TracewatchError):
    code = grpc.StatusCode.UNAUTHENTICATED


class Forbidden(TracewatchError):
    code = grpc.StatusCode.PERMISSION_DENIED


class NotFound(TracewatchError):
    code = grpc.StatusCode.NOT_FOUND


class Conflict(TracewatchError):
    """The same work is already under way."""

    code = grpc.StatusCode.ABORTED


class StaleWrite(TracewatchError):
    """The object changed after the writer read it."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class TooLarge(TracewatchError):
    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class Unavailable(TracewatchError):
    """Overload or an outage: the same call may succeed later."""

    code = grpc.StatusCode.UNAVAILABLE


class TimedOut(TracewatchError):
    code = grpc.StatusCode.DEADLINE_EXCEEDED


class SetupError(TracewatchError):
    """A part cannot start as it is set up. The command prints the message as its only line."""


_BY_CODE = {
    error.code.value[0]: error
    for error in TracewatchError.__subclasses__()
    if error is not SetupError
}
# Only the transport sends these, and their details hold addresses that callers should not see.
_TRANSPORT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
EXPLAINED = ("tracewatch-explained", "1")


def from_rpc_error(error: grpc.aio.AioRpcError, part: str) -> TracewatchError:
    """The error that `part` raised, or the outage that kept it from answering."""
    is_ours = EXPLAINED[0] in (error.trailing_metadata() or ())
    if not is_ours and error.code() in _TRANSPORT_CODES:
        return Unavailable(f"The {part} service is not available; try again shortly")
    return from_status(error.code().value[0], error.details() or "")


def from_status(code: int, reason: str) -> TracewatchError:
    return _BY_CODE.get(code, TracewatchError)(reason)


def explained(error: Exception, work: str) -> TracewatchError:
    """An error that may be shown. A bug's own message may quote private text, so it is left out."""
    if isinstance(error, TracewatchError):
        return error
    logger.error("%s failed", work, exc_info=error)
    return TracewatchError(f"{work} failed with {type(error).__name__}; the service's log has more")


@contextmanager
def reporting_bugs(work: str) -> Iterator[None]:
    """Contains a bug to the piece of work that met it."""
    try:
        yield
    except Exception as error:
        raise explained(error, work) from None
