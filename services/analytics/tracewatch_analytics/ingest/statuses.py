"""The words in which senders say how a run or a step ended."""

from typing import Any

from tracewatch_analytics.traces.trace import Status

FAILURES = (
    *("error", "errored", "failed", "fail", "failure", "exception", "crashed", "fatal"),
    *("timeout", "timed_out"),
)
SUCCESSES = (
    *("ok", "unset", "success", "successful", "succeeded", "completed", "complete", "done"),
    *("finished", "passed"),
)
_STATUSES: dict[str, Status] = {
    **dict.fromkeys(FAILURES, "ERROR"),
    **dict.fromkeys(SUCCESSES, "OK"),
}


def read_status(value: Any) -> Status | None:
    """None for what says neither, such as `cancelled`, or a number, which has no one meaning."""
    if type(value) is dict:
        value = value.get("status_code") or value.get("code")
    if type(value) is not str:
        return None
    word = value.strip().lower().removeprefix("status_code_").removeprefix("statuscode.")
    return _STATUSES.get(word.replace(" ", "_").replace("-", "_"))
