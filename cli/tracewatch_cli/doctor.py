"""`tracewatch doctor`: whether the server answers, and what each agent's traces lack."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from tracewatch_cli import lookup
from tracewatch_cli.client import Client, connect
from tracewatch_cli.gaps import explain_agent, explain_unnamed, wrapped
from tracewatch_cli.options import As, DataDir
from tracewatch_cli.output import Format, Row, one_line, pick, print_result, warn
from tracewatch_common.errors import Unavailable

# With these, a monitor's rate is wrong. Missing usage only lowers tokens and cost.
BLINDING = ("no_text", "no_agent_name")
GAP_COLUMNS = ("kind", "sender", "traces", "share", "last_received_at", "effect", "remedy")

UNREACHABLE = "Start it with `tracewatch up`, or set TRACEWATCH_URL to where it runs."
NOT_READY = "Wait if it has just started; otherwise the log of each says why."
NO_TRACES = (
    "Point the agent's OpenTelemetry exporter at {url}, with the headers "
    '"authorization=Bearer KEY" and "x-project-id={project_id}", and flush it before the agent '
    "exits. A trace counts a few seconds after its root span arrives."
)


def doctor(
    agent: Annotated[
        str | None, typer.Option(help='Only this agent; "" for the traces that name none.')
    ] = None,
    hours: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1_000_000,
            help="Only the traces that arrived in this many hours.",
            show_default="all retained",
        ),
    ] = None,
    form: As = Format.TABLE,
    project: Annotated[
        str | None,
        typer.Option(
            "--project",
            "-p",
            envvar="TRACEWATCH_PROJECT",
            help="The project's name or id.",
            show_default="every project",
        ),
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Check the server and each agent's traces. Exits with 1 if monitors cannot see them all."""
    asked = {"agent_name": agent, "hours": hours}
    with connect(data_dir) as client:
        report = _examine(client, project, {k: v for k, v in asked.items() if v is not None})
    if form is Format.TABLE:
        print(*_explain(report, agent, hours), sep="\n")
    else:
        print_result(form, report, list(_gap_rows(report)))
        if report["problem"]:
            warn(report["problem"])
    if report["problem"] or any(row["gap"]["kind"] in BLINDING for row in _gap_rows(report)):
        raise typer.Exit(1)


def _examine(client: Client, project: str | None, params: dict[str, Any]) -> Row:
    report: dict[str, Any] = {"url": client.url, "problem": None, "projects": []}
    try:
        client.call("GET", "/healthz")
    except Unavailable as error:
        return report | {"problem": f"{error}. {UNREACHABLE}"}
    try:
        client.call("GET", "/readyz")
    except Unavailable as error:
        report["problem"] = f"Tracewatch at {client.url} is not ready. {error}. {NOT_READY}"
    # The service that is down may be one that a diagnosis does not need.
    try:
        for each in _projects(client, project):
            diagnosis = client.call("GET", f"/projects/{each['id']}/diagnosis", params=params)
            report["projects"].append({**pick(each, "id", "name"), **diagnosis})
    except Unavailable as error:
        report["problem"] = report["problem"] or f"The traces could not be checked: {error}."
    return report


def _projects(client: Client, given: str | None) -> list[Row]:
    if given is None:
        return client.list_all("/projects", "projects")
    return [client.call("GET", lookup.project_path(client, given))]


def _explain(report: Row, agent: str | None, hours: int | None) -> Iterator[str]:
    yield from wrapped(report["problem"] or f"Tracewatch at {report['url']} is ready.")
    for project in report["projects"]:
        yield from ("", one_line(f"Project {project['name']} ({project['id']})"))
        for each in project["agents"]:
            yield from explain_agent(each)
        if project["truncated"]:
            yield "Only the busiest agents were checked. Name another with --agent."
        if project["unnamed"]:
            yield from explain_unnamed(agent or "", project["unnamed"])
        elif not project["agents"]:
            yield from wrapped(_nothing_arrived(agent, hours))
            if agent is None:
                remedy = NO_TRACES.format(url=report["url"], project_id=project["id"])
                yield from wrapped(f"Remedy: {remedy}", "  ")


def _nothing_arrived(agent: str | None, hours: int | None) -> str:
    when = f" in the last {hours:,} h" if hours else ", or none is still retained"
    if agent is None:
        return f"No trace has arrived{when}."
    return f'No trace named "{agent}" has arrived{when}. Leave out --agent to see every name.'


def _gap_rows(report: Row) -> Iterator[Row]:
    """One for each gap, and one for an agent that has none."""
    for project in report["projects"]:
        for agent in (*project["agents"], *project["unnamed"]):
            for gap in agent["gaps"] or [dict.fromkeys(GAP_COLUMNS)]:
                yield {
                    "project": project["name"],
                    **pick(agent, "agent_name", "traces"),
                    "gap": pick(gap, *GAP_COLUMNS),
                }
