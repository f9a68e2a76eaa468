"""Who is making the current call."""

from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from tracewatch.api.v1.options_pb2 import SCOPE_ADMIN, SCOPE_SERVICE, Scope

Surface = Literal["rest", "grpc", "otlp", "dashboard", "system"]
# The gateway says in this metadata which of its doors a call came through.
SURFACE_METADATA = "x-tracewatch-surface"


@dataclass(frozen=True, slots=True)
class Caller:
    # Empty for a call from another service.
    api_key_id: str
    scope: Scope.ValueType
    # None when the key serves the whole installation.
    project_id: str | None
    surface: Surface
    # Whether a dashboard session stands in for the key.
    is_session: bool = False

    def can_open(self, project_id: str) -> bool:
        return self.project_id in (None, project_id)

    def has_any(self, scopes: Collection[Scope.ValueType]) -> bool:
        if self.scope == SCOPE_SERVICE:
            return bool(scopes)
        if self.scope == SCOPE_ADMIN:
            return any(scope != SCOPE_SERVICE for scope in scopes)
        return self.scope in scopes


# Set by the server's guard before a servicer runs.
current_caller: ContextVar[Caller] = ContextVar("current_caller")
