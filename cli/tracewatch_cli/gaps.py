"""Puts what an agent's traces lack into lines for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from tracewatch_cli.output import Row, one_line

MAX_WIDTH = 100
LACKS = {"no_text": "No text", "no_usage": "No usage", "no_agent_name": "No agent name"}


def explain_agent(agent: Row) -> Iterator[str]:
    name = f'"{agent["agent_name"]}"' if agent["agent_name"] else "No agent"
    verdict = "" if agent["gaps"] else " Nothing is lacking."
    yield one_line(f"{name}: {_traces(agent)} from {', '.join(agent['senders'])}.{verdict}")
    yield from _explain_gaps(agent["gaps"], indent="  ")


def explain_unnamed(agent_name: str, unnamed: Sequence[Row]) -> Iterator[str]:
    """For an agent that has no traces, while some carry no name of their own."""
    yield from wrapped(f'No trace is named "{agent_name}", but these may be its traces:')
    for agent in unnamed:
        yield from explain_agent(agent)


def explain_monitor(monitor: Row) -> Iterator[str]:
    diagnosis = monitor["diagnosis"]
    if diagnosis is None:
        yield "Analytics did not answer, so the agent's traces were not checked."
        return
    yield from _explain_gaps(diagnosis["gaps"])
    if diagnosis["unnamed"]:
        yield from explain_unnamed(monitor["agent_name"], diagnosis["unnamed"])


def wrapped(text: str, indent: str = "") -> list[str]:
    # A setting must stay in one piece, to be copied.
    return textwrap.wrap(
        one_line(text),
        min(shutil.get_terminal_size().columns, MAX_WIDTH),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _explain_gaps(gaps: Sequence[Row], indent: str = "") -> Iterator[str]:
    for kind, lack in LACKS.items():
        if of_kind := [gap for gap in gaps if gap["kind"] == kind]:
            share = _percent(sum(gap["share"] for gap in of_kind))
            yield from wrapped(f"{lack} in {share} of traces. {of_kind[0]['effect']}", indent)
        for gap in of_kind:
            latest = gap["last_received_at"][:16].replace("T", " ")
            sender = f"{gap['sender']} ({_traces(gap)}, the latest at {latest} UTC)"
            yield one_line(f"{indent}  Remedy for {sender}:")
            yield from wrapped(gap["remedy"], f"{indent}    ")


def _traces(counted: Row) -> str:
    return f"{counted['traces']:,} trace{'' if counted['traces'] == 1 else 's'}"


def _percent(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{100 * share:.1f}".removesuffix(".0") + "%"
