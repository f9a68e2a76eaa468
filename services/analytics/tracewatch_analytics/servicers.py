"""The read side of the service: queries, views, prices, and the events that monitors reports."""

import grpc

from tracewatch.analytics.v1.events_pb2_grpc import add_EventServiceServicer_to_server
from tracewatch.analytics.v1.prices_pb2_grpc import add_PriceServiceServicer_to_server
from tracewatch.analytics.v1.query_pb2_grpc import add_QueryServiceServicer_to_server
from tracewatch.analytics.v1.views_pb2_grpc import add_ViewServiceServicer_to_server
from tracewatch_analytics.prices.servicer import PriceServicer
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.query.running import Engine, QuerySettings
from tracewatch_analytics.query.servicer import QueryServicer
from tracewatch_analytics.reported_events import EventServicer
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_analytics.views.servicer import ViewServicer
from tracewatch_common.clock import Clock
from tracewatch_common.database import Database


def add_read_servicers(
    server: grpc.aio.Server,
    database: Database,
    clickhouse: ClickHouse,
    prices: PriceStore,
    clock: Clock,
) -> None:
    engine = Engine(clickhouse, prices, QuerySettings.load())
    add_QueryServiceServicer_to_server(QueryServicer(engine), server)
    add_ViewServiceServicer_to_server(ViewServicer(engine, database, clock), server)
    add_PriceServiceServicer_to_server(PriceServicer(prices, clickhouse, clock), server)
    add_EventServiceServicer_to_server(EventServicer(database, clickhouse, clock), server)
