"""OpenTelemetry's own `TraceService`."""

from functools import partial

import grpc
from google.protobuf.wrappers_pb2 import BytesValue
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as pb
from sqlalchemy import select

from tracewatch_analytics.ingest.arrivals import Delivery, Outcome
from tracewatch_analytics.ingest.intake import Intake
from tracewatch_analytics.otlp.export import TRACE_FULL, read_export
from tracewatch_common.access.callers import Caller, current_caller
from tracewatch_common.access.control import AccessControl
from tracewatch_common.access.tables import projects
from tracewatch_common.clock import Clock
from tracewatch_common.errors import InvalidInput
from tracewatch_common.guard import Context

EXPORT = pb.DESCRIPTOR.services_by_name["TraceService"].methods_by_name["Export"]
PROJECT_METADATA = "x-project-id"


class OtlpServicer:
    def __init__(self, intake: Intake, access: AccessControl, clock: Clock) -> None:
        self._intake = intake
        self._access = access
        self._clock = clock

    def add_to(self, server: grpc.aio.Server) -> None:
        """The request stays bytes, so that it can be read off the event loop."""
        export = grpc.unary_unary_rpc_method_handler(
            self.Export,
            request_deserializer=lambda serialized: BytesValue(value=serialized),
            response_serializer=pb.ExportTraceServiceResponse.SerializeToString,
        )
        service = EXPORT.containing_service.full_name
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service, {EXPORT.name: export})]
        )

    async def Export(self, request: BytesValue, context: Context) -> pb.ExportTraceServiceResponse:
        caller = current_caller.get()
        named = dict(context.invocation_metadata() or ()).get(PROJECT_METADATA)
        project_id = await self._find_project(caller, str(named or ""))
        await self._intake.refuse_early(caller, project_id.encode())
        serialized = request.value
        read = partial(read_export, serialized, self._clock())
        export = await self._intake.read(len(serialized), read)
        outcomes = await self._intake.store(Delivery(project_id, caller, export.arrivals))
        for arrival, outcome in zip(export.arrivals, outcomes, strict=True):
            if outcome is Outcome.TRACE_FULL:
                export.rejected[TRACE_FULL] += arrival.span_count
        response = pb.ExportTraceServiceResponse()
        if export.rejected:
            response.partial_success.rejected_spans = export.rejected.total()
            response.partial_success.error_message = "; ".join(export.rejected)
        return response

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
