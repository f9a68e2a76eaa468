"""Whatever a sender puts in a field, the trace is refused by name, or loads and reads back."""

import json
import random
from contextlib import suppress

from sqlalchemy import func, select

from tests.analytics.ingest.exports import export, span
from tests.analytics.ingest.pipeline import PROJECT
from tracewatch.traces.v1.traces_pb2 import GetTraceRequest, ListTracesRequest
from tracewatch_analytics.ingest.calls import CALL_NAMES
from tracewatch_analytics.ingest.native import parse_json
from tracewatch_analytics.ingest.senders.conventions import SPAN_NAMES
from tracewatch_analytics.otlp.assembly import TRACE_NAMES
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.storage.tables import ledger
from tracewatch_analytics.traces.servicer import TraceServicer
from tracewatch_analytics.traces.trace import Span, Trace, Usage
from tracewatch_common.errors import InvalidInput

SCALARS = [
    *(True, 0, -1, 7, 2.5, 2**63 - 1, 1e300, float("nan"), float("-inf"), 10**12),
    *("", " ", "7", "1e999", "a\0'\\\"", "é" * 600, "generation", "tool", "LLM", "gpt-4o"),
    *("1970-01-01", "0001-01-01T00:00+05:00", "9999-12-31T23:59:59", "2099-12-31T23:59:59.999999"),
    *('{"input": "x", "output": 1e999}', '{"input": 5, "a": {"b": []}}', '["\\ud83d"]', '"'),
]
VALUES = [*SCALARS, None, 2**70, "\ud83d", [], {}, [[None]], {"role": [], "type": {}, "text": 1}]
KEYS = [
    key for names in (CALL_NAMES, SPAN_NAMES, TRACE_NAMES) for k in names.values() for key in k[:12]
]
KEYS += ["gen_ai.prompt.0", "gen_ai.prompt.0.role.x", "gen_ai.prompt..", "gen_ai.prompt.٣.a"]


async def test_odd_values_in_any_field_never_break_loading_or_reading(pipeline):
    pick = random.Random(7)

    def record(keys, count, values=VALUES):
        return {key: pick.choice(values) for key in pick.sample(keys, count)}

    def native_span():
        usage = record([*Usage.__struct_fields__, "total_tokens"], 3)
        sound = {"name": "s", "type": "generation", "usage": usage, "attributes": record(KEYS, 6)}
        return sound | record(Span.__struct_fields__, 3)

    for number in range(1, 101):
        sent = {"name": "a", "spans": [native_span(), native_span()]}
        with suppress(InvalidInput):
            text = json.dumps(sent | record(Trace.__struct_fields__, 3))
            await pipeline.send(parse_json(text.encode(), "The body"))
        spans = [
            span(n, pick.randrange(4), record(KEYS, 25, SCALARS), trace_id=f"{number:032x}")
            for n in (1, 2, 3)
        ]
        await pipeline.export(export(*spans, resource=record(KEYS, 5, SCALARS)))
    await pipeline.load(minutes=10)

    stores = pipeline.stores
    reads = TraceServicer(stores, PriceStore(stores.database, stores.clock), pipeline.loader.wakeup)
    listed = await reads.ListTraces(ListTracesRequest(project_id=PROJECT, limit=500), None)
    async with stores.database.read() as connection:
        assert listed.total == await connection.scalar(select(func.count()).select_from(ledger))
    assert listed.total > 150
    for summary in listed.data[::4]:
        read = await reads.GetTrace(GetTraceRequest(project_id=PROJECT, trace_id=summary.id), None)
        assert read.trace.stats == summary.stats
