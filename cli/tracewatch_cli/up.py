"""`tracewatch up`: the whole product on one machine."""

import importlib
import shlex
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial

from pydantic import SecretStr

from tracewatch_cli import data_dir, supervisor
from tracewatch_cli.client import Client, open_client
from tracewatch_cli.part import Part, run_part
from tracewatch_common import ports
from tracewatch_common.errors import SetupError, TracewatchError, Unavailable
from tracewatch_common.logs import configure_logging
from tracewatch_common.protos import all_services
from tracewatch_common.settings import ENV_PREFIX, SERVICES, Settings

DEMO_PROJECT = "Demo"
READY_TRIES = 500
# What several parts need is imported before they are forked, and so is in memory once.
SHARED_MODULES = ("tracewatch_common.serving", "aiosqlite")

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


def up(settings: Settings, *, demo: bool) -> None:
    configure_logging("up", settings)
    supervisor.interrupt_at_first_stop()
    with (
        suppress(KeyboardInterrupt),
        data_dir.locked(settings.make_data_dir(), settings.local_url),
        ExitStack() as stopping,
    ):
        _require_free_ports(settings)
        complete = _with_keys(settings, demo=demo)
        parts = _start_parts(complete, stopping)
        with _open_client(complete) as client:
            _wait_until_ready(client)
            project_id = _choose_project(client, settings, demo=demo)
            link = client.call("POST", "/sign-in-links")
        print(_welcome(settings, link["path"], project_id), flush=True)
        if demo:
            sender = supervisor.Child("demo", partial(_run_demo, complete, project_id))
            stopping.callback(supervisor.stop, [sender])
        supervisor.keep_alive(parts)


def _require_free_ports(settings: Settings) -> None:
    # Held together, so that an HTTP port among the gRPC ports is caught too.
    with ports.listen(settings.host, settings.port):
        for service in SERVICES:
            ports.require_free(settings.host, settings.port_of(service))


def _with_keys(settings: Settings, *, demo: bool) -> Settings:
    def kept(file: str) -> SecretStr:
        return SecretStr(data_dir.kept_secret(settings.data_dir / file))

    values = {
        "admin_key": settings.admin_key or kept(data_dir.ADMIN_KEY_FILE),
        "service_key": settings.service_key or kept(data_dir.SERVICE_KEY_FILE),
        "first_project": DEMO_PROJECT if demo else settings.first_project,
    }
    return settings.model_copy(update=values)


def _start_parts(settings: Settings, stopping: ExitStack) -> list[supervisor.Child]:
    """Returns once every part is serving."""
    for module in SHARED_MODULES:
        importlib.import_module(module)
    all_services()

    def start(part: Part) -> supervisor.Child:
        port = settings.metrics_port and settings.metrics_port + list(Part).index(part)
        own = settings.model_copy(update={"metrics_port": port})
        return supervisor.Child(part, partial(run_part, part, own))

    services = [start(Part(name)) for name in SERVICES]
    stopping.callback(supervisor.stop, services)
    # The gateway stops first, so that the requests it has taken still find their service.
    gateway = start(Part.GATEWAY)
    stopping.callback(supervisor.stop, [gateway])
    for part in (parts := [*services, gateway]):
        part.wait_until_ready()
    return parts


def _open_client(settings: Settings) -> AbstractContextManager[Client]:
    assert settings.admin_key is not None
    return open_client(settings.local_url, settings.admin_key.get_secret_value())


def _wait_until_ready(client: Client) -> None:
    """Every part is serving, but the gateway may have tried a service before that."""
    for _ in range(READY_TRIES):
        with suppress(Unavailable):
            client.call("GET", "/readyz")
            return
        time.sleep(0.02)
    raise SetupError("The gateway cannot reach the services: check the *_ADDRESS settings")


async def _run_demo(settings: Settings, project_id: str, _on_ready: Callable[[], None]) -> None:
    from tracewatch_cli.demo.sender import run_demo

    try:
        with _open_client(settings) as client:
            await run_demo(client, project_id)
    except TracewatchError as error:
        print(f"The demo sends no more traces: {error}", flush=True)


def _choose_project(client: Client, settings: Settings, *, demo: bool) -> str:
    """The demo has a project of its own, so that made-up traces never mix with real ones."""
    for project in client.list_all("/projects", "projects"):
        if (project["name"] == DEMO_PROJECT) == demo:
            return str(project["id"])
    name = DEMO_PROJECT if demo else settings.first_project
    return str(client.call("POST", "/projects", json={"name": name})["id"])


def _welcome(settings: Settings, sign_in_path: str, project_id: str) -> str:
    key_file = shlex.quote(str(settings.data_dir.resolve() / data_dir.ADMIN_KEY_FILE))
    key_variable = f"${ENV_PREFIX}ADMIN_KEY"
    return WELCOME.format(
        url=settings.local_url,
        sign_in_link=settings.local_url + sign_in_path,
        grpc_addresses=", ".join(f"{name} {settings.address_of(name)}" for name in SERVICES),
        project_id=project_id,
        key_location=f"in {key_variable if settings.admin_key else key_file}",
        key_expression=key_variable if settings.admin_key else f"$(cat {key_file})",
    )
