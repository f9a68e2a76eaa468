import copy
import io
import json
import random
import tracemalloc
from contextlib import closing, redirect_stderr

import pytest

from tests.analytics.ingest.exports import TRACE_ID
from tests.cli import exports
from tests.cli.exports import ANSWER, EXPORTS, FAULT, QUESTION, ROOT, RUN_ID, STEPS, flat_span
from tests.cli.importer import Importer
from tests.support import snippets
from tests.support.waiting import eventually
from tracewatch_cli.importing import scratch
from tracewatch_cli.importing.reading import Value
from tracewatch_cli.importing.records import Collector
from tracewatch_cli.importing.report import Report
from tracewatch_common.errors import InvalidInput

CHAT = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]


@pytest.fixture
def importer(sqlite_stack, tmp_path):
    return Importer(sqlite_stack, tmp_path)


@pytest.fixture
def offline(tmp_path):
    return Importer(None, tmp_path)


def id_in(export):
    return RUN_ID if export.startswith("Lang") else TRACE_ID


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_of_a_run_gives_the_same_trace(importer, export):
    file = importer.file(*EXPORTS[export])
    result = importer.run(file)
    assert (result.stdout.partition(".")[0], result.stderr) == ("New traces: 1", "")

    trace = importer.stored(id_in(export))
    assert (trace["name"], trace["thread_id"], trace["user_id"]) == ("shop", "s1", "u1")
    assert (trace["started_at"], trace["duration_ms"]) == ("2026-03-01T12:00:00Z", 5000)
    assert QUESTION in json.dumps(trace["input"])
    assert ANSWER in json.dumps(trace["output"])
    by_name = {span["name"]: span for span in trace["spans"]}
    tool, call = by_name["find_order"], by_name["chat"]
    assert (tool["type"], tool["input"], tool["error"]) == ("tool", {"number": 7}, FAULT)
    assert (call["type"], call["model"], call["duration_ms"]) == ("generation", "gpt-4o", 1000)
    assert QUESTION in json.dumps(call["input"])
    assert tool["parent_id"] == call["parent_id"] == by_name.get("shop", {}).get("id")
    stats = trace["stats"]
    assert (trace["status"], stats["error_count"], stats["total_tokens"]) == ("OK", 1, 110)
    assert importer.run(file).stdout.startswith("Already there: 1.")


@pytest.mark.parametrize("export", EXPORTS)
def test_a_dry_run_shows_the_format_and_the_trace_without_a_server(offline, export):
    file = offline.file(*EXPORTS[export])
    found, _, row, summary = offline.run(file, "--dry-run", "--agent=bank").stdout.splitlines()
    assert found == f"{file}: {export.partition(':')[0]}"
    assert row.split()[:4] == [id_in(export), "bank", "2026-03-01T12:00:00Z", "OK"]
    assert " ".join(row.split()[5:]) == f"1 110 {QUESTION} {ANSWER} 0"
    assert summary.startswith("Dry run: nothing was stored. Traces: 1.")


def test_a_dry_run_reports_what_the_server_would_and_stores_nothing(importer):
    odd = {"id": "odd", "name": "a", "input": "\x1b[2Jhi", "started_at": "1/2/2026"}
    unnamed = flat_span(ROOT) | {"attributes": {}}
    file = importer.file(odd, {"name": "a", "spans": [{}]}, unnamed)
    dry = importer.run(file, "--dry-run", status=1)
    assert "\x1b" not in dry.stdout
    assert "pass --agent" in dry.stderr
    assert importer.traces.status("odd") == "not_found"

    real = importer.run(file, status=1)
    assert f"{file}:1: warning: trace.started_at '1/2/2026' is not a time" in real.stderr
    assert set(real.stderr.splitlines()) < set(dry.stderr.splitlines())


