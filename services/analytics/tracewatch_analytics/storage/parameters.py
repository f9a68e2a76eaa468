"""The values of one statement, which travel apart from its text."""

from typing import Any


class Parameters:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    def __call__(self, value: Any, sql_type: str, name: str = "") -> str:
        """Keeps the value and returns its placeholder."""
        name = name or f"p{len(self.values)}"
        self.values[name] = value
        return f"{{{name}:{sql_type}}}"
