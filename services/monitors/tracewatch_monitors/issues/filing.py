"""Puts each occurrence in the issue for its fault, and keeps the issues' counts."""

from collections import Counter
from collections.abc import Collection, Sequence
from uuid import uuid4

from sqlalchemy import bindparam, func, insert, select, update

from tracewatch.analytics.v1.events_pb2 import EVENT_KIND_ISSUE_CREATED
from tracewatch.issues.v1.issues_pb2 import ISSUE_STATUS_OPEN, ISSUE_STATUS_RESOLVED
from tracewatch.learning.v1.judge_pb2 import Fault
from tracewatch_common.clock import to_microseconds
from tracewatch_monitors.issues.changes import record_change
from tracewatch_monitors.issues.lifecycle import set_status
from tracewatch_monitors.results.explanations import load_explanations
from tracewatch_monitors.results.standing import Change, Result, Standing
from tracewatch_monitors.store import Write, hash_key
from tracewatch_monitors.tables import OCCURRING, issues, results

# For an occurrence that a person reported while the judge could not be asked to explain it.
UNEXPLAINED = Fault(key="", issue_name="Marked as wrong in review")

_STARTS = select(results.c.started_at).where(results.c.issue_key == bindparam("issue"), OCCURRING)
_RECOUNT = (
    update(issues)
    .where(issues.c.key == bindparam("issue"))
    .values(
        occurrence_count=issues.c.occurrence_count + bindparam("gained"),
        first_seen_at=func.coalesce(
            _STARTS.order_by(results.c.started_at).limit(1).scalar_subquery(),
            issues.c.first_seen_at,
        ),
        last_seen_at=func.coalesce(
            _STARTS.order_by(results.c.started_at.desc()).limit(1).scalar_subquery(),
            issues.c.last_seen_at,
        ),
    )
    .returning(issues)
)


async def assign_issues(
    write: Write, changes: Sequence[Change]
) -> tuple[Sequence[Change], set[int]]:
    """The changes with an issue on each occurrence, and the keys of the issues added for them."""
    unfiled = {
        place: after
        for place, (_, after) in enumerate(changes)
        if after and after.standing == Standing.OCCURRENCE and after.issue_key is None
    }
    if not unfiled:
        return changes, set()
    explained = await load_explanations(write.connection, [each[:2] for each in unfiled.values()])
    assigned, added = list(changes), set()
    keys: dict[tuple[int, str], int] = {}
    for place, result in unfiled.items():
        verdict = explained.get(result[:2])
        if verdict is None and result.judged == Standing.UNSEEN:
            continue  # The judge will reach it, and say how it went wrong.
        fault = verdict.fault if verdict and verdict.HasField("fault") else UNEXPLAINED
        name = result.monitor_key, fault.key
        if name not in keys:
            if (key := await _find_issue(write, result, fault)) is None:
                added.add(key := await _add_issue(write, result, fault))
            keys[name] = key
        assigned[place] = changes[place]._replace(after=result._replace(issue_key=keys[name]))
    return assigned, added


async def recount_issues(write: Write, changes: Sequence[Change], added: Collection[int]) -> None:
    """Call it once the results are saved."""
    gained: Counter[int] = Counter()
    latest_newcomer: dict[int, int] = {}
    for before, after in changes:
        left, joined = _issue_of(before), _issue_of(after)
        if left is not None:
            gained[left] -= 1
        if after and joined is not None:
            gained[joined] += 1
            if joined != left:
                started_at = after.started_at
                latest_newcomer[joined] = max(started_at, latest_newcomer.get(joined, started_at))
    for key, number in gained.items():
        issue = (await write.connection.execute(_RECOUNT, {"issue": key, "gained": number})).one()
        resolved_at = to_microseconds(issue.status_changed_at)
        if key in added:
            await record_change(write, key, EVENT_KIND_ISSUE_CREATED)
        elif (
            issue.status == ISSUE_STATUS_RESOLVED
            and latest_newcomer.get(key, resolved_at) > resolved_at
        ):
            await set_status(write, issue, ISSUE_STATUS_OPEN)


def _issue_of(result: Result | None) -> int | None:
    return result.issue_key if result and result.standing == Standing.OCCURRENCE else None


async def _find_issue(write: Write, result: Result, fault: Fault) -> int | None:
    key: int | None = await write.connection.scalar(
        select(issues.c.key).where(
            issues.c.monitor_key == result.monitor_key, issues.c.fault == hash_key(fault.key)
        )
    )
    return key


async def _add_issue(write: Write, result: Result, fault: Fault) -> int:
    added = await write.connection.execute(
        insert(issues)
        .values(
            id=str(uuid4()),
            monitor_key=result.monitor_key,
            fault=hash_key(fault.key),
            name=fault.issue_name,
            status=ISSUE_STATUS_OPEN,
            status_changed_at=write.now,
            flagged=False,
            occurrence_count=0,
            first_seen_at=result.started_at,
            last_seen_at=result.started_at,
            created_at=write.now,
        )
        .returning(issues.c.key)
    )
    return int(added.scalar_one())
