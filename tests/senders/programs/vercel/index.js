// The turns of ../../scenario.py that the Vercel AI SDK has a way for.
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

import { openai } from "@ai-sdk/openai";
import { LegacyOpenTelemetry, OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { registerTelemetry, tool, ToolLoopAgent } from "ai";
import { z } from "zod";

const scenario = JSON.parse(process.env.SCENARIO);
const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
registerTelemetry(process.env.LEGACY_SPANS ? new LegacyOpenTelemetry() : new OpenTelemetry());

const order = z.object({ order_id: z.string() });
const failing = (message) =>
  tool({
    inputSchema: order,
    execute: async () => {
      throw new Error(message);
    },
  });

const model = openai(scenario.MODEL);
const billing = new ToolLoopAgent({
  model,
  instructions: scenario.BILLING_PROMPT,
  tools: { find_invoice: failing("The invoice archive is offline") },
  telemetry: { functionId: "billing" },
});
const support = new ToolLoopAgent({
  model,
  instructions: scenario.SUPPORT_PROMPT,
  tools: {
    find_order: tool({
      inputSchema: order.extend({ store_id: z.string() }),
      execute: async ({ order_id }) => ({ order_id, status: "shipped" }),
    }),
    issue_refund: failing("The payment service is down"),
    ask_billing: tool({
      inputSchema: z.object({ request: z.string() }),
      execute: async ({ request }) => (await billing.generate({ prompt: request })).text,
    }),
    cancel_subscription: tool({
      inputSchema: z.object({ reason: z.string() }),
      needsApproval: true,
      execute: async () => "cancelled",
    }),
  },
  // Otherwise history is sent as references to what OpenAI has stored, which the fake model has not.
  providerOptions: { openai: { store: false } },
  runtimeContext: { sessionId: scenario.THREAD, userId: scenario.USER, ...scenario.METADATA },
  telemetry: {
    functionId: "support",
    includeRuntimeContext: { sessionId: true, userId: true, plan: true },
  },
});

function approval(result) {
  const { approvalId } = result.content.find((part) => part.type === "tool-approval-request");
  return { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
}

const messages = [];
const turns = [];
let result;
for (const number of [...scenario.BASIC_TURNS, scenario.PAUSED, scenario.RESUMED]) {
  const user = scenario.SAID[number];
  await setTimeout(20);
  const started_ns = Date.now() * 1e6;
  await setTimeout(20);
  messages.push(user ? { role: "user", content: user } : approval(result));
  result = await (number === scenario.STREAMED
    ? support.stream({ messages })
    : support.generate({ messages }));
  turns.push({ number, user, started_ns, reply: (await result.text) || null });
  messages.push(...(await result.responseMessages));
}
await provider.shutdown();

const { dependencies } = JSON.parse(readFileSync(new URL("package.json", import.meta.url)));
const report = { versions: dependencies, supplied: scenario.SUPPLIED, turns, paths: {} };
writeFileSync(scenario.REPORT, JSON.stringify(report));
