"""The daily cap on calls, which all replicas share, and what each monitor's calls have cost."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncConnection

from tracewatch_common.database import upsert
from tracewatch_learning.registry import announce, find_monitor
from tracewatch_learning.tables import teacher_days, teacher_spend


@dataclass(slots=True)
class Spend:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    error: str | None = None


async def reserve_call(connection: AsyncConnection, now: datetime, cap: int) -> bool:
    """Counts a call against the day's cap before it is made. False when none is left."""
    reserved = (
        upsert(connection, teacher_days)
        .values(day=now.date().isoformat(), calls=1)
        .on_conflict_do_update(
            index_elements=teacher_days.primary_key,
            set_={"calls": teacher_days.c.calls + 1},
            where=teacher_days.c.calls < cap,
        )
        .returning(teacher_days.c.calls)
    )
    return cap > 0 and await connection.scalar(reserved) is not None


async def add_spend(
    connection: AsyncConnection, monitor_id: str, spend: Spend, now: datetime
) -> None:
    await find_monitor(connection, monitor_id, lock=True)
    found = await connection.execute(teacher_spend.select().filter_by(monitor_id=monitor_id))
    before = found.first() or Spend()
    if spend.calls == 0 and spend.error == before.error:
        return
    costs = [cost for cost in (before.cost_usd, spend.cost_usd) if cost is not None]
    totals = {
        "calls": before.calls + spend.calls,
        "input_tokens": before.input_tokens + spend.input_tokens,
        "output_tokens": before.output_tokens + spend.output_tokens,
        "cost_usd": sum(costs) if costs else None,
        "error": spend.error,
        **({"last_call_at": now} if spend.calls else {}),
    }
    await connection.execute(
        upsert(connection, teacher_spend)
        .values(monitor_id=monitor_id, **totals)
        .on_conflict_do_update(index_elements=teacher_spend.primary_key, set_=totals)
    )
    await announce(connection, monitor_id)