@pytest.mark.parametrize(
    "row",
    [
        {"messages": CHAT},
        {"messages": CHAT[:1], "response": ANSWER, "system": "Be kind."},
        {"conversations": [{"from": "human", "value": QUESTION}, {"from": "gpt", "value": ANSWER}]},
    ],
)
def test_a_chat_needs_an_agent_and_keeps_its_messages(importer, row):
    file = importer.file(row | {"timestamp": "1772366400", "rating": 5})
    assert "--agent" in importer.run(file, status=1).stderr
    assert importer.run(file, "--agent", "shop").stdout == "New traces: 1.\n"
    [listed] = eventually(lambda: importer.traces.list()["data"])
    assert (listed["name"], listed["started_at"]) == ("shop", "2026-03-01T12:00:00Z")
    assert (listed["input_preview"], listed["output_preview"]) == (QUESTION, ANSWER)
    assert importer.stored(listed["id"])["metadata"] == {"rating": 5}


def test_all_of_a_chat_that_ends_with_the_user_is_new(importer):
    last = {"role": "user", "content": "ok bye"}
    importer.run(importer.file({"id": "cut", "messages": [*CHAT, last]}), "--agent", "shop")
    turns = importer.traces.conversation("cut")["turns"]
    assert [turn["text"] for turn in turns if not turn["history"]] == [QUESTION, ANSWER, "ok bye"]


def test_the_agent_option_renames_the_outermost_agent_and_not_its_helpers(importer):
    names = ["old", "helper", "old"]
    spans = [flat_span(step) for step in STEPS]
    for span, name in zip(spans, names, strict=True):
        span["attributes"]["gen_ai.agent.name"] = name
    importer.run(importer.file(*spans), "--agent", "new")
    trace = importer.stored(TRACE_ID)
    renamed = [span["attributes"]["gen_ai.agent.name"] for span in trace["spans"]]
    assert (trace["name"], renamed) == ("new", ["new", "new", "helper"])
    with pytest.raises(InvalidInput, match="--agent must hold"):
        importer.run(importer.file(*spans), "--agent", " ")


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ({"name": "shop", "steps": [{"say": QUESTION}], "when": 1}, "'name', 'steps', 'when'"),
        ({"name": "shop", "spans": [{"name": "s", "inputs": QUESTION}]}, "'spans[].inputs'"),
        ({"name": "step", "input": QUESTION, "parent_id": "7"}, "'parent_id'"),
        ({"trace_id": "a", "span_id": "b", "name": "s", "span_data": {"a": 1}}, "'span_data'"),
        ({"id": "s", "traceId": "t", "timestamp": "2026", "name": "score", "value": 1}, "'value'"),
        ({"resourceSpans": [{"spanSets": [{"spans": exports.SPANS}]}]}, "'spanSets'"),
        ({"id": 7, "status": "OK"}, "'id', 'status'"),
        ({"resourceMetrics": [{}]}, "'resourceMetrics'"),
        ({"info": {}, "data": {}}, "without its spans"),
    ],
)
def test_an_unknown_shape_is_refused_by_name(importer, row, named):
    result = importer.run(importer.file(row), "--agent", "shop", status=1)
    assert (result.stdout, named in result.stderr) == ("Rejected: 1.\n", True)


def test_keys_that_are_left_out_are_named_once(importer):
    file = importer.file(*[{"name": "a", "input": "hi", "reply": "hello", "unset": None}] * 3)
    result = importer.run(file)
    assert result.stdout == "New traces: 3. Warnings: 1.\n"
    assert result.stderr.endswith("left out: 'reply'\n")


def test_a_table_is_refused_in_one_line(offline):
    file = offline.folder / "traces.csv"
    file.write_text("id,name\n1,a\n2,b\n")
    assert offline.run(file, "--dry-run", status=1).stderr.count("as JSON or JSON Lines\n") == 1


def test_a_spans_odd_times_and_status_are_reported_with_their_line(importer):
    root = flat_span(ROOT) | {"start_time": "2026-03-01 04:00:00 -0800", "status": "failed"}
    child = flat_span(STEPS[0]) | {"end_time": "01/03/2026", "status": "cancelled"}
    file = importer.file(root, child)
    time, status = importer.run(file).stderr.splitlines()
    assert time.startswith(f"{file}:2: warning: a span's end '01/03/2026'")
    assert status.startswith(f"{file}:2: warning: a span's status 'cancelled'")
    trace = importer.stored(TRACE_ID)
    assert (trace["status"], trace["started_at"]) == ("ERROR", "2026-03-01T12:00:00Z")


