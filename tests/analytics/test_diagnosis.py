import pytest

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.exports import TRACE_ID, export, span
from tests.analytics.ingest.test_otlp import post
from tests.support.gaps import NAME_REMEDY, TEXT_REMEDY, WORDS, shared_lacking
from tests.support.waiting import eventually
from tracewatch_analytics.diagnosis import MAX_AGENTS
from tracewatch_common.clock import parse_time, utc_now


@pytest.fixture
def lacking(sqlite_stack):
    return shared_lacking(sqlite_stack)


def diagnose(traces, **params):
    return traces.api.get(f"/projects/{traces.project}/diagnosis", params=params).json()


def shares(agents):
    return {
        agent["agent_name"]: {gap["kind"]: gap["share"] for gap in agent["gaps"]}
        for agent in agents
    }


def test_each_agent_has_the_share_of_its_traces_that_lack_something(lacking):
    found = diagnose(lacking)
    assert shares(found["agents"]) == {
        "whole": {},
        "uncounted": {"no_usage": 1},
        "quiet": {"no_text": 0.25, "no_usage": 0.75},
        "LangGraph": {"no_agent_name": 1},
        "": {"no_text": 1, "no_usage": 1, "no_agent_name": 1},
    }
    assert found["agents"][0]["agent_name"] == "quiet"
    assert (found["unnamed"], found["truncated"]) == ([], False)


def test_an_agent_without_traces_is_told_of_those_that_may_be_its_own(lacking):
    def names(agent_name):
        found = diagnose(lacking, agent_name=agent_name, hours=1)
        return list(shares(found["agents"])), list(shares(found["unnamed"]))

    assert names("absent") == ([], ["", "LangGraph"])
    assert names("it's \\ ['absent']") == ([], ["", "LangGraph"])
    assert names("quiet") == (["quiet"], [])
    assert names("") == ([""], [])


def test_a_gap_is_dated_by_the_last_trace_that_had_it(sqlite_stack):
    traces = Traces(sqlite_stack.api, sqlite_stack.create_project())
    began = utc_now().replace(microsecond=0)
    traces.store({"id": "silent", "name": "shop", "started_at": "2020-01-01"})

    def latest_once_a_trace_has_text():
        traces.store({"id": utc_now().isoformat(), "name": "shop", **WORDS})
        text, usage = diagnose(traces)["agents"][0]["gaps"]
        return parse_time(text["last_received_at"]), parse_time(usage["last_received_at"])

    first, _ = latest_once_a_trace_has_text()
    eventually(lambda: latest_once_a_trace_has_text()[1] > first)
    assert began <= first == latest_once_a_trace_has_text()[0]


def test_only_the_busiest_agents_are_listed_and_another_can_be_asked_for(sqlite_stack):
    traces = Traces(sqlite_stack.api, sqlite_stack.create_project())
    traces.store(*({"id": str(n), "name": f"agent-{n:03}"} for n in range(MAX_AGENTS + 1)))
    last = f"agent-{MAX_AGENTS}"
    path = f"/projects/{traces.project}/monitors"
    for agent in ("agent-000", last):
        traces.api.post(path, json={"agent_name": agent, "template": "tool_failure"})

    found = diagnose(traces)
    assert (len(found["agents"]), found["truncated"]) == (MAX_AGENTS, True)
    assert list(shares(diagnose(traces, agent_name=last)["agents"])) == [last]
    listed = traces.api.get(path, params={"include_diagnosis": True}).json()["monitors"]
    assert [each["diagnosis"] is None for each in listed] == [False, True]


def test_a_trace_names_its_sender_with_the_remedies(lacking):
    def sender(trace_id):
        return lacking.api.get(f"/traces/{trace_id}/sender", params={"project_id": lacking.project})

    native, otlp = sender("silent").json(), sender(lacking.unnamed_id).json()
    assert (native["name"], otlp["name"]) == ("Tracewatch JSON", "OpenTelemetry")
    assert native["text_remedy"].startswith(TEXT_REMEDY)
    assert otlp["name_remedy"].startswith(NAME_REMEDY)
    assert sender("unknown").status_code == 404


def test_a_monitor_has_its_agents_gaps_without_usage(lacking):
    def diagnosis(monitor):
        found = monitor["diagnosis"]
        return found["traces"], [gap["kind"] for gap in found["gaps"]], shares(found["unnamed"])

    def read(path, **params):
        return lacking.api.get(lacking.path + path, params=params).json()

    unnamed = {"": {"no_text": 1, "no_agent_name": 1}, "LangGraph": {"no_agent_name": 1}}
    expected = {
        "whole": (1, [], {}),
        "uncounted": (1, [], {}),
        "quiet": (4, ["no_text"], {}),
        "LangGraph": (1, ["no_agent_name"], {}),
        "absent": (0, [], unnamed),
    }
    assert {agent: diagnosis(read(path)) for agent, path in lacking.monitors.items()} == expected
    listed = read("/monitors", include_diagnosis=True)["monitors"]
    assert {each["agent_name"]: diagnosis(each) for each in listed} == expected
    assert not any(each["diagnosis"] for each in read("/monitors")["monitors"])


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "create_agent", "gen_ai.agent.name": "shop"},
        {"mcp.method.name": "initialize"},
    ],
)
def test_building_or_connecting_an_agent_is_no_run_of_it(sqlite_stack, attributes):
    traces = Traces(sqlite_stack.api, sqlite_stack.create_project())
    post(traces, export(span(1, None, attributes), resource={"gen_ai.agent.name": "shop"}))
    traces.wait_for(TRACE_ID)
    assert [row["name"] for row in traces.list()["data"]] == [""]
    assert diagnose(traces)["agents"] == []
