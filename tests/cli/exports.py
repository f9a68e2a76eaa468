"""One run of an agent, as each product exports it: a model call, and a tool call that fails."""

import base64
import json
from datetime import UTC, datetime
from typing import NamedTuple

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.trace import StatusCode, set_span_in_context

from tests.analytics.ingest.exports import NOON, TRACE_ID

QUESTION, ANSWER, FAULT = "Where is order 7?", "I could not find it.", "No such order"
RUN_ID = "0af76519-16cd-43dd-8448-eb211c80319c"


class Step(NamedTuple):
    number: int
    name: str
    kind: str
    start: int
    end: int
    input: object
    output: object
    error: str | None = None

    @property
    def id(self):
        return f"{self.number:016x}"

    @property
    def parent(self):
        return None if self.number == 1 else ROOT.id

    @property
    def attributes(self):
        given = {"input.value": self.input, "output.value": self.output}
        text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items() if v}
        own = {"AGENT": {"session.id": "s1", "user.id": "u1"}, "LLM": LLM, "TOOL": {}}[self.kind]
        return {"openinference.span.kind": self.kind, **text, **own}


LLM = {"llm.model_name": "gpt-4o", "llm.token_count.prompt": 100, "llm.token_count.completion": 10}
ASKED = [{"role": "user", "content": QUESTION}]
ROOT = Step(1, "shop", "AGENT", NOON, NOON + 5, QUESTION, ANSWER)
STEPS = [
    Step(2, "find_order", "TOOL", NOON + 1, NOON + 2, {"number": 7}, None, FAULT),
    Step(3, "chat", "LLM", NOON + 3, NOON + 4, ASKED, {"role": "assistant", "content": ANSWER}),
    ROOT,
]