def test_a_root_without_a_start_does_not_move_its_trace_to_today(importer):
    file = importer.file(flat_span(ROOT) | {"start_time": None}, flat_span(STEPS[0]))
    assert "no start time" in importer.run(file).stderr
    assert importer.stored(TRACE_ID)["started_at"] == "2026-03-01T12:00:01Z"


def test_a_spans_text_may_lie_in_the_body_of_an_event(importer):
    event = {"event_name": "run", "body": {"input": {"messages": CHAT[:1]}, "output": ANSWER}}
    importer.run(importer.file(flat_span(ROOT) | {"attributes": {}, "span_events": [event]}))
    trace = importer.stored(TRACE_ID)
    assert (trace["input"], trace["output"]) == ({"messages": CHAT[:1]}, ANSWER)


def test_an_object_that_such_a_body_wraps_as_a_message_is_the_spans_value(importer):
    wrapped = {"messages": [{"role": "user", "content": json.dumps({"messages": CHAT[:1]})}]}
    event = {"event_name": "run", "body": {"input": wrapped}}
    importer.run(importer.file(flat_span(ROOT) | {"attributes": {}, "span_events": [event]}))
    assert importer.stored(TRACE_ID)["input"] == {"messages": CHAT[:1]}


def test_spans_with_ids_of_their_own_kind_keep_their_tree(importer):
    ids = {"trace_id": "run one", "span_id": "the root"}
    child = flat_span(STEPS[0]) | ids | {"span_id": "a step", "parent_span_id": "the root"}
    assert "import.trace_id" in importer.run(importer.file(flat_span(ROOT) | ids, child)).stderr
    [listed] = eventually(lambda: importer.traces.list(query="run one")["data"])
    root, step = importer.stored(listed["id"])["spans"]
    assert step["parent_id"] == root["id"]


def test_a_trace_whose_caller_is_not_in_the_file_does_not_wait_for_it(importer):
    spans = [flat_span(ROOT) | {"parent_span_id": "ff"}, flat_span(STEPS[0])]
    assert "is its root" in importer.run(importer.file(*spans)).stderr
    assert importer.traces.wait_for(TRACE_ID)["status"] == "OK"


@pytest.mark.parametrize("rows", [[exports.LANGFUSE_TRACE, *exports.OBSERVATIONS], exports.RUNS])
def test_the_rows_of_one_trace_may_lie_in_several_files(importer, rows):
    assert importer.run(*map(importer.file, rows)).stdout == "New traces: 1.\n"
    assert importer.stored(RUN_ID)["stats"]["error_count"] == 1


def test_runs_find_their_root_through_their_parents_and_a_cycle_ends(importer):
    def run(name, parent):
        return {"id": name, "name": name, "run_type": "chain", "parent_run_id": parent}

    chain = [run(f"r{n}", f"r{n - 1}" if n else None) for n in range(300)]
    random.Random(1).shuffle(chain)
    importer.run(importer.file(*chain, run("a", "b"), run("b", "c"), run("c", "a")))
    assert len(importer.stored("r0")["spans"]) == 299


def test_langfuses_counts_of_cached_tokens_are_beside_its_input(importer):
    counts = {"input": 900, "input_cache_read": 800, "input_cache_creation": 50, "output": 10}
    call = exports.OBSERVATIONS[1] | {"usageDetails": counts | {"output_reasoning": 5}}
    importer.run(importer.file(exports.LANGFUSE_TRACE, call))
    usage = importer.stored(RUN_ID)["spans"][0]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (1750, 15)
    assert (usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]) == (800, 50)


def test_a_langfuse_usage_in_another_unit_is_reported(importer):
    usage = {"usageDetails": {}, "usage": {"input": 12, "unit": "SECONDS"}}
    file = importer.file(exports.LANGFUSE_TRACE, exports.OBSERVATIONS[1] | usage)
    assert "'input SECONDS'" in importer.run(file).stderr
    assert importer.stored(RUN_ID)["stats"]["total_tokens"] is None


