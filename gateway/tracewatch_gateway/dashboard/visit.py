"""One request from a browser: who makes it, what it may read, and the page it gets."""

import asyncio
import hashlib
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlencode

from google.protobuf.message import Message
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from tracewatch_common.errors import InvalidInput, TimedOut, TracewatchError, Unavailable
from tracewatch_gateway.bodies import MAX_DECODED_BODY_BYTES, BodyReader
from tracewatch_gateway.dashboard.rendering import render
from tracewatch_gateway.dashboard.routes import PREFIX
from tracewatch_gateway.rest.decoding import merge_json, parse_json
from tracewatch_gateway.rest.encoding import to_json
from tracewatch_gateway.services import Services

SESSION_COOKIE = "tracewatch_session"
# How long a page waits for a diagnosis, which must not hold up the rest of it.
PATIENCE_SECONDS = 3.0

Json = dict[str, Any]


@dataclass
class Visit:
    http: Request
    services: Services
    bodies: BodyReader
    # What the layout around every page shows, as far as it has been read.
    frame: Json = field(default_factory=dict)

    @property
    def session(self) -> str:
        return self.http.cookies.get(SESSION_COOKIE, "")

    @property
    def csrf_token(self) -> str:
        return hashlib.sha256(f"csrf {self.session}".encode()).hexdigest()

    @property
    def ids(self) -> dict[str, str]:
        """The ids in the page's path."""
        return {name: unquote(value) for name, value in self.http.path_params.items()}

    @property
    def home(self) -> str:
        return f"{PREFIX}/projects/{self.http.path_params.get('project_id')}"

    @property
    def origin(self) -> str:
        """For commands to copy, which must not send a key past a proxy's TLS."""
        behind_tls = self.http.headers.get("x-forwarded-proto", "").startswith("https")
        return f"{'https' if behind_tls else self.http.url.scheme}://{self.http.url.netloc}"

    @property
    def params(self) -> dict[str, str]:
        return {name: value for name, value in self.http.query_params.items() if value}

    def param(self, name: str) -> str | None:
        return self.http.query_params.get(name) or None

    def choice(self, name: str, *choices: str) -> str:
        """The parameter if it is one of the choices, or else the first of them."""
        given = self.http.query_params.get(name, "")
        return given if given in choices else choices[0]

    def number(self, name: str) -> int | None:
        given = self.param(name)
        try:
            return int(given) if given else None
        except ValueError:
            raise InvalidInput(f"{name} must be a whole number") from None

    def link(self, **changes: object) -> str:
        """This page with some parameters changed. None removes one."""
        kept = [item for item in self.http.query_params.multi_items() if item[0] not in changes]
        added = [item for item in changes.items() if item[1] is not None]
        return f"{self.http.scope['path']}?{urlencode(kept + added)}".removesuffix("?")

    async def body(self) -> Any:
        async with self.bodies.read(self.http, MAX_DECODED_BODY_BYTES) as body:
            return parse_json(body)

    async def call(self, request: Message) -> Any:
        return await self.services.call(request, f"Bearer {self.session}", "dashboard")

    async def read(self, request_type: type[Message], /, **fields: Any) -> Json:
        """Makes a call in the terms of the REST API, with the path's ids where it takes them."""
        request = request_type()
        takes = request.DESCRIPTOR.fields_by_name
        merge_json(request, {name: id_ for name, id_ in self.ids.items() if name in takes} | fields)
        answer: Json = await asyncio.to_thread(to_json, await self.call(request))
        return answer

    async def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        context = {"visit": self, **self.frame, **context}
        return HTMLResponse(await asyncio.to_thread(render, template, context), status)


async def unless_down(reading: Awaitable[Json]) -> Json:
    """For a part that a page can do without: an outage is reported in that part alone."""
    try:
        return await reading
    except (Unavailable, TimedOut) as error:
        return {"outage": str(error)}


async def if_possible(reading: Awaitable[Json]) -> Json | None:
    """For advice that a page adds to what it shows: None if that fails in any way, or is slow."""
    try:
        return await asyncio.wait_for(reading, PATIENCE_SECONDS)
    except (TracewatchError, TimeoutError):
        return None