def iso(second, layout="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(second, UTC).strftime(layout)


def as_base64(hex_id):
    return hex_id and base64.b64encode(bytes.fromhex(hex_id)).decode()


def langfuse_observation(step):
    is_call = step.kind == "LLM"
    return {
        "id": step.id,
        "traceId": RUN_ID,
        "parentObservationId": step.parent,
        "type": "GENERATION" if is_call else step.kind,
        "name": step.name,
        "startTime": iso(step.start),
        "endTime": iso(step.end),
        "input": step.input,
        "output": step.output,
        "level": "ERROR" if step.error else "DEFAULT",
        "statusMessage": step.error,
        "model": "gpt-4o" if is_call else None,
        "usageDetails": {"input": 100, "output": 10, "total": 110} if is_call else {"total": 0},
        "totalCost": 0,
    }


OBSERVATIONS = [langfuse_observation(step) for step in STEPS]
LANGFUSE_TRACE = {
    "id": RUN_ID,
    "name": "shop",
    "timestamp": iso(NOON),
    "sessionId": "s1",
    "userId": "u1",
    "public": False,
    "input": QUESTION,
    "output": ANSWER,
}


def langfuse_download():
    encoded = {"input": json.dumps(QUESTION), "output": json.dumps(ANSWER), "metadata": "{}"}
    bare = [each | {"input": None, "output": None} for each in OBSERVATIONS]
    trace = LANGFUSE_TRACE | encoded | {"observations": bare}
    return [{"trace": trace, "observations": OBSERVATIONS}]


def langfuse_first_api():
    def older(each):
        counts = each["usageDetails"] | {"unit": "TOKENS"}
        return {key: each[key] for key in each if key != "usageDetails"} | {"usage": counts}

    return [LANGFUSE_TRACE | {"observations": [older(each) for each in OBSERVATIONS]}]


def langfuse_blob_storage():
    return [
        {
            "id": step.id,
            "trace_id": RUN_ID,
            "parent_observation_id": step.parent or "",
            "start_time": iso(step.start, "%Y-%m-%d %H:%M:%S.000000"),
            "end_time": iso(step.end, "%Y-%m-%d %H:%M:%S.000000"),
            "input": step.attributes["input.value"],
            "output": step.attributes.get("output.value", ""),
            "status_message": step.error or "",
            "provided_model_name": each["model"] or "",
            "usage_details": each["usageDetails"],
            **{key: each[key] for key in ("type", "name", "level")},
            "trace_name": "shop",
            "session_id": "s1",
            "user_id": "u1",
        }
        for step, each in zip(STEPS, OBSERVATIONS, strict=True)
    ]


def langsmith_run(step):
    metadata = {"thread_id": "s1", "user_id": "u1"}
    if step.kind == "LLM":
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        metadata |= {"ls_model_name": "gpt-4o", "usage_metadata": usage}
    # The API gives a chain the sum of the tokens beneath it.
    counts = {} if step.error else {"prompt_tokens": 100, "completion_tokens": 10}
    return {
        "id": RUN_ID[:-1] + str(step.number) if step.parent else RUN_ID,
        "trace_id": RUN_ID,
        "parent_run_id": step.parent and RUN_ID,
        "session_id": "the project",
        "name": step.name,
        "run_type": {"AGENT": "chain"}.get(step.kind, step.kind.lower()),
        "start_time": iso(step.start, "%Y-%m-%dT%H:%M:%S"),
        "end_time": iso(step.end, "%Y-%m-%dT%H:%M:%S"),
        "inputs": step.input if step.error else {"messages": ASKED},
        "outputs": step.output and {"output": step.output},
        "error": step.error,
        "status": "error" if step.error else "success",
        "extra": {"metadata": metadata},
        **counts,
    }


RUNS = [langsmith_run(step) for step in STEPS]


def langsmith_posts_and_patches():
    ending = ("end_time", "outputs", "error", "status")
    posts = [{k: run[k] for k in run if k not in (*ending, "trace_id")} for run in RUNS]
    patches = [{"operation": "patch"} | {k: run[k] for k in ("id", *ending)} for run in RUNS]
    return posts + patches


def phoenix_span(step):
    attributes = step.attributes
    return {
        "name": step.name,
        "context": {"trace_id": TRACE_ID, "span_id": step.id},
        "span_kind": attributes.pop("openinference.span.kind"),
        "parent_id": step.parent,
        "start_time": iso(step.start),
        "end_time": iso(step.end),
        "status_code": "ERROR" if step.error else "OK",
        "status_message": step.error or "",
        "attributes": attributes,
        "events": [],
    }


def phoenix_frame():
    rows = []
    for step in STEPS:
        span = phoenix_span(step) | {"start_time": step.start * 1000, "end_time": step.end * 1000}
        cells = dict.fromkeys(LLM, float("nan")) | span.pop("attributes")
        if step.kind == "LLM":
            del cells["input.value"]
            cells["llm.token_count.prompt"] = 100.0
            cells["llm.input_messages"] = [{"message.role": "user", "message.content": QUESTION}]
        columns = {f"context.{key}": value for key, value in span.pop("context").items()}
        rows.append(span | columns | {f"attributes.{key}": cell for key, cell in cells.items()})
    return rows


def phoenix_columns():
    rows = phoenix_frame()
    names = {name: None for row in rows for name in row}
    return [{name: {row["context.span_id"]: row.get(name) for row in rows} for name in names}]


def mlflow_attributes(step):
    kind = {"LLM": "CHAT_MODEL"}.get(step.kind, step.kind)
    own = {"mlflow.spanType": kind, "mlflow.spanInputs": step.input}
    own |= {"mlflow.spanOutputs": step.output} if step.output else {}
    if step.kind == "LLM":
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        own["mlflow.spanOutputs"] = {"choices": [{"message": step.output}], "usage": usage}
        own["model"] = "gpt-4o"
    return {key: json.dumps(value) for key, value in own.items()}


MLFLOW_LABELS = {"mlflow.trace.session": "s1", "mlflow.trace.user": "u1"}


def mlflow_2():
    spans = [
        {
            **{key: phoenix_span(step)[key] for key in ("name", "status_code", "status_message")},
            "context": {"trace_id": f"0x{TRACE_ID}", "span_id": f"0x{step.id}"},
            "parent_id": step.parent and f"0x{step.parent}",
            "start_time": step.start * 10**9,
            "end_time": step.end * 10**9,
            "attributes": mlflow_attributes(step),
        }
        for step in STEPS
    ]
    info = {"request_id": "1", "request_metadata": MLFLOW_LABELS, "tags": {}}
    return [{"info": info, "data": {"spans": spans}}]


def mlflow_3():
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    call = {"mlflow.llm.model": '"gpt-4o"', "mlflow.chat.tokenUsage": json.dumps(usage)}
    spans = [
        {
            "trace_id": as_base64(TRACE_ID),
            "span_id": as_base64(step.id),
            "parent_span_id": as_base64(step.parent),
            "name": step.name,
            "start_time_unix_nano": step.start * 10**9,
            "end_time_unix_nano": step.end * 10**9,
            "status": {"code": f"STATUS_CODE_{'ERROR' if step.error else 'OK'}", "message": FAULT},
            "attributes": mlflow_attributes(step) | (call if step.kind == "LLM" else {}),
        }
        for step in STEPS
    ]
    info = {"trace_metadata": MLFLOW_LABELS, "tags": {"mlflow.traceName": "shop"}}
    return [{"info": info, "data": {"spans": spans}}]


def otlp_span(step):
    return {
        "traceId": TRACE_ID,
        "spanId": step.id,
        "parentSpanId": step.parent or "0" * 16,
        "name": step.name,
        "startTimeUnixNano": step.start * 10**9,
        "endTimeUnixNano": step.end * 10**9,
        "status": {"code": 2, "message": step.error} if step.error else {"code": 0},
        "attributes": [
            {"key": key, "value": {"stringValue" if type(value) is str else "intValue": value}}
            for key, value in step.attributes.items()
        ],
    }


SPANS = [otlp_span(step) for step in STEPS]


def otlp_in_snake_case_and_base64():
    def printed(step, span):
        return {
            "trace_id": as_base64(TRACE_ID),
            "span_id": as_base64(step.id),
            "parent_span_id": as_base64(step.parent),
            "start_time_unix_nano": str(span["startTimeUnixNano"]),
            "end_time_unix_nano": str(span["endTimeUnixNano"]),
            **{key: span[key] for key in ("name", "status", "attributes")},
        }

    return [
        {"resource_spans": [{"scope_spans": [{"spans": [printed(step, span)]}]}]}
        for step, span in zip(STEPS, SPANS, strict=True)
    ]


def jaeger():
    short_id = TRACE_ID.lstrip("0")

    def span(step):
        failure = {"error": True, "otel.status_description": step.error} if step.error else {}
        link = {"refType": "FOLLOWS_FROM", "traceID": "ff", "spanID": "ff"}
        parent = {"refType": "CHILD_OF", "traceID": short_id, "spanID": "1"}
        return {
            "traceID": short_id,
            "spanID": str(step.number),
            "operationName": step.name,
            "references": [link, parent] if step.parent else [link],
            "startTime": step.start * 10**6,
            "duration": (step.end - step.start) * 10**6,
            "tags": [{"key": k, "value": v} for k, v in (step.attributes | failure).items()],
            "processID": "p1",
        }

    processes = {"p1": {"serviceName": "web", "tags": []}}
    trace = {"traceID": short_id, "spans": [span(step) for step in STEPS], "processes": processes}
    return [{"data": [trace], "errors": None}]


def console_exporter():
    class Numbers(IdGenerator):
        numbers = iter([1, 2, 3])

        def generate_trace_id(self):
            return int(TRACE_ID, 16)

        def generate_span_id(self):
            return next(self.numbers)

    tracer = TracerProvider(id_generator=Numbers(), shutdown_on_exit=False).get_tracer("test")
    spans = []
    for step in sorted(STEPS):
        context = set_span_in_context(spans[0]) if spans else None
        span = tracer.start_span(step.name, context, start_time=step.start * 10**9)
        span.set_attributes(step.attributes)
        if step.error:
            span.set_status(StatusCode.ERROR, step.error)
        span.end(step.end * 10**9)
        spans.append(span)
    return [json.loads(span.to_json()) for span in spans]


def flat_span(step):
    return {
        "trace_id": TRACE_ID,
        "span_id": step.id,
        "parent_span_id": step.parent,
        "name": step.name,
        "start_time": step.start * 10**9,
        "end_time": step.end * 10**9,
        "status": {"code": "ERROR" if step.error else "UNSET", "description": step.error},
        "attributes": step.attributes,
    }


def go_exporter():
    return [
        {
            "Name": step.name,
            "SpanContext": {"TraceID": TRACE_ID, "SpanID": step.id},
            "Parent": {"TraceID": "0" * 32, "SpanID": step.parent or "0" * 16},
            "StartTime": iso(step.start),
            "EndTime": iso(step.end),
            "Status": {"Code": "Error" if step.error else "Unset", "Description": step.error},
            "Attributes": [{"Key": k, "Value": {"Value": v}} for k, v in step.attributes.items()],
        }
        for step in STEPS
    ]


def javascript_exporter():
    return [
        {
            "traceId": TRACE_ID,
            "id": step.id,
            "parentSpanContext": step.parent and {"traceId": TRACE_ID, "spanId": step.parent},
            "name": step.name,
            "timestamp": step.start * 10**6,
            "duration": (step.end - step.start) * 10**6,
            "status": otlp_span(step)["status"],
            "attributes": step.attributes,
        }
        for step in STEPS
    ]


# The format that each is, and its values.
EXPORTS = {
    "Langfuse: download": langfuse_download(),
    "Langfuse: a trace of the first API": langfuse_first_api(),
    "Langfuse: pages of the API": [{"data": OBSERVATIONS, "meta": {}}, {"data": [LANGFUSE_TRACE]}],
    "Langfuse: blob storage": langfuse_blob_storage(),
    "LangSmith: runs": RUNS,
    "LangSmith: a tree": [RUNS[-1] | {"child_runs": RUNS[:-1]}],
    "LangSmith: posts and patches": langsmith_posts_and_patches(),
    "Phoenix: API": [{"data": [phoenix_span(step) for step in STEPS], "next_cursor": None}],
    "Phoenix: rows": phoenix_frame(),
    "Phoenix: columns": phoenix_columns(),
    "MLflow: 2": mlflow_2(),
    "MLflow: 3": mlflow_3(),
    "OTLP: Tempo's download": [{"batches": [{"instrumentationLibrarySpans": [{"spans": SPANS}]}]}],
    "OTLP: Tempo's API": [{"trace": {"resourceSpans": [{"scopeSpans": [{"spans": SPANS}]}]}}],
    "OTLP: snake case": otlp_in_snake_case_and_base64(),
    "Jaeger: download": jaeger(),
    "span list: Python's console": console_exporter(),
    "span list: Go's console": go_exporter(),
    "span list: JavaScript's": javascript_exporter(),
    "span list: flat": [{"session": "s1", "spans": [flat_span(step) for step in STEPS]}],
    "span list: nested": [flat_span(ROOT) | {"children": [flat_span(s) for s in STEPS[:-1]]}],
}
