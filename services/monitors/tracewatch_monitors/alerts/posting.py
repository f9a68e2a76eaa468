"""One HTTP request to a destination."""

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from tracewatch_common.errors import InvalidInput
from tracewatch_monitors.alerts.addresses import Address, AddressGuard, Origin, origin_of

if TYPE_CHECKING:
    import httpx

# For the whole attempt: the lookup, the connection and the head of the answer.
ATTEMPT_SECONDS = 10.0
# Leaves time to try a host's next address.
CONNECT_SECONDS = 4.0
LONGEST_RETRY_AFTER_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Outcome:
    response_status: int | None = None
    # None when it was delivered. Never the destination's own words, which may repeat the URL.
    error: str | None = None
    retry_after_seconds: int = 0


class Poster:
    def __init__(self, guard: AddressGuard, attempt_seconds: float = ATTEMPT_SECONDS) -> None:
        self._guard = guard
        self._attempt_seconds = attempt_seconds

    async def post(self, url: str, body: bytes, headers: Mapping[str, str]) -> Outcome:
        tls = await asyncio.to_thread(lambda: self._tls)
        try:
            async with asyncio.timeout(self._attempt_seconds):
                return await self._post(url, body, headers, tls)
        except InvalidInput as refusal:
            return Outcome(error=str(refusal))
        except TimeoutError:
            return Outcome(error=f"No answer within {self._attempt_seconds:g} s")

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        # Loaded by the first alert and in a thread, as httpx and its certificates are slow to load.
        import httpx

        return httpx.create_ssl_context()

    async def _post(
        self, url: str, body: bytes, headers: Mapping[str, str], tls: ssl.SSLContext
    ) -> Outcome:
        import httpx

        origin = origin_of(url)
        try:
            addresses = await self._guard.resolve(origin.host)
        except OSError:
            return Outcome(error="The host's name does not resolve")
        error = "The host has no address"
        # A bare transport follows no redirect, uses no proxy and logs no URL. The answer's body
        # is never read.
        async with httpx.AsyncHTTPTransport(verify=tls) as transport:
            for address in addresses:
                try:
                    request = _request(url, origin, address, body, headers)
                    return _outcome_of(await transport.handle_async_request(request))
                except (httpx.ConnectError, httpx.ConnectTimeout) as failure:
                    error = f"Cannot connect: {str(failure) or 'timed out'}"
                except httpx.InvalidURL:
                    return Outcome(error="The URL is not valid")
                except (httpx.TransportError, ssl.SSLError):
                    return Outcome(error="The connection ended without an HTTP answer")
        return Outcome(error=error)


def _request(
    url: str, origin: Origin, address: Address, body: bytes, headers: Mapping[str, str]
) -> "httpx.Request":
    """Goes to the checked address. The host's name is kept for routing and for its certificate."""
    import httpx

    return httpx.Request(
        "POST",
        httpx.URL(url).copy_with(host=str(address), port=origin.port),
        content=body,
        headers={
            "host": origin.authority,
            "content-type": "application/json",
            "user-agent": "Tracewatch",
            **headers,
        },
        extensions={"sni_hostname": origin.host, "timeout": {"connect": CONNECT_SECONDS}},
    )


def _outcome_of(response: "httpx.Response") -> Outcome:
    status = response.status_code
    if response.is_success:
        return Outcome(status)
    if response.is_redirect:
        return Outcome(status, f"Answered {status}, and redirects are not followed")
    try:
        retry_after = min(int(response.headers.get("retry-after", 0)), LONGEST_RETRY_AFTER_SECONDS)
    except ValueError:
        retry_after = 0
    return Outcome(status, f"Answered {status}", retry_after)
