import gzip
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.support import snippets
from tests.support.shop import AGENT, END, FAILED, START, TRACES, open_shop, shared_shop
from tests.support.stack import ADMIN_KEY, TRACEWATCH, bearer, environment
from tests.support.waiting import eventually
from tracewatch.access.v1.api_keys_pb2 import CreateSessionRequest
from tracewatch.access.v1.api_keys_pb2_grpc import ApiKeyServiceStub
from tracewatch_cli.main import app
from tracewatch_common.errors import InvalidInput, TracewatchError

WINDOW = ["--start", START, "--end", END]


@pytest.fixture
def stack(sqlite_stack):
    return sqlite_stack


@pytest.fixture
def shop(stack):
    return shared_shop(stack)


def tracewatch(stack, project, *arguments, key=ADMIN_KEY, typed=None, status=0):
    variables = {"TRACEWATCH_URL": stack.url, "TRACEWATCH_API_KEY": key}
    result = CliRunner(env=variables | {"TRACEWATCH_PROJECT": project}).invoke(
        app, list(map(str, arguments)), input=typed, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def count_traces(stack, project):
    return stack.api.get("/traces/dashboard", params={"project_id": project}).json()["total"]


def test_beside_up_no_url_is_needed_and_an_error_is_one_line(stack):
    def run(*arguments):
        variables = environment(data_dir=stack.data_dir, admin_key=ADMIN_KEY)
        command = [*TRACEWATCH, *arguments]
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=False)

    created = run("projects", "create", "From the \x1b[31mshell").stdout.strip()
    assert stack.api.get(f"/projects/{created}").json()["name"] == "From the \x1b[31mshell"
    failed = run("catalog", "--project", "No \x1b[31msuch")
    assert failed.returncode == 1
    assert failed.stderr.startswith(r'tracewatch: No project is named "No \u001b[31msuch"')
    assert failed.stderr.count("\n") == 1


def test_help_imports_nothing_slow(tmp_path):
    slow = {"httpx", "google.protobuf", "sqlalchemy", "numpy", "starlette"}
    code = f"import sys, tracewatch_cli.main; print({slow} & set(sys.modules))"
    assert snippets.run([sys.executable, "-c", code], None, tmp_path) == "set()\n"


def test_a_project_is_never_guessed(stack):
    for _ in range(2):
        stack.create_project("Twin")
    with pytest.raises(InvalidInput, match="Choose a project with --project"):
        tracewatch(stack, None, "catalog")
    with pytest.raises(InvalidInput, match="Several projects have that name"):
        tracewatch(stack, "Twin", "catalog")


def test_keys_are_created_listed_and_revoked(stack, project):
    secret = tracewatch(stack, project, "keys", "create", "CI", "--scope=admin").stdout.strip()
    listed = tracewatch(stack, project, "keys", "list", "-f", "json", key=secret).stdout
    [key] = json.loads(listed)["api_keys"]
    assert (key["name"], key["scope"], key["project_id"]) == ("CI", "admin", project)
    tracewatch(stack, project, "keys", "revoke", key["id"])
    assert key["id"] not in tracewatch(stack, project, "keys", "list").stdout


def test_the_sign_in_link_starts_a_session_without_holding_the_key(stack, project):
    link = tracewatch(stack, project, "sign-in").stdout.strip()
    assert link.startswith(f"{stack.url}/ui/")
    assert ADMIN_KEY not in link
    with stack.channel("monitors") as channel:
        token = bearer(link.partition("#")[2])
        assert (
            ApiKeyServiceStub(channel).CreateSession(CreateSessionRequest(), metadata=token).secret
        )


def test_an_empty_file_fails_its_import_by_name(stack, project, tmp_path):
    (tmp_path / "full.jsonl").write_text('{"name": "support"}')
    (tmp_path / "empty.jsonl").write_text("\n")
    result = tracewatch(stack, project, "import", *sorted(tmp_path.glob("*.jsonl")), status=1)
    assert result.stderr == f"{tmp_path}/empty.jsonl:1: the file holds no traces\n"
    assert result.stdout.startswith("New traces: 1.")


def test_a_mistyped_agent_is_pointed_out(stack, project):
    trace = {"project_id": project, "trace": {"name": "support"}}
    stack.api.post("/traces/ingest", json=trace).raise_for_status()
    eventually(lambda: count_traces(stack, project))
    arguments = ["monitors", "create", "A refund", "--agent=Support", "--no-wait"]
    warning = 'No trace has come from "Support" yet. The closest names: support.'
    assert warning in tracewatch(stack, project, *arguments).stderr


def test_a_query_is_built_from_options(stack, shop):
    options = ["-m", "failed=sum:error", "-m", "count", "-m", "max:duration_ms", "--by", "tool"]
    options += ["--where", "duration_ms<=500", "--where", "tool=issue_refund", "-f", "csv"]
    result = tracewatch(stack, shop.project_id, "query", "tool.called", *options, *WINDOW)
    header, row = result.stdout.splitlines()
    assert header == "tool,failed,count,max_duration_ms"
    assert row.removesuffix(".0") == f"issue_refund,{FAILED},5,500"


