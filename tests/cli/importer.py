"""Runs `tracewatch import` on files of given values."""

import json
from itertools import count

from typer.testing import CliRunner

from tests.analytics.ingest.client import Traces
from tests.support.stack import ADMIN_KEY
from tracewatch_cli.main import app


class Importer:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.traces = stack and Traces(stack.api, stack.create_project())
        self._numbers = count(1)

    def file(self, *values):
        """A string is a line as it stands."""
        path = self.folder / f"{next(self._numbers)}.jsonl"
        path.write_text("\n".join(v if isinstance(v, str) else json.dumps(v) for v in values))
        return path

    def run(self, *arguments, key=ADMIN_KEY, status=0):
        variables = {"TRACEWATCH_DATA_DIR": str(self.folder), "TRACEWATCH_URL": None}
        if self.stack:
            variables |= {"TRACEWATCH_URL": self.stack.url, "TRACEWATCH_API_KEY": key}
            variables |= {"TRACEWATCH_PROJECT": self.traces.project}
        command = ["import", *map(str, arguments)]
        result = CliRunner(env=variables).invoke(app, command, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def stored(self, trace_id):
        return self.traces.get(trace_id).raise_for_status().json()
