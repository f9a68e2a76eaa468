"""Sends a trace, creates a monitor, recalibrates it and runs a query, all over gRPC.

Needs grpcio, googleapis-common-protos and the stubs from `buf generate`; see docs/api.md.
"""

import json
import os
import time
from datetime import UTC, datetime, timedelta

import grpc

from tracewatch.analytics.v1 import query_pb2, query_pb2_grpc
from tracewatch.monitors.v1 import (
    feedback_pb2,
    monitors_pb2,
    monitors_pb2_grpc,
    recalibration_pb2,
    recalibration_pb2_grpc,
)
from tracewatch.traces.v1 import ingest_pb2, ingest_pb2_grpc, trace_pb2

AGENT = "support-agent"
PROJECT = os.environ["TRACEWATCH_PROJECT"]
CALL = {
    "metadata": [("authorization", f"Bearer {os.environ['TRACEWATCH_API_KEY']}")],
    "timeout": 30,
}


def send_trace(analytics: grpc.Channel) -> str:
    ingest = ingest_pb2_grpc.IngestServiceStub(analytics)
    # Inputs and outputs are any JSON, so they travel as JSON text.
    trace = trace_pb2.Trace(name=AGENT, input=json.dumps("I want my money back.").encode())
    sent = ingest.SendTraces(
        ingest_pb2.SendTracesRequest(project_id=PROJECT, traces=[trace]), **CALL
    )
    if sent.rejected:
        raise ValueError(sent.rejected[0].detail)
    asked = ingest_pb2.GetIngestStatusRequest(project_id=PROJECT, otel_trace_id=sent.trace_ids[0])
    while ingest.GetIngestStatus(asked, **CALL).status == ingest_pb2.INGEST_STATUS_ENQUEUED:
        time.sleep(0.1)
    return sent.trace_ids[0]


def create_monitor(monitors: grpc.Channel, fitting_trace_id: str) -> str:
    example = feedback_pb2.NewCorrection(
        trace_id=fitting_trace_id, verdict=feedback_pb2.VERDICT_INCLUDE
    )
    monitor = monitors_pb2.NewMonitor(
        name="User asks for a refund", agent_name=AGENT, examples=[example]
    )
    request = monitors_pb2.CreateMonitorRequest(project_id=PROJECT, monitor=monitor)
    return monitors_pb2_grpc.MonitorServiceStub(monitors).CreateMonitor(request, **CALL).monitor.id


def recalibrate_twice_at_once(monitors: grpc.Channel, monitor_id: str) -> None:
    recalibrate = recalibration_pb2_grpc.RecalibrationServiceStub(monitors).Recalibrate
    request = recalibration_pb2.RecalibrateRequest(project_id=PROJECT, monitor_id=monitor_id)
    for call in [recalibrate.future(request, **CALL), recalibrate.future(request, **CALL)]:
        try:
            print("Started run", call.result().run.id)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.ABORTED:
                raise
            print("ABORTED:", error.details())


def count_traces(analytics: grpc.Channel) -> int:
    now = datetime.now(UTC).replace(microsecond=0)
    query = query_pb2.RunQueryRequest(
        project_id=PROJECT,
        event="trace.processed",
        start=now - timedelta(days=1),
        end_exclusive=now + timedelta(seconds=1),
        measures=[query_pb2.Measure(alias="traces", agg=query_pb2.AGGREGATION_COUNT)],
    )
    result = query_pb2_grpc.QueryServiceStub(analytics).RunQuery(query, **CALL)
    return result.rows[0].cells.by_alias["traces"].integer


def open_channel(variable: str, default: str) -> grpc.Channel:
    return grpc.insecure_channel(os.environ.get(variable, default), [("grpc.enable_http_proxy", 0)])


def main() -> None:
    with (
        open_channel("TRACEWATCH_MONITORS_ADDRESS", "127.0.0.1:50051") as monitors,
        open_channel("TRACEWATCH_ANALYTICS_ADDRESS", "127.0.0.1:50052") as analytics,
    ):
        trace_id = send_trace(analytics)
        print("Sent trace", trace_id)
        monitor_id = create_monitor(monitors, trace_id)
        print("Created monitor", monitor_id)
        recalibrate_twice_at_once(monitors, monitor_id)
        print("Traces in the last day:", count_traces(analytics))


if __name__ == "__main__":
    main()
