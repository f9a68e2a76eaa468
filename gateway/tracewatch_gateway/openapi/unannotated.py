"""What the protos cannot say: bodies that go to a service unparsed, and routes of no RPC."""

from tracewatch.traces.v1.trace_pb2 import Trace
from tracewatch_gateway.openapi.components import Components, reference
from tracewatch_gateway.rest.schemas import Schema

MAX_BATCH_TRACES = 1000


def raw_bodies(components: Components) -> dict[str, Schema]:
    """By the RPC's name."""
    trace = components.requests.message(Trace.DESCRIPTOR)
    del components.schemas["TraceInput"]["properties"]["stats"]
    # Senders add keys freely.
    for name in ("TraceInput", "SpanInput", "UsageInput"):
        del components.schemas[name]["additionalProperties"]
    for name in ("TraceInput", "SpanInput"):
        components.schemas[name]["required"] = ["name"]
        components.schemas[name]["properties"]["name"]["minLength"] = 1
    traces = {"type": "array", "items": trace, "maxItems": MAX_BATCH_TRACES}
    return {
        "IngestTrace": _with_project("trace", trace | {"description": "The trace to store."}),
        "IngestTraceBatch": _with_project(
            "traces", traces | {"description": "The traces to store."}
        ),
    }


def other_paths() -> dict[str, Schema]:
    return {
        "/healthz": _probe("CheckHealth", "Says that the gateway runs."),
        "/readyz": _probe("CheckReadiness", "Says that every service answers, or else gives 503."),
        "/v1/traces": {"post": _otlp_export("Traces", "Trace", "Stores spans")},
        "/v1/logs": {"post": _otlp_export("Logs", "Logs", "Stores the messages in log records")},
    }


def json_content(schema: Schema) -> Schema:
    return {"application/json": {"schema": schema}}


def _with_project(key: str, schema: Schema) -> Schema:
    project_id = {"type": "string", "description": "The project's id."}
    return {
        "type": "object",
        "properties": {"project_id": project_id, key: schema},
        "required": ["project_id", key],
    }


def _probe(name: str, description: str) -> Schema:
    status = {"type": "object", "properties": {"status": {"type": "string"}}}
    operation = {
        "operationId": name,
        "tags": ["Health"],
        "description": description,
        "security": [],
        "responses": {
            "200": {"description": "All is well.", "content": json_content(status)},
            "default": {"description": "Not now.", "content": json_content(reference("Error"))},
        },
    }
    return {"get": operation}


def _otlp_export(signal: str, service: str, effect: str) -> Schema:
    def otlp(message: str) -> Schema:
        content: Schema = {**json_content({"type": "object"}), "application/x-protobuf": {}}
        return {"description": f"`{message}`, as OTLP defines it.", "content": content}

    project = {
        "name": "x-project-id",
        "in": "header",
        "description": "Needed unless the key serves one project, or there is only one.",
        "schema": {"type": "string"},
    }
    return {
        "operationId": f"ExportOtlp{signal}",
        "tags": ["Ingest"],
        "description": f"{effect} from an OpenTelemetry exporter.",
        "security": [{"apiKey": ["ingest"]}],
        "parameters": [project],
        "requestBody": otlp(f"Export{service}ServiceRequest") | {"required": True},
        "responses": {
            "200": otlp(f"Export{service}ServiceResponse"),
            "default": otlp("google.rpc.Status"),
        },
    }
