"""The values of one statement, which travel apart from its text."""

import re
from collections.abc import Mapping
from typing import Any

from clickhouse_connect.driver.binding import format_query_value

PLACEHOLDER = re.compile(r"\{(\w+):([^{}]+)\}")


class Parameters:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    def __call__(self, value: Any, sql_type: str, name: str = "") -> str:
        """Keeps the value and returns its placeholder."""
        name = name or f"p{len(self.values)}"
        self.values[name] = value
        return f"{{{name}:{sql_type}}}"


def with_literals(sql: str, values: Mapping[str, Any]) -> str:
    """The statement with its values written into it, escaped by the client library."""
    return PLACEHOLDER.sub(
        lambda found: f"CAST({format_query_value(values[found[1]])} AS {found[2]})", sql
    )
