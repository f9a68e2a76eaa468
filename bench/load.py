"""A seeded load: traces of 8 spans (1 agent, 3 model calls, 4 tool calls) and 4,000 characters.

The text is made-up words with natural frequencies, so it compresses about as prose does.
"""

import random
import string
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SPANS_PER_TRACE = 8
TRACES_PER_BATCH = 64
TEXT_CHARACTERS = 250  # Of each input and each output.
AGENTS = ("support", "sales", "research", "billing")
MODELS = ("gpt-4o", "gpt-4o-mini", "claude-sonnet-4-5")
TOOLS = tuple(f"tool_{n}" for n in range(12))
KINDS = ("AGENT", "LLM", "TOOL", "TOOL", "LLM", "TOOL", "TOOL", "LLM")


@dataclass
class Step:
    id: bytes
    kind: str
    name: str
    start: float
    seconds: float
    input: str
    output: str
    failed: bool
    tokens: tuple[int, int]


class Load:
    def __init__(self, seed, days=30):
        """Traces start at random over the last `days`."""
        self._random = random.Random(seed)
        self._days = days
        letters = string.ascii_lowercase
        words = [
            "".join(self._random.choices(letters, k=2 + n.bit_length() // 2)) for n in range(5000)
        ]
        weights = [1 / rank for rank in range(1, len(words) + 1)]
        self._prose = " ".join(self._random.choices(words, weights, k=3_000_000))

    def otlp_batch(self, traces=TRACES_PER_BATCH):
        """A serialized export request, with OpenInference's attributes."""
        spans = []
        for _ in range(traces):
            trace_id, steps = self._random.randbytes(16), self._steps()
            spans += [_otlp_span(trace_id, step, steps[0]) for step in steps]
        resource = {"attributes": _pairs({"service.name": "bench", "service.version": "1.0"})}
        request = ExportTraceServiceRequest(
            resource_spans=[{"resource": resource, "scope_spans": [{"spans": spans}]}]
        )
        return request.SerializeToString()

    def native_trace(self):
        """The same kind of trace in Tracewatch's JSON, where the agent's span is the trace."""
        root, *steps = self._steps()
        spans = [_native_span(step) for step in steps]
        return {**_native_fields(root), "id": self._random.randbytes(16).hex(), "spans": spans}

    def _steps(self):
        pick = self._random
        start = time.time() - 60 - pick.uniform(0, self._days * 86_400)
        names = {"AGENT": AGENTS, "LLM": MODELS, "TOOL": TOOLS}
        return [
            Step(
                id=pick.randbytes(8),
                kind=kind,
                name=pick.choice(names[kind]),
                start=start + index * 0.4,
                seconds=pick.lognormvariate(1.2 if kind == "AGENT" else -1.2, 0.5),
                input=self._text(),
                output=self._text(),
                failed=pick.random() < 0.03,
                tokens=(pick.randrange(200, 4000), pick.randrange(20, 600)),
            )
            for index, kind in enumerate(KINDS)
        ]

    def _text(self):
        start = self._random.randrange(len(self._prose) - TEXT_CHARACTERS)
        return self._prose[start : start + TEXT_CHARACTERS]


def _otlp_span(trace_id, step, root):
    attributes = {
        "openinference.span.kind": step.kind,
        "input.value": step.input,
        "output.value": step.output,
    }
    if step.kind == "LLM":
        attributes["llm.model_name"] = step.name
        attributes["llm.token_count.prompt"], attributes["llm.token_count.completion"] = step.tokens
        attributes["llm.token_count.total"] = sum(step.tokens)
    elif step.kind == "TOOL":
        attributes["tool.name"] = step.name
    return {
        "trace_id": trace_id,
        "span_id": step.id,
        "parent_span_id": b"" if step is root else root.id,
        "name": step.name,
        "start_time_unix_nano": int(step.start * 1e9),
        "end_time_unix_nano": int((step.start + step.seconds) * 1e9),
        "status": {"code": 2, "message": "It timed out"} if step.failed else {"code": 1},
        "attributes": _pairs(attributes),
    }


def _pairs(attributes):
    return [
        {"key": key, "value": {"int_value" if isinstance(value, int) else "string_value": value}}
        for key, value in attributes.items()
    ]


def _native_span(step):
    if step.kind == "TOOL":
        return {**_native_fields(step), "type": "tool"}
    usage = dict(zip(("input_tokens", "output_tokens"), step.tokens, strict=True))
    return {**_native_fields(step), "type": "generation", "model": step.name, "usage": usage}


def _native_fields(step):
    return {
        "name": step.name,
        "started_at": datetime.fromtimestamp(step.start, UTC).isoformat(),
        "duration_ms": round(step.seconds * 1000),
        "input": step.input,
        "output": step.output,
        "error": "It timed out" if step.failed else None,
    }
