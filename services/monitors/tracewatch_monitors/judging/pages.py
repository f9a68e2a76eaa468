"""Reads one page of an agent's feed, and has it judged for the monitors that wait for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from tracewatch.learning.v1 import learning_pb2 as learning
from tracewatch.learning.v1.judge_pb2 import Verdict
from tracewatch.traces.v1.feed_pb2 import FEED_ENTRY_KIND_ERASURE, FeedEntry, ReadFeedRequest
from tracewatch_common.clock import from_timestamp
from tracewatch_monitors.feedback.corrections import load_answers
from tracewatch_monitors.feedback.explaining import explain
from tracewatch_monitors.peers import JUDGING_DEADLINE_SECONDS, Peers
from tracewatch_monitors.results.traces import find_trace_keys
from tracewatch_monitors.store import AnyRow, Store


@dataclass(frozen=True)
class Page:
    project_id: str
    agent_name: str
    after_position: int
    next_position: int
    # Whether nothing followed it in the agent's feed.
    is_last: bool
    complete: Sequence[FeedEntry]
    erased_ids: Sequence[str]
    # The newest erasure of each.
    erasures: Mapping[str, FeedEntry] = field(default_factory=dict)


@dataclass(frozen=True)
class JudgedPage:
    page: Page
    # By monitor id. A monitor whose judge could not answer has a version of 0.
    verdicts: Mapping[str, learning.MonitorVerdicts]
    # By monitor id and trace id, for the traces that a person included and the judge did not.
    inclusions: Mapping[str, Mapping[str, Verdict]]
    # How each skipped trace broke the judge.
    breakages: Mapping[str, str]
    learning_replica: str = ""
    # By monitor id, the erasures that are not about what it has under those ids.
    spared_ids: Mapping[str, Collection[str]] = field(default_factory=dict)


async def read_pages(
    peers: Peers, monitor: AnyRow, size: int, count: int, stop_at: int | None
) -> list[Page]:
    """Stopping where other monitors stand lets this one share their pages from then on."""
    pages = [await _read_page(peers, monitor, monitor.position, size, stop_at)]
    while len(pages) < count and not pages[-1].is_last and pages[-1].next_position != stop_at:
        pages.append(await _read_page(peers, monitor, pages[-1].next_position, size, stop_at))
    return pages


async def _read_page(
    peers: Peers, monitor: AnyRow, after_position: int, size: int, stop_at: int | None
) -> Page:
    feed = await peers.feed.ReadFeed(
        ReadFeedRequest(
            project_id=monitor.project_id,
            agent_name=monitor.agent_name,
            after_position=after_position,
            limit=size,
        )
    )
    # Another replica of analytics may not have seen this far yet, and a position never goes back.
    next_position = max(feed.next_position, after_position)
    if stop_at is not None:
        next_position = min(next_position, stop_at)
    entries = [entry for entry in feed.entries if entry.position <= next_position]
    erasures = {entry.trace_id: entry for entry in entries if entry.kind == FEED_ENTRY_KIND_ERASURE}
    return Page(
        project_id=monitor.project_id,
        agent_name=monitor.agent_name,
        after_position=after_position,
        next_position=next_position,
        is_last=not feed.remaining and len(entries) == len(feed.entries),
        complete=[entry for entry in entries if entry.kind != FEED_ENTRY_KIND_ERASURE],
        erased_ids=list(erasures),
        erasures=erasures,
    )


async def judge_page(store: Store, peers: Peers, page: Page, group: Sequence[AnyRow]) -> JudgedPage:
    spared_ids = await _pass_on_erasures(peers, page, group)
    request = learning.JudgeTracesRequest(
        project_id=page.project_id,
        agent_name=page.agent_name,
        traces=[
            learning.FeedTrace(trace_id=entry.trace_id, position=entry.position)
            for entry in page.complete
        ],
        monitor_ids=[monitor.id for monitor in group],
    )
    answer = await peers.learning.JudgeTraces(request, timeout=JUDGING_DEADLINE_SECONDS)
    return JudgedPage(
        page,
        verdicts={each.monitor_id: each for each in answer.monitors},
        inclusions=await _explain_inclusions(store, peers, page, group),
        breakages={trace.trace_id: trace.error for trace in answer.skipped if trace.error},
        learning_replica=answer.replica,
        spared_ids=spared_ids,
    )


async def _pass_on_erasures(
    peers: Peers, page: Page, group: Sequence[AnyRow]
) -> dict[str, set[str]]:
    """A monitor made after an erasure reads it too, but knows only the trace that took the id."""
    replaced = await peers.retained_traces(page.project_id, page.erased_ids)
    erased_at = {id_: from_timestamp(page.erasures[id_].received_at) for id_ in replaced}
    spared = {
        monitor.id: {id_ for id_ in replaced if erased_at[id_] < monitor.created_at}
        for monitor in group
    }
    request = learning.EraseTracesRequest(project_id=page.project_id)
    for trace_id, entry in page.erasures.items():
        if affected := [monitor.id for monitor in group if trace_id not in spared[monitor.id]]:
            request.trace_ids.append(trace_id)
            request.erasures[trace_id].position = entry.position
            request.erasures[trace_id].monitor_ids.extend(affected if trace_id in replaced else ())
    if request.trace_ids:
        await peers.learning.EraseTraces(request)
    return spared


async def _explain_inclusions(
    store: Store, peers: Peers, page: Page, group: Sequence[AnyRow]
) -> dict[str, dict[str, Verdict]]:
    corrected = {monitor.key: monitor for monitor in group if monitor.revision}
    if not corrected:
        return {}
    entries = {entry.trace_id: entry for entry in page.complete}
    async with store.read() as connection:
        keys = await find_trace_keys(connection, page.project_id, entries)
        answers = await load_answers(connection, corrected if keys else [], keys.values())
    entry_by_key = {key: entries[trace_id] for trace_id, key in keys.items()}
    included: dict[int, list[FeedEntry]] = {}
    for (monitor_key, trace_key), answer in answers.items():
        if answer.fits:
            included.setdefault(monitor_key, []).append(entry_by_key[trace_key])
    return {
        corrected[key].id: await explain(peers, corrected[key], traces, JUDGING_DEADLINE_SECONDS)
        for key, traces in included.items()
    }
