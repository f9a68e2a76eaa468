"""Puts alerts together for the service."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import grpc

from tracewatch.alerts.v1.destinations_pb2_grpc import add_AlertDestinationServiceServicer_to_server
from tracewatch.alerts.v1.rate_alerts_pb2_grpc import add_RateAlertServiceServicer_to_server
from tracewatch_common.background import repeating
from tracewatch_monitors.alerts.addresses import AddressGuard, AddressSettings
from tracewatch_monitors.alerts.courier import Courier
from tracewatch_monitors.alerts.destinations import AlertDestinationServicer
from tracewatch_monitors.alerts.dispatching import dispatching
from tracewatch_monitors.alerts.posting import Poster
from tracewatch_monitors.alerts.rate_alerts import RateAlertServicer
from tracewatch_monitors.alerts.rates import watch_rates
from tracewatch_monitors.store import Store


@asynccontextmanager
async def alerting(store: Store) -> AsyncIterator[Callable[[grpc.aio.Server], None]]:
    """Watches rates and delivers alerts until the block ends. Gives what adds their RPCs."""
    guard = AddressGuard(AddressSettings.load().alert_allowed_networks)
    courier = Courier(store, Poster(guard))

    def add_servicers(server: grpc.aio.Server) -> None:
        destinations = AlertDestinationServicer(store, guard, courier)
        add_AlertDestinationServiceServicer_to_server(destinations, server)
        add_RateAlertServiceServicer_to_server(RateAlertServicer(store), server)

    async with (
        dispatching(store, courier),
        repeating("Rate alerts", partial(watch_rates, store)),
    ):
        yield add_servicers