def test_an_observation_is_read_by_the_attributes_that_it_was_sent_with(importer):
    sent = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
    older = {"type": "SPAN", "metadata": json.dumps({"attributes": sent})}
    importer.run(importer.file(exports.LANGFUSE_TRACE, exports.OBSERVATIONS[0] | older))
    assert importer.stored(RUN_ID)["spans"][0]["tool_name"] == "refund"


def test_runs_are_read_by_the_rules_for_langchain(importer):
    tool, _, root = exports.RUNS
    message = {"type": "tool", "tool_call_id": "1", "content": FAULT, "status": "error"}
    answered = {"error": None, "status": "success", "outputs": {"output": message}}
    paused = {"error": "GraphInterrupt(())", "status": "error"}
    importer.run(importer.file(tool | answered, root | paused))
    trace = importer.stored(RUN_ID)
    assert (trace["status"], trace["spans"][-1]["error"]) == ("OK", FAULT)


def test_log_records_go_with_their_trace(importer):
    body = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": QUESTION}}]}}
    record = {"traceId": TRACE_ID, "spanId": ROOT.id, "eventName": "gen_ai.user.message"}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record | {"body": body}]}]}]}
    span = flat_span(ROOT) | {"attributes": {"gen_ai.operation.name": "chat"}}
    files = importer.file(span), importer.file(logs)
    assert QUESTION in importer.run(*files, "--dry-run").stdout
    result = importer.run(*files, "--agent=shop")
    assert result.stdout == "New traces: 1. OpenTelemetry spans: 1. Log records: 1.\n"
    [listed] = eventually(lambda: importer.traces.list()["data"])
    assert listed["input_preview"] == QUESTION


def collect(values):
    report = Report()
    with closing(Collector(report, "agent")) as collector:
        yield from collector.read("file", (Value(n, each) for n, each in enumerate(values, 1)))
        yield from collector.finish()


@pytest.mark.parametrize("row", [flat_span(ROOT), exports.RUNS[0]], ids=["spans", "runs"])
def test_memory_does_not_grow_when_traces_are_scattered(row):
    def scattered():
        for step in range(1, 11):
            for trace in range(1, 401):
                ids = {"trace_id": f"{trace:x}", "span_id": f"{step:x}", "id": f"{trace}/{step}"}
                yield row | ids | {"inputs": "x" * 10_000}

    tracemalloc.start()
    sizes = [record.size for record in collect(scattered())]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(sizes), min(sizes) > 100_000) == (400, True)
    assert peak < 5_000_000


def test_a_trace_too_large_to_hold_costs_only_itself(monkeypatch, capsys):
    monkeypatch.setattr(scratch, "MAX_TRACE_MIB", 1)
    large = [flat_span(step) | {"trace_id": "ff", "input": "x" * 400_000} for step in STEPS]
    assert [record.trace_id for record in collect([*large, flat_span(ROOT)])] == [TRACE_ID]
    assert "file:1: its trace is over the limit" in capsys.readouterr().err


@pytest.mark.parametrize("export", EXPORTS)
def test_a_value_of_the_wrong_type_anywhere_is_never_a_crash(export):
    def places(value):
        for key in value if type(value) is dict else range(len(value)):
            yield value, key
            if type(value[key]) in (dict, list):
                yield from places(value[key])

    values = copy.deepcopy(EXPORTS[export])
    for holder, key in list(places(values)):
        kept = holder[key]
        for holder[key] in (None, "\ud83d\0", -1, 1e999, [[]], {"a": {}}):
            with redirect_stderr(io.StringIO()):
                list(collect(copy.deepcopy(values)))
        holder[key] = kept


def test_the_snippets_of_the_docs_run(sqlite_stack, tmp_path):
    variables = snippets.reader_environment(sqlite_stack, sqlite_stack.create_project())
    printed = snippets.run_shell(snippets.code_blocks("import.md", "sh"), variables, tmp_path)
    for said in ["chats.jsonl: chat", "New traces: 1.", "Replaced: 1."]:
        assert said in printed
