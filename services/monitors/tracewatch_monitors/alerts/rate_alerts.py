"""The RPCs that set, read and remove a monitor's rate alert."""

from typing import Literal

from sqlalchemy import delete

from tracewatch.alerts.v1 import rate_alerts_pb2 as pb
from tracewatch.alerts.v1.rate_alerts_pb2_grpc import RateAlertServiceServicer
from tracewatch.learning.v1.judge_pb2 import MONITOR_KIND_SIGNAL
from tracewatch_common.database import upsert
from tracewatch_common.errors import InvalidInput, NotFound
from tracewatch_common.guard import Context
from tracewatch_monitors.alerts.rates import ALERTS, check, measure
from tracewatch_monitors.alerts.tables import rate_alerts
from tracewatch_monitors.monitors.lookup import NamesMonitor, find_monitor, lock_monitor
from tracewatch_monitors.store import AnyRow, Store

WEEK_MINUTES = 7 * 24 * 60


class RateAlertServicer(RateAlertServiceServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    async def SetRateAlert(
        self, request: pb.SetRateAlertRequest, context: Context
    ) -> pb.SetRateAlertResponse:
        rule = _read_rule(request)
        async with self._store.write() as write:
            monitor = await lock_monitor(write, request)
            if request.rate_of == pb.RATE_OF_OCCURRENCES and monitor.kind == MONITOR_KIND_SIGNAL:
                raise InvalidInput("rate_of must be fits for a signal, which has no occurrences")
            await write.connection.execute(
                upsert(write.connection, rate_alerts)
                .values(monitor_id=monitor.id, firing=False, revision=0, **rule)
                .on_conflict_do_update(
                    index_elements=rate_alerts.primary_key,
                    set_={**rule, "revision": rate_alerts.c.revision + 1},
                )
            )
        await check(self._store, await self._find(request))
        return pb.SetRateAlertResponse(rate_alert=await self._describe(request))

    async def GetRateAlert(
        self, request: pb.GetRateAlertRequest, context: Context
    ) -> pb.GetRateAlertResponse:
        return pb.GetRateAlertResponse(rate_alert=await self._describe(request))

    async def DeleteRateAlert(
        self, request: pb.DeleteRateAlertRequest, context: Context
    ) -> pb.DeleteRateAlertResponse:
        is_named = rate_alerts.c.monitor_id == (await self._find(request)).monitor_id
        async with self._store.write() as write:
            await write.connection.execute(delete(rate_alerts).where(is_named))
        return pb.DeleteRateAlertResponse()

    async def _find(self, request: NamesMonitor) -> AnyRow:
        async with self._store.read() as connection:
            monitor = await find_monitor(connection, request)
            found = await connection.execute(ALERTS.where(rate_alerts.c.monitor_id == monitor.id))
        if (alert := found.first()) is None:
            raise NotFound("The monitor has no rate alert")
        return alert

    async def _describe(self, request: NamesMonitor) -> pb.RateAlert:
        alert = await self._find(request)
        async with self._store.read() as connection:
            return await measure(connection, alert, self._store.clock())


def _read_rule(request: pb.SetRateAlertRequest) -> dict[str, float]:
    def number(
        field: Literal["window_minutes", "min_traces", "cooldown_minutes"],
        default: int,
        least: int,
        most: int,
    ) -> int:
        value: int = getattr(request, field) if request.HasField(field) else default
        if not least <= value <= most:
            raise InvalidInput(f"{field} must be from {least} to {most:,}")
        return value

    direction = request.direction or pb.DIRECTION_ABOVE
    if not 0 <= request.threshold <= 1:
        raise InvalidInput("threshold must be a share from 0 to 1, such as 0.05 for 5%")
    if (direction, request.threshold) in ((pb.DIRECTION_ABOVE, 1), (pb.DIRECTION_BELOW, 0)):
        raise InvalidInput("threshold can never be passed: no rate is above 1 or below 0")
    return {
        "threshold": request.threshold,
        "direction": direction,
        "rate_of": request.rate_of or pb.RATE_OF_FITS,
        "window_minutes": number("window_minutes", default=60, least=1, most=WEEK_MINUTES),
        "min_traces": number("min_traces", default=20, least=1, most=10**9),
        "cooldown_minutes": number("cooldown_minutes", default=60, least=0, most=WEEK_MINUTES),
    }
