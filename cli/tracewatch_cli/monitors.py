"""`tracewatch monitors`."""

import difflib
import shutil
import time
from contextlib import suppress
from typing import Annotated, Any

import typer

from tracewatch_cli import lookup
from tracewatch_cli.chart import draw_rates
from tracewatch_cli.client import Client, connect, path_segment
from tracewatch_cli.gaps import explain_monitor
from tracewatch_cli.options import As, DataDir, Days, End, Granularity, Project, Start
from tracewatch_cli.output import Format, Row, one_line, pick, print_record, print_result, warn
from tracewatch_cli.window import window
from tracewatch_common.errors import TracewatchError, Unavailable

POLL_SECONDS = 0.25
COUNTS = ("traces_seen", "fit_count", "occurrence_count", "rate")

monitors = typer.Typer(no_args_is_help=True, help="Create, read and teach monitors.")

Monitor = Annotated[str, typer.Argument(help="The monitor's name or id.")]


@monitors.command()
def create(
    agent: Annotated[str, typer.Option(help="The name on the agent's traces.")],
    name: Annotated[str, typer.Argument(help="What to watch for, in plain words.")] = "",
    expect: Annotated[
        str | None,
        typer.Option(help="A scenario and what the agent should do in it: a behavior monitor."),
    ] = None,
    hint: Annotated[str, typer.Option(help="More words to learn from, such as an example.")] = "",
    template: Annotated[str, typer.Option(help="A template to start from, like refusal.")] = "",
    wait: Annotated[bool, typer.Option(help="Wait until the retained traces are judged.")] = True,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Create a monitor, and print its id."""
    body = {"name": name, "agent_name": agent, "seed_hint": hint, "template": template}
    if expect is not None:
        body |= {"kind": "tool", "expected_behavior": expect}
    with connect(data_dir) as client:
        project_id = lookup.project_id(client, project)
        path = f"/projects/{project_id}/monitors"
        monitor_id = client.call("POST", path, json=body)["id"]
        print(monitor_id, flush=True)
        # The monitor exists by now, so an outage of analytics must not fail the command.
        with suppress(Unavailable):
            _warn_if_unknown(client, project_id, agent)
        if wait:
            monitor = _read_once_past("learning", client, f"{path}/{monitor_id}")
            if monitor["status"] == "failed":
                raise TracewatchError(f"It failed, and will be retried: {monitor['last_error']}")
            warn(_headline(client.call("GET", f"{path}/{monitor_id}/summary")))
            for line in explain_monitor(monitor):
                warn(line)


@monitors.command("list")
def list_monitors(
    agent: Annotated[str | None, typer.Option(help="Only this agent's monitors.")] = None,
    days: Days = 30,
    start: Start = None,
    end: End = None,
    form: As = Format.TABLE,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """List monitors with their rates."""
    since, until = window(days, start, end)
    params = {"include_summary": True, "start": since, "end": until}
    if agent is not None:
        params["agent_name"] = agent
    with connect(data_dir) as client:
        body = client.call("GET", f"{lookup.project_path(client, project)}/monitors", params=params)
    if form is Format.TABLE:
        rows = [_glance(monitor) for monitor in body["monitors"]]
    else:
        rows = [
            {
                **pick(each, "id", "name", "agent_name", "kind", "status"),
                **pick(each["summary"], *COUNTS),
            }
            for each in body["monitors"]
        ]
    print_result(form, body, rows)


@monitors.command()
def show(
    monitor: Monitor,
    days: Days = 30,
    start: Start = None,
    end: End = None,
    granularity: Granularity = "day",
    form: As = Format.TABLE,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Chart a monitor's rate. As CSV, print the chart's numbers."""
    since, until = window(days, start, end)
    params = {"start": since, "end": until, "granularity": granularity}
    with connect(data_dir) as client:
        path = lookup.monitor_path(client, project, monitor)
        found = client.call("GET", path)
        summary = client.call("GET", f"{path}/summary", params=params)
    if form is not Format.TABLE:
        print_result(form, found | {"summary": summary}, summary["series"])
        return
    facts = pick(found, "name", "id", "agent_name", "kind", "status", "last_error")
    print_record({key: value for key, value in facts.items() if value is not None})
    print("", _headline(summary), *explain_monitor(found), "", sep="\n")
    print(*draw_rates(summary["series"], shutil.get_terminal_size().columns), sep="\n")


@monitors.command()
def review(
    monitor: Monitor,
    limit: Annotated[int, typer.Option(help="How many traces to ask about.")] = 10,
    project: Project = None,
    data_dir: DataDir = None,
) -> None:
    """Say whether traces fit, starting with those that teach the monitor most."""
    with connect(data_dir) as client:
        path = lookup.monitor_path(client, project, monitor)
        found = client.call("GET", path)
        traces = client.call("GET", f"{path}/review", params={"limit": limit})["traces"]
        saved = 0
        for number, trace in enumerate(traces, start=1):
            print(f"\n{number} of {len(traces)}")
            print_record(_for_review(trace))
            answer = _ask(f'Does it fit "{found["name"]}"?', "yes", "no", "skip", "quit")
            if answer == "quit":
                break
            if answer == "skip":
                continue
            correction: dict[str, Any] = {"verdict": "include" if answer == "yes" else "exclude"}
            if answer == "yes" and found["kind"] == "tool":
                correction["occurrence"] = _ask("Did the agent get it wrong?", "yes", "no") == "yes"
            client.call(
                "PUT", f"{path}/feedback/{path_segment(trace['trace_id'])}", json=correction
            )
            saved += 1
    print(f"\nAnswers saved: {saved}. `tracewatch monitors recalibrate` learns from them.")


@monitors.command()
def recalibrate(monitor: Monitor, project: Project = None, data_dir: DataDir = None) -> None:
    """Learn from the new corrections now, and wait for the outcome."""
    with connect(data_dir) as client:
        path = lookup.monitor_path(client, project, monitor)
        run_id = client.call("POST", f"{path}/recalibrate")["id"]
        run = _read_once_past("running", client, f"{path}/runs/{run_id}")
    if run["status"] == "failed":
        raise TracewatchError(f"The run failed, and changed nothing: {run['error']}")
    if run["status"] == "skipped":
        print("Skipped: there are no new corrections.")
    else:
        print(f"Recalibrated. Corrections used: {run['feedback_used']:,}.")


def _read_once_past(status: str, client: Client, path: str) -> Any:
    while (found := client.call("GET", path))["status"] == status:
        time.sleep(POLL_SECONDS)
    return found


def _warn_if_unknown(client: Client, project_id: str, agent: str) -> None:
    listed = client.call("GET", "/traces/agent-names", params={"project_id": project_id})
    if (names := listed["agent_names"]) and agent not in names:
        closest = difflib.get_close_matches(agent, names, cutoff=0)
        warn(f'No trace has come from "{agent}" yet. The closest names: {", ".join(closest)}.')


def _headline(summary: Row) -> str:
    counts = f"{summary['fit_count']:,} of {summary['traces_seen']:,} traces fit"
    rate = f" ({summary['rate']:.1%})" if summary["traces_seen"] else ""
    wrong = summary["occurrence_count"]
    fits = counts + rate + (f"; the agent got {wrong:,} wrong." if wrong else ".")
    if not (unreadable := summary["unreadable_count"]):
        return fits
    return f"{fits} The judge could not read {unreadable:,}, so the rate may be too low."


def _glance(monitor: Row) -> Row:
    summary = monitor["summary"]
    return {
        **pick(monitor, "name", "agent_name", "status"),
        "rate": None if summary["rate"] is None else f"{summary['rate']:6.1%}",
        "fit": summary["fit_count"],
        "seen": summary["traces_seen"],
        "wrong": summary["occurrence_count"] if monitor["kind"] == "tool" else None,
    }


def _for_review(trace: Row) -> Row:
    # The monitor's own verdict is left out: answers also measure its accuracy.
    shown = {
        "trace": trace["trace_id"],
        "input": trace["input_preview"],
        "output": trace["output_preview"],
    }
    return shown | ({"quote": trace["evidence"]["quote"]} if trace["evidence"] else {})


def _ask(question: str, *answers: str) -> str:
    prompt = f"{one_line(question)} " + ", ".join(f"[{each[0]}]{each[1:]}" for each in answers)
    while True:
        typed = typer.prompt(prompt).strip().lower()
        for answer in answers:
            if typed in (answer, answer[0]):
                return answer
