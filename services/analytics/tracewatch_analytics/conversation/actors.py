"""Which agent each span belongs to, and whether the trace's own agent answers for it."""

from collections.abc import Mapping
from typing import NamedTuple

from tracewatch_analytics.traces.trace import Span, Trace
from tracewatch_analytics.traces.tree import as_tree, parents_of

# Bounds the search for the tool around each run.
MAX_PAIRS = 100_000


class Actor(NamedTuple):
    # None for the trace's own agent.
    name: str | None = None
    is_other: bool = False
    # Set inside a tool, where a model talks with the agent that called the tool and not the user.
    caller: "Actor | None" = None
    # A guardrail, an evaluator or a retriever, whose model calls are no part of the chat.
    is_aside: bool = False


OWN = Actor()


def other_agents(trace: Trace) -> dict[str, str]:
    """By span id, the agent of each span that the trace's own agent does not answer for."""
    tool_ids = {span.id for span in trace.spans if span.type == "tool"}
    if not any(s.parent_id in tool_ids or s.agent not in (None, trace.name) for s in trace.spans):
        return {}
    actors = find_actors(trace, with_adopted_runs(trace, parents_of(trace)))
    return {span_id: actor.name or "" for span_id, actor in actors.items() if actor.is_other}


def with_adopted_runs(trace: Trace, parents: dict[str, str | None]) -> dict[str, str | None]:
    """Moves a run under the tool that it ran within, where its instrumentor put it beside it."""
    runs = [span for span in trace.spans if span.is_run and span.agent not in (None, trace.name)]
    tools = [span for span in trace.spans if span.type == "tool"] if runs else []
    if not 0 < len(runs) * len(tools) <= MAX_PAIRS:
        return parents
    hosts = {
        run.id: tool.id
        for run in runs
        for tool in tools
        if _lasts_through(tool, run) and parents.get(parents[tool.id] or "") == parents[run.id]
    }
    return as_tree(parents | hosts, trace.root_span_id) if hosts else parents


def _lasts_through(tool: Span, run: Span) -> bool:
    if tool.ended_at is None or run.ended_at is None:
        return False
    return tool.started_at < run.started_at < run.ended_at <= tool.ended_at


def find_actors(trace: Trace, parents: dict[str, str | None]) -> dict[str, Actor]:
    """`parents` lists every parent before its children. A span that is left out is `OWN`."""
    spans = {span.id: span for span in trace.spans}
    hosts = _tools_that_run_a_model(spans, parents)
    if not hosts and all(s.agent in (None, trace.name) and not s.is_aside for s in trace.spans):
        return {}
    actors: dict[str, Actor] = {}
    inside_tool: dict[str | None, Actor] = {}
    for span_id, parent in parents.items():
        span = spans[span_id]
        actor = inside_tool.get(parent) or actors.get(parent or "", OWN)
        actors[span_id] = actor = _narrow(actor, span, trace.name)
        if span_id in hosts:
            caller = Actor(actor.name, actor.is_other)
            inside_tool[span_id] = Actor(span.tool_name, True, caller, actor.is_aside)
    if _only_stands_for_its_members(spans, actors):
        return {span_id: _as_member(actor) for span_id, actor in actors.items()}
    return actors


def _narrow(actor: Actor, span: Span, own_name: str) -> Actor:
    if span.is_aside:
        actor = actor._replace(is_aside=True)
    if span.agent is None or span.agent == actor.name:
        return actor
    if actor.caller is None:
        is_own = span.agent == own_name
        return actor._replace(name=None if is_own else span.agent, is_other=not is_own)
    # Some instrumentors put the outer agent's name on everything that runs beneath it.
    is_inherited = span.agent == (actor.caller.name or own_name)
    return actor if is_inherited else actor._replace(name=span.agent)


def _tools_that_run_a_model(spans: Mapping[str, Span], parents: dict[str, str | None]) -> set[str]:
    above_a_model: set[str | None] = set()
    for span_id, parent in reversed(parents.items()):
        span = spans[span_id]
        is_model = span.type == "generation" or span.is_run
        if not span.is_aside and (is_model or span_id in above_a_model):
            above_a_model.add(parent)
    return {id_ for id_ in above_a_model if id_ is not None and spans[id_].type == "tool"}


def _only_stands_for_its_members(spans: Mapping[str, Span], actors: Mapping[str, Actor]) -> bool:
    """A crew, a workflow or a service makes no calls itself, and its members' calls are its own."""
    return not any(actor == OWN and spans[id_].type != "span" for id_, actor in actors.items())


def _as_member(actor: Actor) -> Actor:
    return actor if actor.caller else actor._replace(is_other=False)
