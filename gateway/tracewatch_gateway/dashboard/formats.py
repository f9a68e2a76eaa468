"""How numbers, times and quotes read on a page. What is unknown reads as a dash, never as 0."""

from collections.abc import Callable
from datetime import date
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from tracewatch_common.clock import parse_time, utc_now

UNKNOWN = "\N{EN DASH}"
# Enough of the text before a quote to place it, and little enough to keep the quote in view.
QUOTE_LEAD_CHARACTERS = 80

Format = Callable[[Any], str]


def _or_unknown(known: Format) -> Format:
    @wraps(known)
    def format_value(value: Any) -> str:
        return UNKNOWN if value is None else known(value)

    return format_value


@_or_unknown
def number(value: float) -> str:
    return f"{value:,.0f}"


@_or_unknown
def decimal(value: float) -> str:
    return _trimmed(value, 2) if abs(value) >= 1 else f"{value:.3g}"


@_or_unknown
def compact(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return _trimmed(value / size, 1) + suffix
    return _trimmed(value, 1)


@_or_unknown
def percent(share: float) -> str:
    if 0.9995 <= share < 1:
        return ">99.9%"
    return "<0.1%" if 0 < share < 0.0005 else _trimmed(100 * share, 1) + "%"


@_or_unknown
def duration(milliseconds: float) -> str:
    for size, unit in ((3_600_000, "h"), (60_000, "min"), (1000, "s")):
        if milliseconds >= size:
            return f"{_trimmed(milliseconds / size, 2)} {unit}"
    return f"{_trimmed(milliseconds, 0 if milliseconds >= 10 else 1)} ms"


@_or_unknown
def money(dollars: float) -> str:
    if 0 < dollars < 0.00005:
        return "<$0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def day(text: str) -> str:
    parsed = date.fromisoformat(text[:10])
    return f"{parsed:%b} {parsed.day}"


@_or_unknown
def moment(text: str) -> str:
    return f"{day(text)}, {text[:4]} {text[11:19]} UTC"


@_or_unknown
def ago(text: str) -> str:
    seconds = (utc_now() - parse_time(text)).total_seconds()
    if not -60 < seconds < 30 * 86_400:
        return f"{day(text)}, {text[:4]}"
    for size, unit in ((86_400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def cell(value: str | float | None) -> str:
    """A value of a query's row, of whatever type."""
    if isinstance(value, bool):
        return str(value).lower()
    return (value or '""') if isinstance(value, str) else decimal(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def label(word: str) -> str:
    return word.replace("_", " ").capitalize()


def around(text: str, quote: str) -> tuple[str, str, str]:
    """The text before a quote, the quote, and the text after; like `str.partition`."""
    return text.partition(quote) if quote else (text, "", "")


def lead_in(text: str) -> str:
    return text if len(text) <= QUOTE_LEAD_CHARACTERS else "…" + text[-QUOTE_LEAD_CHARACTERS:]


def with_query(path: str, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def _trimmed(value: float, digits: int) -> str:
    text = f"{value:,.{digits}f}"
    return text.rstrip("0").removesuffix(".") if digits else text


FILTERS: dict[str, Callable[..., Any]] = {
    "number": number,
    "decimal": decimal,
    "compact": compact,
    "percent": percent,
    "duration": duration,
    "money": money,
    "day": day,
    "moment": moment,
    "ago": ago,
    "cell": cell,
    "counted": counted,
    "label": label,
    "around": around,
    "lead_in": lead_in,
    "with_query": with_query,
}
