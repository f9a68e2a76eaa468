"""`tracewatch up`: the whole product on one machine."""

import asyncio
import os
import shlex
from contextlib import suppress

from tracewatch_cli import data_dir
from tracewatch_cli.client import Client, open_client
from tracewatch_cli.demo.sender import run_demo
from tracewatch_cli.part import stop_requested
from tracewatch_cli.supervisor import supervising
from tracewatch_common import ports
from tracewatch_common.errors import SetupError, Unavailable
from tracewatch_common.logs import configure_logging
from tracewatch_common.paging import MAX_PAGE_SIZE
from tracewatch_common.settings import ENV_PREFIX, SERVICES, Settings

DEMO_PROJECT = "Demo"
READY_TRIES = 500

WELCOME = """\
Tracewatch is running. Ctrl-C stops it.

  Dashboard  {sign_in_link}
             (signs you in once, within 15 minutes; after that, use the admin key)
  REST       {url}
  gRPC       {grpc_addresses}
  Project    {project_id}
  Admin key  {key_location}

Send a first trace:

  curl {url}/traces/ingest \\
    -H "Authorization: Bearer {key_expression}" \\
    -d '{{"project_id": "{project_id}",
         "trace": {{"name": "support-agent", "input": "Where is my order?"}}}}'
"""


async def up(settings: Settings, *, demo: bool) -> None:
    configure_logging("up", settings)
    running = asyncio.create_task(_run(settings, demo=demo))
    stopping = asyncio.create_task(stop_requested().wait())
    await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


async def _run(settings: Settings, *, demo: bool) -> None:
    url = settings.local_url
    with data_dir.locked(settings.make_data_dir(), url) as lock:
        _require_free_ports(settings)
        environment = _child_environment(settings, demo=demo)
        with open_client(url, environment[f"{ENV_PREFIX}ADMIN_KEY"]) as client:
            async with supervising(environment, lock):
                await _wait_until_ready(client)
                project_id = await asyncio.to_thread(_choose_project, client, settings, demo=demo)
                link = await asyncio.to_thread(client.call, "POST", "/sign-in-links")
                print(_welcome(settings, url, link["path"], project_id), flush=True)
                await (run_demo(client, project_id) if demo else asyncio.Future[None]())


def _require_free_ports(settings: Settings) -> None:
    # Held together, so that an HTTP port among the gRPC ports is caught too.
    with ports.listen(settings.host, settings.port):
        for service in SERVICES:
            ports.require_free(settings.host, settings.port_of(service))


def _child_environment(settings: Settings, *, demo: bool) -> dict[str, str]:
    values = {
        "DATA_DIR": settings.data_dir,
        "PORT": settings.port,
        "GRPC_PORT": settings.grpc_port,
        "FIRST_PROJECT": DEMO_PROJECT if demo else settings.first_project,
    }
    for name, given, file in [
        ("ADMIN_KEY", settings.admin_key, data_dir.ADMIN_KEY_FILE),
        ("SERVICE_KEY", settings.service_key, data_dir.SERVICE_KEY_FILE),
    ]:
        values[name] = (
            given.get_secret_value() if given else data_dir.kept_secret(settings.data_dir / file)
        )
    return os.environ | {ENV_PREFIX + name: str(value) for name, value in values.items()}


async def _wait_until_ready(client: Client) -> None:
    """Every part is serving, but the gateway may have tried a service before that."""
    for _ in range(READY_TRIES):
        with suppress(Unavailable):
            await asyncio.to_thread(client.call, "GET", "/readyz")
            return
        await asyncio.sleep(0.02)
    raise SetupError("The gateway cannot reach the services: check the *_ADDRESS settings")


def _choose_project(client: Client, settings: Settings, *, demo: bool) -> str:
    """The demo has a project of its own, so that made-up traces never mix with real ones."""
    for project in client.call("GET", "/projects", params={"limit": MAX_PAGE_SIZE})["projects"]:
        if (project["name"] == DEMO_PROJECT) == demo:
            return str(project["id"])
    name = DEMO_PROJECT if demo else settings.first_project
    return str(client.call("POST", "/projects", json={"name": name})["id"])


def _welcome(settings: Settings, url: str, sign_in_path: str, project_id: str) -> str:
    key_file = shlex.quote(str(settings.data_dir.resolve() / data_dir.ADMIN_KEY_FILE))
    key_variable = f"${ENV_PREFIX}ADMIN_KEY"
    return WELCOME.format(
        url=url,
        sign_in_link=url + sign_in_path,
        grpc_addresses=", ".join(f"{name} {settings.address_of(name)}" for name in SERVICES),
        project_id=project_id,
        key_location=f"in {key_variable if settings.admin_key else key_file}",
        key_expression=key_variable if settings.admin_key else f"$(cat {key_file})",
    )
