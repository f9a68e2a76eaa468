import csv
import io
import json
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from tests.analytics.ingest.client import Traces
from tests.support import snippets
from tests.support.gaps import NAME_REMEDY, TEXT_REMEDY, USAGE_REMEDY, Lacking, shared_lacking
from tests.support.shop import shared_shop
from tests.support.stack import ADMIN_KEY, Stack
from tests.support.waiting import eventually
from tracewatch_cli.demo.traces import traces_of_hour
from tracewatch_cli.main import app
from tracewatch_common.clock import utc_now


@pytest.fixture
def stack(sqlite_stack):
    return sqlite_stack


@pytest.fixture
def lacking(stack):
    return shared_lacking(stack)


def run(stack, project, *arguments, key=ADMIN_KEY, status=0):
    variables = {"TRACEWATCH_URL": stack.url, "TRACEWATCH_API_KEY": key}
    result = CliRunner(env=variables | {"TRACEWATCH_PROJECT": project}).invoke(
        app, arguments, catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result


def said(*arguments, **options):
    return " ".join(run(*arguments, **options).output.split())


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_each_gap_has_its_share_and_its_senders_remedy(stack, lacking):
    report = said(stack, lacking.project, "doctor", status=1)
    for words in [
        f"Tracewatch at {stack.url} is ready. Project Lacking",
        '"whole": 1 trace from Tracewatch JSON. Nothing is lacking.',
        '"quiet": 4 traces from Tracewatch JSON. No text in 25% of traces.',
        "No usage in 75% of traces. Tokens and cost are too low. Remedy for Tracewatch JSON (3",
        "No agent: 1 trace from OpenTelemetry.",
        *(TEXT_REMEDY, USAGE_REMEDY, NAME_REMEDY),
    ]:
        assert words in report


@pytest.mark.parametrize(
    ("agent", "status"),
    [("whole", 0), ("uncounted", 0), ("quiet", 1), ("LangGraph", 1), ("", 1), ("absent", 1)],
)
@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_only_missing_text_or_a_missing_name_fails(stack, lacking, agent, status, form):
    run(
        stack,
        lacking.project,
        "doctor",
        "--agent",
        agent,
        "--hours",
        "1",
        "-f",
        form,
        status=status,
    )


def test_json_and_csv_hold_the_diagnosis(stack, lacking):
    def printed(form):
        arguments = ["doctor", "--agent", "quiet", "--format", form]
        return run(stack, lacking.project, *arguments, status=1).stdout

    over_rest = stack.api.get(f"{lacking.path}/diagnosis", params={"agent_name": "quiet"}).json()
    assert json.loads(printed("json")) == {
        "url": stack.url,
        "problem": None,
        "projects": [{"id": lacking.project, "name": "Lacking", **over_rest}],
    }
    rows = csv.DictReader(io.StringIO(printed("csv")))
    assert [(row["agent_name"], row["gap.kind"], row["gap.share"]) for row in rows] == [
        ("quiet", "no_text", "0.25"),
        ("quiet", "no_usage", "0.75"),
    ]


def test_an_empty_project_is_told_how_to_send_and_the_demos_traces_lack_nothing(stack, project):
    key = stack.create_key("read", project)
    report = said(stack, None, "doctor", key=key)
    assert "No trace has arrived" in report
    assert f"x-project-id={project}" in report

    hours = (utc_now().replace(hour=hour, minute=0) for hour in range(24))
    Traces(stack.api, project).store(*(t for hour in hours for t in traces_of_hour(hour)))
    assert said(stack, None, "doctor", key=key).count("Nothing is lacking.") == 2
    misspelled = said(stack, project, "doctor", "--agent", "suport", "--hours", "2")
    assert 'No trace named "suport" has arrived in the last 2 h' in misspelled


def test_a_name_cannot_steer_the_terminal(stack, project):
    Traces(stack.api, project).store({"id": "a", "name": "\x1b[2Jshop\nready"})
    assert r'"\u001b[2Jshop ready": 1 trace' in run(stack, project, "doctor", status=1).stdout


def test_a_monitor_shows_what_blinds_it_and_nothing_of_usage(stack, lacking):
    def show(agent):
        return said(stack, lacking.project, "monitors", "show", f"Of {agent}")

    eventually(lambda: "The judge could not read 1, so the rate may be too low" in show("quiet"))
    assert "No text in 25% of traces." in show("quiet")
    assert TEXT_REMEDY in show("quiet")
    assert 'No trace is named "absent", but these may be its traces: No agent' in show("absent")
    assert NAME_REMEDY in show("absent")
    assert not any("usage" in show(agent) for agent in lacking.monitors)


def test_a_new_monitor_says_at_once_that_its_agent_records_no_text(stack, project):
    Traces(stack.api, project).store({"id": "a", "name": "shop"})
    created = run(stack, project, "monitors", "create", "--agent", "shop", "--template", "refusal")
    assert "No text in 100% of traces." in created.stderr


def test_an_outage_is_named_and_monitors_still_answer(tmp_path):
    with Stack(tmp_path) as stack:
        lacking = Lacking(stack)
        everywhere = said(stack, None, "doctor", status=1)
        assert everywhere.count("Project ") == 2

        with suspended(stack.part("learning")):
            report = said(stack, lacking.project, "doctor", "--agent", "whole", status=1)
        assert "is not ready. These services do not answer: learning" in report
        assert "Nothing is lacking" in report

        with suspended(stack.part("analytics")):
            monitor = stack.api.get(lacking.path + lacking.monitors["quiet"]).json()
            shown = said(stack, lacking.project, "monitors", "show", monitor["id"])
            report = said(stack, lacking.project, "doctor", status=1)
        assert (monitor["name"], monitor["diagnosis"]) == ("Of quiet", None)
        assert "Analytics did not answer" in shown
        assert "These services do not answer: analytics" in report
        assert "No trace has arrived" not in report

    assert f"Cannot reach Tracewatch at {stack.url}" in said(stack, None, "doctor", status=1)
    stopped = json.loads(run(stack, None, "doctor", "--format", "json", status=1).stdout)
    assert "tracewatch up" in stopped["problem"]


def test_the_snippets_of_the_docs_run(stack, tmp_path):
    variables = snippets.reader_environment(stack, shared_shop(stack).project_id)
    printed = snippets.run_shell(snippets.code_blocks("doctor.md", "sh"), variables, tmp_path)
    assert printed.count("Nothing is lacking.") == 2
