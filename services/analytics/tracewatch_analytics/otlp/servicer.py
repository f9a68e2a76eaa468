"""OpenTelemetry's own `TraceService` and `LogsService`."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

import grpc
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import BytesValue
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from sqlalchemy import select

from tracewatch_analytics.ingest.arrivals import Delivery
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.otlp.export import TRACE_FULL, Export, read_export
from tracewatch_analytics.otlp.limits import TraceLimits
from tracewatch_analytics.otlp.logs import read_logs_export
from tracewatch_analytics.storage.stores import Stores
from tracewatch_common.access.callers import Caller, current_caller
from tracewatch_common.access.control import AccessControl
from tracewatch_common.access.tables import projects
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context

EXPORT_TRACES = trace_pb.DESCRIPTOR.services_by_name["TraceService"].methods_by_name["Export"]
EXPORT_LOGS = logs_pb.DESCRIPTOR.services_by_name["LogsService"].methods_by_name["Export"]
PROJECT_METADATA = "x-project-id"


class OtlpServicer:
    def __init__(self, stores: Stores, intake: Intake, access: AccessControl) -> None:
        self._intake = intake
        self._access = access
        self._clock = stores.clock
        self._limits = TraceLimits(stores, intake)

    def add_to(self, server: grpc.aio.Server) -> None:
        """The request stays bytes, so that it can be read off the event loop."""
        for method, answer in ((EXPORT_TRACES, self.ExportTraces), (EXPORT_LOGS, self.ExportLogs)):
            export: grpc.RpcMethodHandler[BytesValue, Message] = (
                grpc.unary_unary_rpc_method_handler(
                    answer,
                    request_deserializer=lambda serialized: BytesValue(value=serialized),
                    response_serializer=lambda response: response.SerializeToString(),
                )
            )
            service = method.containing_service.full_name
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, {method.name: export})]
            )

    async def ExportTraces(
        self, request: BytesValue, context: Context
    ) -> trace_pb.ExportTraceServiceResponse:
        rejected = (await self._receive(read_export, request.value, context)).rejected
        response = trace_pb.ExportTraceServiceResponse()
        if rejected:
            response.partial_success.rejected_spans = rejected.total()
            response.partial_success.error_message = "; ".join(rejected)
        return response

    async def ExportLogs(
        self, request: BytesValue, context: Context
    ) -> logs_pb.ExportLogsServiceResponse:
        rejected = (await self._receive(read_logs_export, request.value, context)).rejected
        response = logs_pb.ExportLogsServiceResponse()
        if rejected:
            response.partial_success.rejected_log_records = rejected.total()
            response.partial_success.error_message = "; ".join(rejected)
        return response

    async def _receive(
        self, read: Callable[[bytes, datetime], Export], serialized: bytes, context: Context
    ) -> Export:
        caller = current_caller.get()
        named = dict(context.invocation_metadata() or ()).get(PROJECT_METADATA)
        project_id = await self._find_project(caller, str(named or ""))
        await self._intake.refuse_early(caller, project_id.encode())
        export = await self._intake.read(len(serialized), partial(read, serialized, self._clock()))
        delivery = Delivery(project_id, caller, export.arrivals)
        if refused := await self._limits.store(delivery):
            export.rejected[TRACE_FULL] += refused
        return export

    async def _find_project(self, caller: Caller, named: str) -> str:
        if project_id := named or caller.project_id:
            await self._access.require_project(caller, project_id)
            return project_id
        async with self._access.database.read() as connection:
            some: list[str] = list(await connection.scalars(select(projects.c.id).limit(2)))
        if len(some) != 1:
            raise InvalidInput(
                f"Name the project in the {PROJECT_METADATA} header, or use a key of one project"
            )
        return some[0]
