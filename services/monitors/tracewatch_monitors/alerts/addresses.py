"""Which URLs an alert may be sent to. Without this, an admin key could reach the inside network."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, IPvAnyNetwork
from pydantic_settings import NoDecode

from tracewatch_common.errors import InvalidInput
from tracewatch_common.settings import EnvironmentSettings, join_host_port

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network
# Gives a name's addresses, or raises OSError.
Resolver = Callable[[str], Awaitable[Sequence[Address]]]

DEFAULT_PORTS = {"http": 80, "https": 443}
HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[\da-f.]*:[\da-f:.]+", re.ASCII)
LOOPBACK = (IPv4Address("127.0.0.1"), IPv6Address("::1"))
GLOBAL_UNICAST = IPv6Network("2000::/3")
NAT64 = IPv6Network("64:ff9b::/96")
# `ipaddress` calls parts of these global, but clouds serve instance metadata there.
CLOUD_INTERNAL = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))
FIRST_LOOKUP_SECONDS = 3.0

# A lookup cannot be cancelled, so stuck ones would soon fill the event loop's few threads.
_lookups = ThreadPoolExecutor(64, "alert-lookup")


def _split_on_commas(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class AddressSettings(EnvironmentSettings):
    alert_allowed_networks: Annotated[
        tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_split_on_commas)
    ] = ()


@dataclass(frozen=True, slots=True)
class Origin:
    """The part of a URL that is no secret."""

    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        return join_host_port(self.host, self.port).removesuffix(f":{DEFAULT_PORTS[self.scheme]}")


def origin_of(url: str) -> Origin:
    """Its errors never repeat the URL."""
    if not url.isprintable() or " " in url:
        raise InvalidInput("url must not hold spaces or control characters")
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise InvalidInput("url has a host or port that is not valid") from None
    if parts.scheme not in DEFAULT_PORTS or not (host := parts.hostname):
        raise InvalidInput("url must start with https:// or http:// and name a host")
    if not HOST.fullmatch(host):
        raise InvalidInput("url must have as its host an IP address or a name spelled in ASCII")
    if parts.username is not None:
        raise InvalidInput("url must not hold a user name or password")
    return Origin(parts.scheme, host, DEFAULT_PORTS[parts.scheme] if port is None else port)


async def look_up(name: str) -> Sequence[Address]:
    found = await asyncio.get_running_loop().run_in_executor(
        _lookups, socket.getaddrinfo, name, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return [ip_address(entry[4][0]) for entry in found]


@dataclass(frozen=True, slots=True)
class AddressGuard:
    allowed_networks: Sequence[Network] = ()
    resolver: Resolver = look_up

    async def admit(self, url: str) -> Origin:
        """Checks a new destination. A name that does not resolve yet is left to `resolve`."""
        origin = origin_of(url)
        with suppress(OSError):
            async with asyncio.timeout(FIRST_LOOKUP_SECONDS):
                await self.resolve(origin.host)
        return origin

    async def resolve(self, host: str) -> Sequence[Address]:
        """The only addresses to connect to: a second lookup could give different ones."""
        addresses = _spelled_by(host) or await self.resolver(host)
        if not all(map(self._permits, addresses)):
            raise InvalidInput(
                "url leads to a private, loopback or link-local address; the operator can allow "
                "its network in TRACEWATCH_ALERT_ALLOWED_NETWORKS"
            )
        return addresses

    def _permits(self, address: Address) -> bool:
        reached = _carried_in(address)
        return _is_public(reached) or any(reached in network for network in self.allowed_networks)


def _spelled_by(host: str) -> Sequence[Address]:
    """The addresses that a host stands for without a lookup, as "0x7f.1" and "localhost" do."""
    host = host.removesuffix(".")
    if host.rpartition(".")[2] == "localhost":
        return LOOPBACK
    with suppress(ValueError):
        return [IPv6Address(host)]
    with suppress(OSError):
        return [IPv4Address(socket.inet_aton(host))]
    return []


def _carried_in(address: Address) -> Address:
    """The IPv4 address that an IPv6 one is translated to, or else the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in GLOBAL_UNICAST
    internal = any(address in network for network in CLOUD_INTERNAL)
    return address.is_global and not address.is_multicast and not internal
