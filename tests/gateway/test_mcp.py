import json
import sys
from contextlib import asynccontextmanager

import httpx2
import jsonschema
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support import snippets
from tests.support.shop import AGENT, END, FAILED, START, TRACES, send, shared_shop
from tests.support.stack import ADMIN_KEY
from tracewatch.api.v1.options_pb2 import SCOPE_READ
from tracewatch_common.protos import method_rules
from tracewatch_gateway.mcp.tools import QUERY_ADVICE, all_tools

P = "/projects/{project_id}"
M = P + "/monitors/{monitor_id}"
WINDOW = {"start": START, "endExclusive": END}
DATES = {"start": START, "end": END}
# Each tool's REST route, and the arguments that are not ids.
GETS = {
    "list_projects": ("/projects", {"limit": 1}),
    "list_agent_names": ("/traces/agent-names?project_id={project_id}", {}),
    "list_traces": ("/traces/dashboard?project_id={project_id}", {"has_error": True, "limit": 2}),
    "get_trace": ("/traces/{trace_id}/conversation?project_id={project_id}", {}),
    "diagnose_agents": (P + "/diagnosis", {"agent_name": AGENT}),
    "list_monitors": (P + "/monitors", {"agent_name": AGENT}),
    "get_monitor_summary": (M + "/summary", DATES | {"granularity": "week"}),
    "list_monitor_traces": (M + "/traces", DATES),
    "list_monitor_issues": (M + "/issues", {"status": "open"}),
    "list_issues": ("/issues?project_id={project_id}", {}),
    "get_issue": ("/issues/{issue_id}", {}),
    "list_issue_occurrences": ("/issues/{issue_id}/occurrences", {}),
    "describe_project_analytics": (P + "/analytics/catalog", {}),
    "get_project_analytics_window": (P + "/analytics?view=window", WINDOW),
    "get_project_analytics_base": (P + "/analytics?view=base", WINDOW | {"granularity": "month"}),
    "get_project_agent_scorecard": (P + "/analytics?view=agent_scorecard", WINDOW),
    "get_project_tool_aggregates": (P + "/analytics?view=tool_aggregates", WINDOW),
    "get_project_model_scorecard": (P + "/analytics?view=model_scorecard", DATES),
    "get_project_roi": (P + "/analytics?view=roi", {}),
}
COUNT = {"from": "tool.called", "start": START, "measures": [{"as": "n", "agg": "count"}]}


@pytest.fixture
def stack(sqlite_stack):
    return sqlite_stack


@pytest.fixture
def shop(stack):
    return shared_shop(stack)


@asynccontextmanager
async def connected(stack, key=ADMIN_KEY, path="/mcp", mode="auto"):
    headers = {"Authorization": f"Bearer {key}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(stack.url + path, http_client=http), mode=mode) as client,
    ):
        yield client


