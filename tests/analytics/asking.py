"""One project's analytics, as a REST caller sees them."""

from datetime import UTC, datetime, timedelta

from tests.support.waiting import eventually

# A Wednesday.
START = datetime(2026, 9, 23, tzinfo=UTC)
WINDOW = {"start": "2026-09-01T00:00:00Z", "end_exclusive": "2026-11-01T00:00:00Z"}
TRACES, CALLS, TOOLS = "trace.processed", "generation.completed", "tool.called"
COUNT = {"as": "n", "agg": "count"}
TRACE_COST = {"as": "cost", "agg": "trace_cost"}
GENERATION_COST = {"as": "cost", "agg": "generation_cost"}


def at(**offset):
    return (START + timedelta(**offset)).isoformat()


def trace(*spans, **fields):
    return {"name": "support", "started_at": at(), "spans": list(spans), **fields}


def call(model, input_tokens=None, output_tokens=None, usage=(), **fields):
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens, **dict(usage)}
    known = {name: count for name, count in counts.items() if count is not None}
    return {"name": "chat", "type": "generation", "model": model, "usage": known, **fields}


def tool(name, **fields):
    return {"name": name, "type": "tool", **fields}


def measure(agg, field, alias=None):
    return {"as": alias or agg.lower(), "agg": agg, "field": field}


def by(*fields):
    return [{"field": field} for field in fields]


def where(field, op, value=None):
    return {"filters": [{"field": field, "op": op, "value": value}]}


def join(event=TOOLS, on="agent_name", measures=({"as": "calls", "agg": "count"},), **keys):
    return {
        "group_by": by("agent_name"),
        "join": {"from": event, "on": on, "measures": measures},
        **keys,
    }


class Analytics:
    def __init__(self, stack):
        self.api = stack.api
        self.project = stack.create_project()
        self.path = f"/projects/{self.project}/analytics"
        self._sent = 0

    def send(self, *traces):
        """Returns when they are all counted."""
        body = {"project_id": self.project, "traces": traces}
        answer = self.api.post("/traces/ingest-batch", json=body).raise_for_status().json()
        assert answer["accepted"] == len(traces), answer
        self.wait_for(len(traces))
        return self

    def wait_for(self, more_traces):
        self._sent += more_traces
        eventually(lambda: self.view("roi")["counts"]["lifetime_traces"] == self._sent)
        ever = {"start": "1970-01-01", "endExclusive": "2100-01-01", "granularity": "month"}
        eventually(lambda: self._total_traces(ever) == self._sent)

    def post(self, event, measures, **keys):
        body = {"from": event, "measures": measures, **WINDOW, **keys}
        return self.api.post(f"{self.path}/query", json=body)

    def rows(self, event, measures, **keys):
        response = self.post(event, measures, **keys)
        assert response.status_code == 200, response.text
        return response.json()["rows"]

    def row(self, event, measures, **keys):
        [row] = self.rows(event, measures, **keys)
        return row

    def view(self, name, **parameters):
        response = self.api.get(self.path, params={"view": name, **WINDOW, **parameters})
        assert response.status_code == 200, response.text
        return response.json()

    def _total_traces(self, window):
        view = self.api.get(self.path, params={"view": "agent_scorecard", **window}).json()
        return sum(row["traces"] for row in view["rows"])
