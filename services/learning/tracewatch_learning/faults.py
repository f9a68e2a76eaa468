"""Keeps monitors' words and traces' text out of errors and logs."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tracewatch_common.errors import TracewatchError

logger = logging.getLogger(__name__)


@contextmanager
def hiding_text(work: str, *expected: type[Exception]) -> Iterator[None]:
    """Reports a bug by its type and place alone, since its message may quote what it was given."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (TracewatchError, *expected)):
            raise
        summary = f"{work} failed with {type(error).__name__}"
        logger.error("%s\n%s", summary, "".join(traceback.format_tb(error.__traceback__)))
        raise TracewatchError(f"{summary}; the learning service's log has more") from None
