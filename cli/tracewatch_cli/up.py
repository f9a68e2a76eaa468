"""`tracewatch up`: the whole product on one machine."""

import asyncio
import os
import shlex
from contextlib import suppress

import httpx

from tracewatch_cli import data_dir
from tracewatch_cli.part import configure_logging, stop_requested
from tracewatch_cli.supervisor import supervising
from tracewatch_common import ports
from tracewatch_common.settings import ENV_PREFIX, SERVICES, Settings, join_host_port

DEMO_PROJECT = "Demo"

WELCOME = """\
Tracewatch is running. Ctrl-C stops it.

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
    url = f"http://{join_host_port(settings.local_host, settings.port)}"
    with data_dir.locked(settings.make_data_dir(), url) as lock:
        _require_free_ports(settings)
        environment = _child_environment(settings, demo=demo)
        headers = {"Authorization": f"Bearer {environment[f'{ENV_PREFIX}ADMIN_KEY']}"}
        async with (
            supervising(environment, lock),
            httpx.AsyncClient(base_url=url, headers=headers, timeout=60, trust_env=False) as api,
        ):
            while (await api.get("/readyz")).is_error:  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            project_id = await _choose_project(api, settings, demo=demo)
            print(_welcome(settings, url, project_id), flush=True)
            await asyncio.Future()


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


async def _choose_project(api: httpx.AsyncClient, settings: Settings, *, demo: bool) -> str:
    """The demo has a project of its own, so that made-up traces never mix with real ones."""
    listed = (await api.get("/projects", params={"limit": 500})).raise_for_status()
    for project in listed.json()["projects"]:
        if (project["name"] == DEMO_PROJECT) == demo:
            return str(project["id"])
    created = await api.post(
        "/projects", json={"name": DEMO_PROJECT if demo else settings.first_project}
    )
    return str(created.raise_for_status().json()["id"])


def _welcome(settings: Settings, url: str, project_id: str) -> str:
    key_file = shlex.quote(str(settings.data_dir.resolve() / data_dir.ADMIN_KEY_FILE))
    key_variable = f"${ENV_PREFIX}ADMIN_KEY"
    return WELCOME.format(
        url=url,
        grpc_addresses=", ".join(f"{name} {settings.address_of(name)}" for name in SERVICES),
        project_id=project_id,
        key_location=f"in {key_variable if settings.admin_key else key_file}",
        key_expression=key_variable if settings.admin_key else f"$(cat {key_file})",
    )
