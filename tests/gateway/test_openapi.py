import re
import sys

import pytest
import schemathesis

from tests.support import snippets
from tests.support.shop import END, START, open_shop
from tracewatch_gateway.rest.bindings import all_bindings

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
# Mostly real ids, so that requests get past the 404.
FUZZING_CONFIG = """
[dictionaries]
project_id.values = ["{shop.project_id}"]
monitor_id.values = ["{shop.signal_id}", "{shop.behavior_id}"]
issue_id.values = ["{shop.issue_id}"]
trace_id.values = ["refund-0", "refund-5"]
start.values = ["{start}"]
end.values = ["{end}"]

[parameters]
x-project-id = "{shop.project_id}"
project_id = "{shop.project_id}"
monitor_id = {{ dictionary = "monitor_id", probability = 0.9 }}
issue_id = {{ dictionary = "issue_id", probability = 0.9 }}
trace_id = {{ dictionary = "trace_id", probability = 0.7 }}
start = {{ dictionary = "start", probability = 0.7 }}
end = {{ dictionary = "end", probability = 0.7 }}
end_exclusive = {{ dictionary = "end", probability = 0.7 }}
"body.project_id" = {{ dictionary = "project_id", probability = 0.9 }}
"""


@pytest.fixture(scope="module")
def anonymous(sqlite_stack):
    with sqlite_stack.client(None) as api:
        yield api


@pytest.fixture(scope="module")
def document(anonymous):
    return anonymous.get("/openapi.json").raise_for_status().json()


def test_the_document_is_valid_and_holds_every_route(document):
    schemathesis.openapi.from_dict(document).validate()
    operations = [document["paths"][each.path][each.verb.lower()] for each in all_bindings()]
    assert all(operation["description"] for operation in operations)
    assert len({operation["operationId"] for operation in operations}) == len(operations)


def test_an_operation_says_where_each_field_goes(document):
    board = document["paths"]["/projects/{project_id}/monitor-board"]["put"]
    assert [(each["name"], each["in"], each["required"]) for each in board["parameters"]] == [
        ("project_id", "path", True),
        ("If-Match", "header", False),
    ]
    body = board["requestBody"]["content"]["application/json"]["schema"]
    assert list(body["properties"]) == ["groups", "monitor_order"]
    assert list(board["responses"]["200"]["headers"]) == ["ETag"]
    assert board["security"] == [{"apiKey": ["admin"]}]


def test_an_older_path_is_deprecated_and_implies_its_view(document):
    older = document["paths"]["/projects/{project_id}/agent-scorecard"]["get"]
    assert older["deprecated"]
    assert "view" not in [each["name"] for each in older["parameters"]]


def test_ingest_bodies_have_a_schema_that_allows_other_keys(document):
    body = document["paths"]["/traces/ingest"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["required"] == ["project_id", "trace"]
    trace = document["components"]["schemas"]["TraceInput"]
    assert trace["required"] == ["name"]
    assert "additionalProperties" not in trace
    assert "stats" not in trace["properties"]


def test_the_reference_shows_every_route_and_links_only_to_itself(anonymous):
    page = anonymous.get("/docs").raise_for_status().text
    assert [b.path for b in all_bindings() if f"<b>{b.verb}</b> {b.path}<" not in page] == []
    anchors = re.findall(r' id="([^"]*)"', page)
    assert len(set(anchors)) == len(anchors)
    targets = set(re.findall(r'(?:href|src)="([^"]*)"', page))
    assert targets - {f"#{anchor}" for anchor in anchors} == {"openapi.json", "data:,"}


def test_generated_requests_get_no_500_and_no_response_off_the_schema(stack, tmp_path):
    shop = open_shop(stack)
    config = FUZZING_CONFIG.format(shop=shop, start=START, end=END)
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [
        *[sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json"],
        # A key for one project cannot change what other tests share.
        f"--header=Authorization: Bearer {stack.create_key('admin', shop.project_id)}",
        # The server would call the addresses that these are given.
        "--exclude-path-regex=alert-destinations",
        # These would take away what the other requests are about.
        "--exclude-operation-id=DeleteMonitor",
        "--exclude-operation-id=RevokeApiKey",
        f"--checks={','.join(CHECKS)}",
        *["--phases=fuzzing", "--max-examples=5", "--seed=1", "--suppress-health-check=all"],
    ]
    report = snippets.run(command, snippets.reader_environment(stack, shop.project_id), tmp_path)
    assert int(re.search(r"Tested: (\d+)", report)[1]) > len(all_bindings()) - 10
