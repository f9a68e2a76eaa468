"""One project's traces, over REST."""

from urllib.parse import quote

from tests.support.waiting import eventually


class Traces:
    def __init__(self, api, project):
        self.api = api
        self.project = project

    def post(self, trace):
        return self.api.post("/traces/ingest", json={"project_id": self.project, "trace": trace})

    def post_batch(self, traces):
        body = {"project_id": self.project, "traces": traces}
        return self.api.post("/traces/ingest-batch", json=body)

    def post_text(self, trace):
        body = f'{{"project_id": "{self.project}", "trace": {trace}}}'
        return self.api.post("/traces/ingest", content=body)

    def store(self, *traces):
        """Sends traces that have ids, and waits until they are loaded."""
        assert self.post_batch(list(traces)).json()["rejected"] == []
        self.wait_for(traces[-1]["id"])

    def round_trip(self, response):
        assert response.status_code == 201, response.text
        return self.wait_for(response.json()["trace_id"])

    def wait_for(self, trace_id):
        eventually(lambda: self.status(trace_id) == "ready")
        return self.get(trace_id).raise_for_status().json()

    def status(self, trace_id):
        return self._read("/traces/ingest-status", otel_trace_id=trace_id).json()["status"]

    def get(self, trace_id):
        return self._read(f"/traces/{quote(trace_id, safe='')}")

    def conversation(self, trace_id, **options):
        path = f"/traces/{quote(trace_id, safe='')}/conversation"
        return self._read(path, **options).raise_for_status().json()

    def list(self, **filters):
        return self._read("/traces/dashboard", **filters).raise_for_status().json()

    def ids(self, **filters):
        return [trace["id"] for trace in self.list(**filters)["data"]]

    def agent_names(self):
        return self._read("/traces/agent-names").json()["agent_names"]

    def delete(self, **which):
        return self.api.post("/traces/bulk-delete", json={"project_id": self.project, **which})

    def rows(self, event, start, end, *measures, **more):
        query = {"from": event, "start": start, "end_exclusive": end, **more}
        query["measures"] = [{"as": "n", "agg": "count"}, *measures]
        path = f"/projects/{self.project}/analytics/query"
        return self.api.post(path, json=query).raise_for_status().json()["rows"]

    def _read(self, path, **parameters):
        return self.api.get(path, params={"project_id": self.project, **parameters})
