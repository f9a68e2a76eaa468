import json
import re
from pathlib import Path

from tests.analytics.asking import Analytics, at, call, tool, trace
from tracewatch_analytics.query.reference import field_reference

DOCS = Path(__file__).parents[2] / "docs"


def test_the_field_reference_is_current():
    assert (DOCS / "analytics-fields.md").read_text() == field_reference()


def test_the_worked_questions_give_the_answers_shown(sqlite_stack):
    def search(ms):
        return tool("search", duration_ms=ms)

    failed_refund = tool("refund", duration_ms=3000, error="declined")
    analytics = Analytics(sqlite_stack).send(
        trace(
            call("gpt-4o", 10_000, 1000),
            search(100),
            tool("refund", duration_ms=1000),
            release="1.4",
        ),
        trace(call("gpt-4o-mini", 40_000, 1000), search(200), search(400), release="1.4"),
        trace(
            call("gpt-4o", 20_000, 1000),
            failed_refund,
            release="1.5",
            error="no",
            started_at=at(days=1),
        ),
        trace(call("in-house-7b", 5000, 10), name="triage", release="1.5"),
    )
    blocks = re.findall(r"```json\n(.*?)```", (DOCS / "analytics.md").read_text(), re.DOTALL)
    assert len(blocks) == 10
    for query, shown in zip(blocks[::2], blocks[1::2], strict=True):
        answer = analytics.api.post(f"{analytics.path}/query", content=query).json()
        assert answer["rows"] == json.loads(shown)
