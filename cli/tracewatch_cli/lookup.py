"""Finds the project or the monitor that a name or an id means."""

import re
from collections.abc import Sequence

from tracewatch_cli.client import Client
from tracewatch_cli.output import Row
from tracewatch_common.errors import Forbidden, InvalidInput

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
MAX_CHOICES_SHOWN = 10


def project_id(client: Client, given: str | None) -> str:
    if given and UUID.fullmatch(given):
        return given
    try:
        projects = client.list_all("/projects", "projects")
    except Forbidden:
        raise InvalidInput("This key cannot list projects: give --project as an id") from None
    if given is not None:
        return _only_named("project", given, projects)
    if len(projects) != 1:
        raise InvalidInput(f"Choose a project with --project: {_choices(projects)}")
    return str(projects[0]["id"])


def project_path(client: Client, given: str | None) -> str:
    return f"/projects/{project_id(client, given)}"


def monitor_path(client: Client, project: str | None, given: str) -> str:
    path = f"{project_path(client, project)}/monitors"
    if UUID.fullmatch(given):
        return f"{path}/{given}"
    return f"{path}/{_only_named('monitor', given, client.call('GET', path)['monitors'])}"


def _only_named(noun: str, name: str, candidates: Sequence[Row]) -> str:
    named = [each for each in candidates if each["name"] == name]
    if not named:
        raise InvalidInput(f'No {noun} is named "{name}". There are: {_choices(candidates)}')
    if len(named) > 1:
        raise InvalidInput(f"Several {noun}s have that name, so give an id: {_choices(named)}")
    return str(named[0]["id"])


def _choices(candidates: Sequence[Row]) -> str:
    shown = [f"{each['name']} ({each['id']})" for each in candidates[:MAX_CHOICES_SHOWN]]
    return ", ".join(shown + ["..."] * (len(candidates) > MAX_CHOICES_SHOWN)) or "none"
