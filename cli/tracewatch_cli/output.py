"""Prints results. Whatever they hold stays text, in a terminal and in a spreadsheet."""

import csv
import json
import math
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from rich.cells import cell_len

from tracewatch_gateway.spreadsheets import as_cell

Row = Mapping[str, Any]

# What moves the cursor, starts an escape sequence, reverses the line, or cannot be encoded.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def inert(text: str) -> str:
    return CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


def one_line(text: str) -> str:
    return inert(re.sub(r"[\t\r\n]+", " ", text))


def warn(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def print_result(form: Format, body: Any, rows: Sequence[Row]) -> None:
    """JSON gives the whole `body`; a table or CSV, the `rows` drawn from it."""
    if form is Format.JSON:
        print(inert(json.dumps(body, indent=2, ensure_ascii=False)))
    elif form is Format.CSV:
        _print_csv([flatten(row) for row in rows])
    else:
        print_table([flatten(row) for row in rows])


def print_table(rows: Sequence[Row]) -> None:
    """Columns that do not fit the terminal go on below, beside the first column again."""
    if not rows:
        warn("Nothing to show.")
        return
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    first, *others = (_padded_column(rows, name) for name in _columns(rows))
    blocks = [first]
    for column in others:
        if blocks[-1] is not first and cell_len(f"{blocks[-1][0]}  {column[0]}") > room:
            blocks.append(first)
        blocks[-1] = [f"{left}  {right}" for left, right in zip(blocks[-1], column, strict=True)]
    print("\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks))


def print_record(record: Row) -> None:
    width = max((len(one_line(key)) for key in record), default=0)
    for key, value in record.items():
        print(f"{one_line(key):<{width}}  {_for_reading(value)}")


def flatten(record: Row, prefix: str = "") -> dict[str, Any]:
    """`{"a": {"b": 1}}` is `{"a.b": 1}`."""
    flat = {}
    for key, value in record.items():
        is_nested = isinstance(value, dict)
        flat.update(flatten(value, f"{prefix}{key}.") if is_nested else {prefix + key: value})
    return flat


def pick(record: Row, *keys: str) -> Row:
    return {key: record[key] for key in keys}


def _padded_column(rows: Sequence[Row], name: str) -> list[str]:
    cells = [one_line(name), *(_for_reading(row.get(name)) for row in rows)]
    width = max(map(cell_len, cells))
    is_number = any(type(row.get(name)) in (int, float) for row in rows)
    padded = [(" " * (width - cell_len(cell)), cell) for cell in cells]
    return [gap + cell if is_number else cell + gap for gap, cell in padded]


def _print_csv(rows: Sequence[Row]) -> None:
    columns = _columns(rows)
    header: list[Any] = [columns] if rows else []
    lines = header + [[row.get(column) for column in columns] for row in rows]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_for_spreadsheet(value) for value in line] for line in lines)


def _columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _for_reading(value: Any) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.3g}"
        case list():
            return ", ".join(map(_for_reading, value))
    return one_line(str(value))


def _for_spreadsheet(value: Any) -> Any:
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return as_cell(inert(value) if isinstance(value, str) else value)
