"""Contains a bug to the piece of work that met it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tracewatch_common.errors import TracewatchError

logger = logging.getLogger(__name__)


@contextmanager
def reporting_bugs(work: str) -> Iterator[None]:
    """Turns a bug into an error that may be shown. Its own message may quote private text."""
    try:
        yield
    except TracewatchError:
        raise
    except Exception as error:
        logger.exception("%s failed", work)
        cause = f"{work} failed with {type(error).__name__}; the learning service's log has more"
        raise TracewatchError(cause) from None
