"""How an address names several replicas, and how calls are shared between them."""

import asyncio
import socket
import struct
from contextlib import AsyncExitStack, asynccontextmanager, closing

import grpc
import pytest

from tests.support.ports import free_ports
from tests.support.waiting import eventually_async
from tracewatch_common.channels import open_channel
from tracewatch_common.errors import SetupError
from tracewatch_common.serving import server_options
from tracewatch_common.settings import Settings

WHO = "/test.Replica/Who"


@asynccontextmanager
async def replicas_at(*addresses):
    """Servers with the services' own options. Each answers with its address."""
    options = server_options(Settings(database_url="postgresql://"))
    async with AsyncExitStack() as stack:
        for address in addresses:

            async def who(request, context, address=address):
                await asyncio.sleep(0.02)
                return address.encode()

            handlers = {"Who": grpc.unary_unary_rpc_method_handler(who)}
            service = grpc.method_handlers_generic_handler("test.Replica", handlers)
            server = grpc.aio.server(handlers=[service], options=options)
            server.add_insecure_port(address)
            await server.start()
            stack.push_async_callback(server.stop, None)
        yield


async def until_answered_by(channel, addresses):
    async def are_the_ones():
        answers = await asyncio.gather(*(channel.unary_unary(WHO)(b"") for _ in range(4)))
        return {answer.decode() for answer in answers} == set(addresses)

    await eventually_async(are_the_ones)


class NameServer(asyncio.DatagramProtocol):
    """Says that any name stands for `hosts`."""

    def __init__(self, hosts):
        self.hosts = hosts

    def connection_made(self, transport):
        self._transport = transport

    def datagram_received(self, query, asker):
        question = query[12 : query.index(0, 12) + 5]
        hosts = self.hosts if question.endswith(b"\0\1\0\1") else []
        head = query[:2] + struct.pack("!5H", 0x8180, 1, len(hosts), 0, 0)
        record = struct.pack("!3HIH", 0xC00C, 1, 1, 0, 4)
        answers = b"".join(record + socket.inet_aton(host) for host in hosts)
        self._transport.sendto(head + question + answers, asker)


async def test_calls_are_shared_over_a_list_of_addresses():
    port = free_ports(2)
    addresses = [f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}"]
    settings = Settings(learning_address=", ".join(addresses))
    async with replicas_at(*addresses), open_channel(settings, "learning") as channel:
        await until_answered_by(channel, addresses)


async def test_a_replica_that_joins_a_dns_name_gets_calls_and_none_fails(monkeypatch):
    monkeypatch.setattr("tracewatch_common.serving.CONNECTION_AGE_MS", 300)
    port, hosts = free_ports(1), ["127.0.0.1"]
    addresses = [f"127.0.0.1:{port}", f"127.0.0.2:{port}"]
    names, _ = await asyncio.get_running_loop().create_datagram_endpoint(
        lambda: NameServer(hosts), local_addr=("127.0.0.1", 0)
    )
    name_server = f"127.0.0.1:{names.get_extra_info('sockname')[1]}"
    settings = Settings(learning_address=f"dns://{name_server}/learning.test.:{port}")
    with closing(names):
        async with replicas_at(*addresses), open_channel(settings, "learning") as channel:
            await until_answered_by(channel, addresses[:1])
            hosts.append("127.0.0.2")
            await until_answered_by(channel, addresses)


@pytest.mark.parametrize(
    "address", ["one:1,two:1", "127.0.0.1:1,127.0.0.2", "127.0.0.1:1,[::1]:1", "127.0.0.1:1,"]
)
def test_a_list_that_grpc_cannot_use_is_refused_by_name(address):
    with pytest.raises(SetupError, match="TRACEWATCH_LEARNING_ADDRESS is not valid: a list must"):
        Settings.load(learning_address=address)