async def refusal(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return json.loads(result.content[0].text)["detail"]


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_old_and_new_clients_list_and_call_the_tools(stack, path, mode):
    async with connected(stack, path=path, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert not (await client.call_tool("list_projects")).is_error
    assert {tool.name for tool in tools} == {*GETS, "query_project_analytics"}
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.annotations.read_only_hint
        assert all(each["description"] for each in tool.input_schema["properties"].values())


def test_no_tool_needs_more_than_a_read_key():
    assert all(SCOPE_READ in method_rules(tool.binding.method).scopes for tool in all_tools())


@pytest.mark.parametrize("tool", GETS)
async def test_a_result_is_the_rest_body(stack, shop, tool):
    route, arguments = GETS[tool]
    ids = {
        "project_id": shop.project_id,
        "monitor_id": shop.behavior_id,
        "issue_id": shop.issue_id,
        "trace_id": "refund-0",
    }
    url = stack.api.base_url.join(route.format(**ids)).copy_merge_params(arguments)
    used_ids = {name: value for name, value in ids.items() if f"{{{name}}}" in route}
    async with connected(stack) as client:
        result = await client.call_tool(tool, used_ids | arguments)
    assert result.content[0].text == stack.api.get(url).raise_for_status().text


async def test_a_trace_is_its_conversation_with_long_texts_cut_unless_more_is_asked_for(
    stack, project
):
    page = "word " * 10_000
    span = {"name": "fetch", "type": "tool", "output": page, "attributes": {"region": "eu"}}
    send(stack.api, project, [{"id": "t", "name": AGENT, "input": "Read it.", "spans": [span]}])
    ids = {"project_id": project, "trace_id": "t"}

    async with connected(stack) as client:

        async def read(**arguments):
            result = await client.call_tool("get_trace", ids | arguments)
            return json.loads(result.content[0].text)

        brief = await read()
        assert await read(full=False, max_characters=None) == brief
        assert (brief["id"], brief["name"], brief["stats"]["tool_call_count"]) == ("t", AGENT, 1)
        assert [turn["truncated"] for turn in brief["turns"]] == [False, True]
        assert "[… 46,000 characters …]" in brief["turns"][1]["text"]
        raised = await read(max_characters=30_000)
        assert "[… 20,000 characters …]" in raised["turns"][1]["text"]
        assert (await read(max_characters=0))["turns"][1]["text"] == page

        whole = stack.api.get("/traces/t", params={"project_id": project}).json()
        assert await read(full=True) == await read(full=True, max_characters=0) == whole
        for arguments, reason in [
            ({"full": "yes"}, "full must be true or false"),
            ({"full": True, "max_characters": 9}, "max_characters cannot be given with full"),
            ({"max_characters": -1}, "max_characters is out of range"),
        ]:
            assert reason in await refusal(client, "get_trace", ids | arguments)


async def test_the_example_in_the_query_tool_runs(stack, shop):
    example = json.loads(QUERY_ADVICE[QUERY_ADVICE.index("{") :])
    arguments = example | WINDOW | {"project_id": shop.project_id}
    async with connected(stack) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        result = await client.call_tool("query_project_analytics", arguments)
    jsonschema.validate(arguments, tools["query_project_analytics"].input_schema)
    assert json.loads(result.content[0].text) == {
        "rows": [{"tool": "issue_refund", "calls": TRACES, "failed": FAILED}],
        "truncated": False,
        "window": {"start": START, "end_exclusive": END},
    }


async def test_an_error_is_a_tool_error_with_the_rest_reason(stack, project):
    query = {"project_id": project, **COUNT}
    tool = "query_project_analytics"
    async with connected(stack) as client:
        bad_group = query | {"endExclusive": END, "groupBy": [{"field": "colour"}]}
        assert await refusal(client, tool, bad_group) == "Unknown field: colour"
        assert await refusal(client, tool, query) == "endExclusive is required"
        misspelled = await refusal(client, tool, query | {"end_exclusive": END})
        assert misspelled.startswith("Unknown key: end_exclusive")
        assert "endExclusive" in misspelled
        other_view = {"project_id": project, "view": "base"}
        assert "Unknown key: view" in await refusal(client, "get_project_roi", other_view)
        with pytest.raises(MCPError, match="Unknown tool: create_monitor"):
            await client.call_tool("create_monitor", {})


async def test_a_key_opens_only_what_it_opens_over_rest(stack, shop, project):
    arguments = {"project_id": shop.project_id}
    for key in [stack.create_key("read", project), stack.create_key("ingest")]:
        with stack.client(key) as api:
            over_rest = api.get(f"/projects/{shop.project_id}/monitors").json()["detail"]
        async with connected(stack, key) as client:
            assert await refusal(client, "list_monitors", arguments) == over_rest


@pytest.mark.parametrize("key", [None, "not-a-key"])
def test_without_a_valid_key_the_answer_is_401(stack, key):
    with stack.client(key) as api:
        response = api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000], ids=len)
def test_a_body_that_is_no_message_is_a_400(stack, body):
    response = stack.api.post("/mcp", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 400


def test_the_sdk_is_not_imported_until_it_is_used(tmp_path):
    code = "import sys, tracewatch_gateway.service; print('mcp' in sys.modules)"
    assert snippets.run([sys.executable, "-c", code], None, tmp_path) == "False\n"


def test_the_docs_name_every_tool_and_their_snippets_run(stack, shop, tmp_path):
    page = (snippets.ROOT / "docs" / "mcp.md").read_text()
    assert [tool.name for tool in all_tools() if f"`{tool.name}`" not in page] == []
    variables = snippets.reader_environment(stack, shop.project_id)
    assert shop.signal_id in snippets.run_shell(
        snippets.code_blocks("mcp.md", "sh"), variables, tmp_path
    )
    [program] = snippets.code_blocks("mcp.md", "python")
    assert shop.signal_id in snippets.run([sys.executable, "-c", program], variables, tmp_path)
