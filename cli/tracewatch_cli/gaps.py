"""Puts what an agent's traces lack into lines for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from tracewatch_cli.output import Row, one_line

MAX_WIDTH = 100
LACKS = {"no_text": "No text", "no_usage": "No usage", "no_agent_name": "No agent name"}


def explain_agent(agent: Row) -> Iterator[str]:
    count = f"{agent['traces']:,} trace{'' if agent['traces'] == 1 else 's'}"
    name = f'"{agent["agent_name"]}"' if agent["agent_name"] else "No agent"
    verdict = "" if agent["gaps"] else " Nothing is lacking."
    yield one_line(f"{name}: {count} from {', '.join(agent['senders'])}.{verdict}")
    for gap in agent["gaps"]:
        yield from _explain_gap(gap, indent="  ")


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
    for gap in diagnosis["gaps"]:
        yield from _explain_gap(gap)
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


def _explain_gap(gap: Row, indent: str = "") -> Iterator[str]:
    latest = gap["last_received_at"][:16].replace("T", " ")
    yield one_line(
        f"{indent}{LACKS[gap['kind']]}: {_percent(gap['share'])} ({gap['traces']:,} from "
        f"{gap['sender']}, the latest at {latest} UTC)"
    )
    yield from wrapped(gap["effect"], f"{indent}  ")
    yield from wrapped(f"Remedy: {gap['remedy']}", f"{indent}  ")


def _percent(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"
