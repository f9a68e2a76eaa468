"""Commits a judged page: its results and the monitors' new position, together or not at all."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import case, func, update

from tracewatch_monitors.alerts.announcing import announce_digests
from tracewatch_monitors.feedback.corrections import load_answers
from tracewatch_monitors.judging.pages import JudgedPage, Page
from tracewatch_monitors.monitors.lookup import monitors_of
from tracewatch_monitors.results.explanations import save_explanations
from tracewatch_monitors.results.ledger import apply_changes, load_results
from tracewatch_monitors.results.pairs import delete_pairs
from tracewatch_monitors.results.standing import (
    SCORE_STEPS,
    Change,
    Result,
    Standing,
    corrected_standing,
    judged_standing,
)
from tracewatch_monitors.results.traces import find_trace_keys, register_traces
from tracewatch_monitors.store import AnyRow, Write
from tracewatch_monitors.tables import corrections, explanations, monitors


async def record_page(write: Write, judged: JudgedPage) -> None:
    """A monitor that another replica has moved meanwhile is left alone, so nothing counts twice."""
    page = judged.page
    waiting = monitors_of(page.project_id, page.agent_name).where(
        monitors.c.id.in_(judged.verdicts), monitors.c.position == page.after_position
    )
    group = []
    for monitor in (await write.connection.execute(waiting.with_for_update())).all():
        answer = judged.verdicts[monitor.id]
        if answer.judge_version:
            group.append(monitor)
        elif answer.error != (monitor.last_error or "") or not monitor.stalled_since:
            await record_stall(write, [monitor.key], answer.error or None)
    if group:
        # A page may hold a trace's erasure and then its replacement, but never the reverse.
        await _record_erasures(write, group, judged)
        await _record_verdicts(write, group, judged)
        await _advance(write, group, page, judged.breakages)


async def record_stall(write: Write, monitor_keys: Collection[int], cause: str | None) -> None:
    since = func.coalesce(monitors.c.stalled_since, write.now)
    for key in sorted(monitor_keys):
        await write.connection.execute(
            update(monitors)
            .where(monitors.c.key == key)
            .values(stalled_since=since, last_error=cause, last_error_at=cause and write.now)
        )


async def _record_verdicts(write: Write, group: Sequence[AnyRow], judged: JudgedPage) -> None:
    connection, page = write.connection, judged.page
    if not page.complete:
        return
    traces = await register_traces(connection, page.project_id, page.complete)
    trace_keys = [trace.key for trace in traces.values()]
    present = await load_results(connection, [monitor.key for monitor in group], trace_keys)
    answers = await load_answers(connection, {pair[0] for pair in present}, trace_keys)
    changes, explained, outdated = [], [], []
    for monitor in group:
        monitor_key, version = monitor.key, judged.verdicts[monitor.id].judge_version
        inclusions = judged.inclusions.get(monitor.id, {})
        for verdict in judged.verdicts[monitor.id].verdicts:
            trace = traces[verdict.trace_id]
            pair = monitor_key, trace.key
            before, own = present.get(pair), judged_standing(verdict)
            standing = corrected_standing(own, answers.get(pair))
            after = Result(
                *pair,
                trace.started_at,
                trace.deployment_key,
                standing,
                own,
                verdict.unreadable,
                round(verdict.score * SCORE_STEPS),
                version,
            )
            changes.append(Change(before, after))
            if explanation := verdict if verdict.fits else inclusions.get(verdict.trace_id):
                explained.append((monitor_key, trace, explanation))
            elif before and standing < Standing.FIT:
                outdated.append(pair)
    await delete_pairs(connection, explanations, outdated)
    await save_explanations(connection, explained)
    await apply_changes(write, changes)


async def _record_erasures(write: Write, group: Sequence[AnyRow], judged: JudgedPage) -> None:
    connection, page = write.connection, judged.page
    trace_keys = await find_trace_keys(connection, page.project_id, page.erased_ids)
    pairs = [
        (monitor.key, trace_key)
        for monitor in group
        for trace_id, trace_key in trace_keys.items()
        if trace_id not in judged.spared_ids.get(monitor.id, ())
    ]
    if not pairs:
        return
    for table in (explanations, corrections):
        await delete_pairs(connection, table, pairs)
    present = await load_results(connection, [m.key for m in group], trace_keys.values())
    await apply_changes(write, [Change(present[pair], None) for pair in pairs if pair in present])


async def _advance(
    write: Write, group: Sequence[AnyRow], page: Page, breakages: Mapping[str, str]
) -> None:
    # The cause of a stall is over once a page gets through. A skipped trace stays worth knowing.
    was_running = monitors.c.stalled_since.is_(None)
    values: dict[str, Any] = {
        "position": page.next_position,
        "stalled_since": None,
        "last_error": case((was_running, monitors.c.last_error)),
        "last_error_at": case((was_running, monitors.c.last_error_at)),
    }
    if page.is_last:
        values["caught_up"] = True
        await announce_digests(write, group)
    if page.complete:
        values["last_judged_at"] = write.now
    if breakages:
        trace_id, cause = next(iter(breakages.items()))
        values["last_error"] = f"The trace {trace_id} could not be judged: {cause}"
        values["last_error_at"] = write.now
        values["skipped_count"] = monitors.c.skipped_count + len(breakages)
    moved = monitors.c.key.in_([monitor.key for monitor in group])
    await write.connection.execute(update(monitors).where(moved).values(values))