def test_a_query_from_a_file_prints_the_rest_body(stack, shop):
    query = {"from": "tool.called", "start": START, "end_exclusive": END}
    query |= {"measures": [{"as": "n", "agg": "count"}], "group_by": [{"bucket": "day"}]}
    arguments = ["query", "--file", "-", "-f", "json"]
    printed = tracewatch(stack, shop.project_id, *arguments, typed=json.dumps(query)).stdout
    path = f"/projects/{shop.project_id}/analytics/query"
    assert json.loads(printed) == stack.api.post(path, json=query).json()


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("--by=colour", "Unknown field: colour"),
        ("--where=error_count=many", "error_count is compared with a number"),
        ("--where=error_count", "needs a field, one of"),
        ("--start=01/02/2026", "--start must be like 2026-09-23"),
        ("--days=91", "Window exceeds 90 days"),
    ],
)
def test_a_bad_query_names_its_cause(stack, shop, option, reason):
    with pytest.raises(InvalidInput, match=reason):
        tracewatch(stack, shop.project_id, "query", option)


@pytest.mark.parametrize(
    ("view", "column"),
    [
        ("window", "traces"),
        ("base", "value"),
        ("agent_scorecard", "agent"),
        ("tool_aggregates", "calls"),
        ("model_scorecard", "model"),
        ("roi", "state"),
    ],
)
def test_every_view_prints_as_tables_and_as_csv(stack, shop, view, column):
    assert column in tracewatch(stack, shop.project_id, "view", view).stdout
    as_csv = tracewatch(stack, shop.project_id, "view", view, "-f", "csv").stdout
    assert column in as_csv.splitlines()[0].split(",")


def test_one_part_of_a_view_can_be_chosen(stack, shop):
    arguments = ["view", "tool_aggregates", "--part", "error_concentration.rows", "-f", "csv"]
    printed = tracewatch(stack, shop.project_id, *arguments).stdout
    assert printed == f"span_name,errors,rate\nissue_refund,{FAILED},1.0\n"


def test_a_monitor_is_shown_with_its_chart(stack, shop):
    shown = tracewatch(stack, shop.project_id, "monitors", "show", "A tool call failed").stdout
    assert f"{FAILED} of {TRACES} traces fit (25.0%)." in shown
    assert " 33.3% │" in shown
    listed = tracewatch(stack, shop.project_id, "monitors", "list", "-f", "csv").stdout
    assert f"A tool call failed,{AGENT},signal,active,{TRACES},{FAILED},0,0.25\n" in listed


def test_a_review_records_corrections_that_recalibration_uses(stack):
    shop = open_shop(stack)
    project, monitor = shop.project_id, shop.behavior_id
    answers = "maybe\nyes\ny\ns\nn\nq\n"
    reviewed = tracewatch(stack, project, "monitors", "review", monitor, typed=answers)
    assert "Answers saved: 2." in reviewed.stdout
    feedback = stack.api.get(f"/projects/{project}/monitors/{monitor}/feedback").json()["feedback"]
    assert [(each["verdict"], each["occurrence"]) for each in feedback[:2]] == [
        ("exclude", None),
        ("include", True),
    ]
    for said in ["Corrections used: 3.", "Skipped"]:
        assert said in tracewatch(stack, project, "monitors", "recalibrate", monitor).stdout


def test_import_reports_bad_lines_and_counts_the_rest_once(stack, project, tmp_path):
    good = json.dumps({"name": AGENT, "input": "hello"})
    too_deep = '{"name": "a", "input": ' + "[" * 300 + "]" * 300 + "}"
    file = tmp_path / "traces.jsonl.gz"
    file.write_bytes(gzip.compress("\n".join([good, "{", '{"id": 1}', too_deep, good]).encode()))
    key = stack.create_key("ingest", project)

    first = tracewatch(stack, project, "import", file, key=key, status=1)
    assert first.stdout == "New traces: 2. Rejected: 3.\n"
    assert [line.split(":")[1] for line in first.stderr.splitlines()] == ["2", "3", "4"]
    second = tracewatch(stack, project, "import", file, key=key, status=1)
    assert second.stdout == "Already there: 2. Rejected: 3.\n"
    eventually(lambda: count_traces(stack, project) == 2)


def test_import_stops_at_a_refusal_that_no_line_caused(stack, project, tmp_path):
    file = tmp_path / "trace.json"
    file.write_text(json.dumps({"name": AGENT}))
    with pytest.raises(TracewatchError, match="needs a key with the ingest scope"):
        tracewatch(stack, project, "import", file, key=stack.create_key("read"))


def test_an_otlp_export_is_imported_once(stack, project, tmp_path):
    def export(span_id, **more):
        times = {
            "startTimeUnixNano": "1790000000000000000",
            "endTimeUnixNano": "1790000001000000000",
        }
        span = {"traceId": "AB" * 16, "spanId": span_id, "name": "step", **times, **more}
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})

    file = tmp_path / "collector.json"
    root, child = "01" * 8, "02" * 8
    file.write_text("\n".join([export(child, parentSpanId=root), export("00"), export(root)]))

    for counted in ("New traces", "Already there"):
        imported = tracewatch(stack, project, "import", file, status=1)
        assert imported.stdout == f"{counted}: 1. OpenTelemetry spans: 2. Rejected: 1.\n"
        assert imported.stderr.startswith(f"{file}:2: ")
        eventually(lambda: count_traces(stack, project) == 1)
    trace = stack.api.get(f"/traces/{'ab' * 16}", params={"project_id": project}).json()
    assert [span["id"] for span in trace["spans"]].count(child) == 1


def test_the_snippets_of_the_docs_run(stack, tmp_path):
    variables = snippets.reader_environment(stack, None)
    blocks = snippets.code_blocks("command-line.md", "sh")
    printed = snippets.run_shell(blocks, variables, tmp_path, typed="y\nq\n")
    assert "New traces: 2." in printed
    assert "Corrections used: 1." in printed
