"""The window that --days, --start and --end describe."""

from datetime import UTC, datetime, timedelta

from tracewatch_common.errors import InvalidInput


def window(days: int, start: str | None, end: str | None) -> tuple[str, str]:
    next_second = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    until = _read("--end", end) if end else next_second
    try:
        since = _read("--start", start) if start else until - timedelta(days=days)
    except OverflowError:
        raise InvalidInput("The window starts before year 1") from None
    return since.isoformat(), until.isoformat()


def _read(option: str, text: str) -> datetime:
    # It brings protobuf, which `--help` need not wait for.
    from tracewatch_common.clock import parse_time

    try:
        return parse_time(text)
    except ValueError:
        raise InvalidInput(f"{option} must be like 2026-09-23 or 2026-09-23T14:00:00Z") from None
