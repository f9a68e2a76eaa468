"""The RPCs that add, list, test and remove a destination, and read its log."""

import base64
import secrets
from collections.abc import Collection
from datetime import datetime
from uuid import uuid4

from sqlalchemy import ColumnElement, and_, delete, func, insert, select, tuple_

from tracewatch.alerts.v1 import destinations_pb2 as pb
from tracewatch.alerts.v1.destinations_pb2_grpc import AlertDestinationServiceServicer
from tracewatch_common.clock import parse_time, to_timestamp
from tracewatch_common.errors import InvalidInput, NotFound
from tracewatch_common.guard import Context
from tracewatch_common.paging import page_size, read_cursor, split_page
from tracewatch_monitors.alerts.addresses import AddressGuard, origin_of
from tracewatch_monitors.alerts.courier import Courier
from tracewatch_monitors.alerts.messages import EVENT_WORDS, ISSUE_HEADLINES
from tracewatch_monitors.alerts.tables import deliveries, destinations
from tracewatch_monitors.store import AnyRow, Store

# Each one adds a row to the transaction of every issue change.
MAX_DESTINATIONS = 20
CHOOSABLE_EVENTS = (*ISSUE_HEADLINES, pb.ALERT_EVENT_RATE_TRIGGERED, pb.ALERT_EVENT_RATE_RECOVERED)
NOT_FOUND = "Alert destination not found"


class AlertDestinationServicer(AlertDestinationServiceServicer):
    def __init__(self, store: Store, guard: AddressGuard, courier: Courier) -> None:
        self._store = store
        self._guard = guard
        self._courier = courier

    async def CreateAlertDestination(
        self, request: pb.CreateAlertDestinationRequest, context: Context
    ) -> pb.CreateAlertDestinationResponse:
        events = _chosen_events(request.events)
        origin = await self._guard.admit(request.url)
        secret = _new_signing_secret() if request.kind == pb.DESTINATION_KIND_WEBHOOK else None
        statement = insert(destinations).values(
            id=str(uuid4()),
            project_id=request.project_id,
            kind=request.kind,
            name=request.name or origin.host,
            url=request.url,
            signing_secret=secret,
            events=events,
            created_at=self._store.clock(),
        )
        count = select(func.count()).where(destinations.c.project_id == request.project_id)
        async with self._store.write() as write:
            if (await write.connection.execute(count)).scalar_one() >= MAX_DESTINATIONS:
                raise InvalidInput(f"A project may have at most {MAX_DESTINATIONS} destinations")
            added = await write.connection.execute(statement.returning(destinations))
        return pb.CreateAlertDestinationResponse(
            destination=_destination_message(added.one()), signing_secret=secret
        )

    async def ListAlertDestinations(
        self, request: pb.ListAlertDestinationsRequest, context: Context
    ) -> pb.ListAlertDestinationsResponse:
        size = page_size(request)
        order = (destinations.c.created_at, destinations.c.id)
        query = select(destinations).where(destinations.c.project_id == request.project_id)
        if after := read_cursor(request.cursor, tuple[datetime, str]):
            query = query.where(tuple_(*order) > after)
        async with self._store.read() as connection:
            rows = (await connection.execute(query.order_by(*order).limit(size + 1))).all()
        page, next_cursor = split_page(rows, size, lambda row: (row.created_at, row.id))
        return pb.ListAlertDestinationsResponse(
            destinations=map(_destination_message, page), next_cursor=next_cursor
        )

    async def TestAlertDestination(
        self, request: pb.TestAlertDestinationRequest, context: Context
    ) -> pb.TestAlertDestinationResponse:
        delivery = await self._courier.deliver_test(request.project_id, request.destination_id)
        if delivery is None:
            raise NotFound(NOT_FOUND)
        return pb.TestAlertDestinationResponse(delivery=_delivery_message(delivery))

    async def DeleteAlertDestination(
        self, request: pb.DeleteAlertDestinationRequest, context: Context
    ) -> pb.DeleteAlertDestinationResponse:
        statement = delete(destinations).where(_is_named_by(request))
        async with self._store.write() as write:
            removed = await write.connection.execute(statement)
        if not removed.rowcount:
            raise NotFound(NOT_FOUND)
        return pb.DeleteAlertDestinationResponse()

    async def ListAlertDeliveries(
        self, request: pb.ListAlertDeliveriesRequest, context: Context
    ) -> pb.ListAlertDeliveriesResponse:
        size = page_size(request)
        query = (
            select(deliveries)
            .where(deliveries.c.destination_id == request.destination_id)
            .order_by(deliveries.c.number.desc())
            .limit(size + 1)
        )
        if before := read_cursor(request.cursor, int):
            query = query.where(deliveries.c.number < before)
        async with self._store.read() as connection:
            if not await connection.scalar(select(1).where(_is_named_by(request))):
                raise NotFound(NOT_FOUND)
            rows = (await connection.execute(query)).all()
        page, next_cursor = split_page(rows, size, lambda row: row.number)
        return pb.ListAlertDeliveriesResponse(
            deliveries=map(_delivery_message, page), next_cursor=next_cursor
        )


def _chosen_events(events: Collection[int]) -> list[int]:
    if not set(events) <= set(CHOOSABLE_EVENTS):
        words = ", ".join(EVENT_WORDS[event] for event in CHOOSABLE_EVENTS)
        raise InvalidInput(f"events may hold only {words}")
    return sorted(set(events or CHOOSABLE_EVENTS))


def _new_signing_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def _is_named_by(
    request: pb.DeleteAlertDestinationRequest | pb.ListAlertDeliveriesRequest,
) -> ColumnElement[bool]:
    return and_(
        destinations.c.project_id == request.project_id, destinations.c.id == request.destination_id
    )


def _destination_message(row: AnyRow) -> pb.AlertDestination:
    origin = origin_of(row.url)
    return pb.AlertDestination(
        id=row.id,
        project_id=row.project_id,
        kind=row.kind,
        name=row.name,
        masked_url=f"{origin.scheme}://{origin.authority}/…",
        events=row.events,
        created_at=to_timestamp(row.created_at),
        last_error=row.last_error,
    )


def _delivery_message(row: AnyRow) -> pb.AlertDelivery:
    return pb.AlertDelivery(
        id=row.id,
        event=row.event,
        status=row.status,
        created_at=to_timestamp(row.created_at),
        next_attempt_at=to_timestamp(row.next_attempt_at),
        attempts=[
            pb.DeliveryAttempt(
                **attempt | {"started_at": to_timestamp(parse_time(attempt["started_at"]))}
            )
            for attempt in row.attempts
        ],
        monitor_id=row.monitor_id,
        issue_id=row.issue_id,
    )
