"""The least that this architecture can do for a trace: HTTP, one gRPC hop and a group commit.

It parses nothing and checks no key.
"""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc
import httpx
import uvicorn
import uvloop
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.support.ports import free_ports
from tests.support.waiting import eventually


@contextmanager
def running():
    """Gives the URL to post to."""
    port = free_ports(2)
    url = f"http://127.0.0.1:{port}/"

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.post(url, content=b"{}", trust_env=False).is_success

    with ExitStack() as cleanup:
        folder = cleanup.enter_context(TemporaryDirectory())
        for role in ("gateway", "store"):
            command = [sys.executable, "-m", "bench.bare", role, str(port), folder]
            cleanup.callback(cleanup.enter_context(subprocess.Popen(command)).kill)
        eventually(is_ready)
        yield url


async def gateway(port, _folder):
    channel = grpc.aio.insecure_channel(f"127.0.0.1:{port + 1}", [("grpc.enable_http_proxy", 0)])
    call = channel.unary_unary("/Bare/Store")

    async def ingest(request):
        return Response(await call(await request.body(), wait_for_ready=True), 201)

    app = Starlette(routes=[Route("/", ingest, methods=["POST"])])
    await uvicorn.Server(uvicorn.Config(app, port=port, log_level="warning")).serve()


async def store(port, folder):
    database = sqlite3.connect(Path(folder, "bare.db"), check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE inbox (body BLOB)"
    )
    waiting = asyncio.Queue()

    async def take(body, _context):
        waiting.put_nowait((body, stored := asyncio.Future()))
        return await stored

    def commit(group):
        with database:
            database.executemany("INSERT INTO inbox VALUES (?)", [[body] for body, _ in group])

    server = grpc.aio.server()
    methods = {"Store": grpc.unary_unary_rpc_method_handler(take)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Bare", methods)])
    server.add_insecure_port(f"127.0.0.1:{port + 1}")
    await server.start()
    while True:
        group = [await waiting.get(), *(waiting.get_nowait() for _ in range(waiting.qsize()))]
        await asyncio.to_thread(commit, group)
        for _, stored in group:
            stored.set_result(b"{}")


if __name__ == "__main__":
    role, port, folder = sys.argv[1:]
    uvloop.run({"gateway": gateway, "store": store}[role](int(port), folder))
