// Sends a trace, creates a monitor, recalibrates it and runs a query, all over gRPC.
// Needs the stubs from `buf generate`; see docs/api.md.

import { setTimeout as sleep } from "node:timers/promises";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { Aggregation, QueryService } from "./gen/tracewatch/analytics/v1/query_pb";
import { Verdict } from "./gen/tracewatch/monitors/v1/feedback_pb";
import { MonitorService } from "./gen/tracewatch/monitors/v1/monitors_pb";
import { RecalibrationService } from "./gen/tracewatch/monitors/v1/recalibration_pb";
import { IngestService, IngestStatus } from "./gen/tracewatch/traces/v1/ingest_pb";

const agentName = "support-agent";
const projectId = process.env.TRACEWATCH_PROJECT;
const call = {
  headers: { authorization: `Bearer ${process.env.TRACEWATCH_API_KEY}` },
  timeoutMs: 30_000,
};

const connect = (address: string) => createGrpcTransport({ baseUrl: `http://${address}` });
const monitors = connect(process.env.TRACEWATCH_MONITORS_ADDRESS ?? "127.0.0.1:50051");
const analytics = connect(process.env.TRACEWATCH_ANALYTICS_ADDRESS ?? "127.0.0.1:50052");

async function sendTrace() {
  const ingest = createClient(IngestService, analytics);
  // Inputs and outputs are any JSON, so they travel as JSON text.
  const input = new TextEncoder().encode(JSON.stringify("I want my money back."));
  const sent = await ingest.sendTraces({ projectId, traces: [{ name: agentName, input }] }, call);
  if (sent.rejected.length > 0) throw new Error(sent.rejected[0].detail);
  const asked = { projectId, otelTraceId: sent.traceIds[0] };
  while ((await ingest.getIngestStatus(asked, call)).status === IngestStatus.ENQUEUED) {
    await sleep(100);
  }
  return sent.traceIds[0];
}

async function createMonitor(fittingTraceId: string) {
  const examples = [{ traceId: fittingTraceId, verdict: Verdict.INCLUDE }];
  const request = { projectId, monitor: { name: "User asks for a refund", agentName, examples } };
  const { monitor } = await createClient(MonitorService, monitors).createMonitor(request, call);
  return monitor!.id;
}

async function recalibrate(monitorId: string) {
  const recalibration = createClient(RecalibrationService, monitors);
  try {
    const { run } = await recalibration.recalibrate({ projectId, monitorId }, call);
    console.log("Started run", run!.id);
  } catch (error) {
    if (!(error instanceof ConnectError) || error.code !== Code.Aborted) throw error;
    console.log("ABORTED:", error.rawMessage);
  }
}

async function countTraces() {
  const now = BigInt(Math.floor(Date.now() / 1000));
  const query = {
    projectId,
    event: "trace.processed",
    start: { seconds: now - 86_400n },
    endExclusive: { seconds: now + 1n },
    measures: [{ alias: "traces", agg: Aggregation.COUNT }],
  };
  const { rows } = await createClient(QueryService, analytics).runQuery(query, call);
  return Number(rows[0].cells!.byAlias.traces.kind.value);
}

const traceId = await sendTrace();
console.log("Sent trace", traceId);
const monitorId = await createMonitor(traceId);
console.log("Created monitor", monitorId);
await Promise.all([recalibrate(monitorId), recalibrate(monitorId)]);
console.log(`Traces in the last day: ${await countTraces()}`);
