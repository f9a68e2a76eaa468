"""Creates, changes and deletes monitors."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from sqlalchemy import case, insert, update

from tracewatch.learning.v1.learning_pb2 import ForgetMonitorsRequest, RegisterMonitorRequest
from tracewatch.monitors.v1.monitors_pb2 import NewMonitor
from tracewatch_common.errors import InvalidInput
from tracewatch_monitors.board import put_in_group, read_board, take_off_board
from tracewatch_monitors.feedback.corrections import record_corrections
from tracewatch_monitors.monitors.drafts import Draft, check_draft
from tracewatch_monitors.monitors.lookup import NamesMonitor, lock_monitor
from tracewatch_monitors.peers import BRIEF_DEADLINE_SECONDS, OUTAGES, Peers
from tracewatch_monitors.store import AnyRow, Store, Write
from tracewatch_monitors.tables import monitors

# Far longer than any call's deadline, so that no registration can arrive after the purge.
TIME_TO_CREATE = timedelta(minutes=5)


async def create_monitor(store: Store, peers: Peers, project_id: str, given: NewMonitor) -> AnyRow:
    """Only learning gets the words. If anything fails midway, the sweeper has it forget them."""
    draft = await check_draft(peers, project_id, given)
    async with store.write() as write:
        if given.group_id:
            (await read_board(write.connection, project_id)).group(given.group_id)
        hidden = await _add_hidden(write, project_id, given, draft)
    registered = await peers.learning.RegisterMonitor(
        RegisterMonitorRequest(
            project_id=project_id,
            monitor_id=hidden.id,
            agent_name=given.agent_name,
            words=draft.words,
            examples=draft.revisions,
        )
    )
    async with store.write() as write:
        if given.group_id:
            await put_in_group(write, project_id, given.group_id, hidden.id)
        first_status = registered.status.SerializeToString()
        judge = case((monitors.c.update_sequence == 0, first_status), else_=monitors.c.judge)
        monitor = await _update(write, hidden, {"purge_at": None, "judge": judge})
        await record_corrections(write, monitor, draft.examples, explained={})
    return monitor


async def change_wording(write: Write, monitor: AnyRow, wording: Mapping[str, str]) -> AnyRow:
    """Takes a name and phrasings. An empty phrasing removes it."""
    if "name" in wording and not wording["name"].strip():
        raise InvalidInput("name must not be empty")
    if not wording:
        return monitor
    values = {field: text or None for field, text in wording.items()}
    return await _update(write, monitor, {**values, "updated_at": write.now})


async def delete_monitor(store: Store, peers: Peers, request: NamesMonitor) -> None:
    """It is gone at once. The sweeper removes its rows, and makes sure that learning forgets it."""
    async with store.write() as write:
        await take_off_board(write, request.project_id, request.monitor_id)
        await _update(write, await lock_monitor(write, request), {"purge_at": write.now})
        write.leaves_work_in(monitors)
    with suppress(*OUTAGES):
        await peers.learning.ForgetMonitors(
            ForgetMonitorsRequest(monitor_ids=[request.monitor_id]), timeout=BRIEF_DEADLINE_SECONDS
        )


async def _add_hidden(write: Write, project_id: str, given: NewMonitor, draft: Draft) -> AnyRow:
    added = await write.connection.execute(
        insert(monitors)
        .values(
            id=str(uuid4()),
            project_id=project_id,
            name=draft.words.name,
            agent_name=given.agent_name,
            kind=draft.words.kind,
            template=given.template or None,
            trace_phrasing=given.trace_phrasing or None,
            issue_phrasing=given.issue_phrasing or None,
            created_at=write.now,
            updated_at=write.now,
            purge_at=write.now + TIME_TO_CREATE,
        )
        .returning(monitors)
    )
    return added.one()


async def _update(write: Write, monitor: AnyRow, values: Mapping[str, object]) -> AnyRow:
    changed = await write.connection.execute(
        update(monitors).where(monitors.c.key == monitor.key).values(**values).returning(monitors)
    )
    return changed.one()
