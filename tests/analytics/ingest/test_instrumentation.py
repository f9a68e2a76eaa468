"""Runs the set-ups of docs/opentelemetry.md, with the real libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.analytics.ingest.client import Traces
from tests.analytics.ingest.fake_model import ANSWER, MODEL, serving_fake_model
from tests.support.waiting import eventually

PAGE = Path(__file__).parents[3] / "docs/opentelemetry.md"
NODE_PROJECT = Path(__file__).with_name("vercel")
# 200 tokens at $2.50 a million, 800 cached at $1.25, and 50 written at $10.
COST_OF_A_CALL = 0.002


def snippet(heading):
    pattern = rf"^### {heading}$.*?^```(?:python|js)\n(.*?)^```"
    return re.search(pattern, PAGE.read_text(), re.MULTILINE | re.DOTALL)[1]


@pytest.fixture(scope="module")
def model_url():
    with serving_fake_model() as url:
        yield url


@pytest.fixture
def run(sqlite_stack, model_url):
    """Runs a program that sends one trace, and gives that trace."""

    def run_program(*command, cwd=None):
        traces = Traces(sqlite_stack.api, sqlite_stack.create_project())
        key = sqlite_stack.create_key("ingest", traces.project)
        environment = {
            "PATH": os.environ["PATH"],
            "DO_NOT_TRACK": "1",
            "TRACELOOP_TELEMETRY": "false",
            "OPENAI_BASE_URL": model_url,
            "OPENAI_API_KEY": "unused",
            "OTEL_EXPORTER_OTLP_ENDPOINT": sqlite_stack.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{key}",
            "LANGFUSE_BASE_URL": sqlite_stack.url,
            "LANGFUSE_PUBLIC_KEY": "unused",
            "LANGFUSE_SECRET_KEY": key,
        }
        subprocess.run(command, env=environment, cwd=cwd, check=True)
        [listed] = eventually(lambda: traces.list()["data"])
        assert (listed["input_preview"], listed["output_preview"]) == ("Where is order 7?", ANSWER)
        return traces.get(listed["id"]).json()

    return run_program


@pytest.fixture(scope="module")
def node():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js and npm")
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run([*install, "--no-update-notifier"], cwd=NODE_PROJECT, check=True)
    return ["node", "--input-type=module", "--eval"]


def check(trace, *, with_tool):
    calls = [span for span in trace["spans"] if span["type"] == "generation"]
    tools = [span for span in trace["spans"] if span["type"] == "tool"]
    assert (trace["name"], trace["status"]) == ("support", "OK")
    assert [call["model"] for call in calls] == [MODEL] * (1 + with_tool)
    assert "Where is order 7?" in json.dumps(calls[0]["input"])
    assert ANSWER in json.dumps(calls[-1]["output"])
    assert [(tool["tool_name"], tool["input"], tool["output"]) for tool in tools] == [
        ("find_order", {"number": 7}, "shipped")
    ] * with_tool
    assert trace["stats"]["generation_count"] == len(calls)
    assert trace["stats"]["total_tokens"] == 1050 * len(calls)
    assert trace["stats"]["estimated_cost_usd"] == pytest.approx(COST_OF_A_CALL * len(calls))


@pytest.mark.parametrize("library", ["OpenInference", "OpenLLMetry", "Pydantic AI"])
def test_python_instrumentation_is_understood(run, library):
    trace = run(sys.executable, "-c", snippet("The SDK") + snippet(library))
    check(trace, with_tool=library == "Pydantic AI")


def test_the_langfuse_sdk_needs_only_another_url(run):
    check(run(sys.executable, "-c", snippet("Langfuse")), with_tool=False)


@pytest.mark.parametrize("integration", ["OpenTelemetry", "LegacyOpenTelemetry"])
def test_the_vercel_ai_sdk_is_understood(run, node, integration):
    program = re.sub(r"\bOpenTelemetry\b", integration, snippet("Vercel AI SDK"))
    check(run(*node, program, cwd=NODE_PROJECT), with_tool=True)
