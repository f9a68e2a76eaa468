"""Records what real agent frameworks export. Run `make recordings`, or `ARGS=NAME` for one.

Each program in programs/ holds the conversation of scenario.py with the fake model, in an
environment of its own. To record a newer version, change the pins at the top of the program.

A file in recordings/ holds:

    versions   every package that was installed
    settings   the variables that make this a variant of its program
    supplied   which of agent, thread, user and metadata the program gave its framework
    requests   the exports in order, each with its `path` and its `body` in OTLP JSON
    turns      `number`, `user`, `reply`, `started_ns`, `trace_ids` and the model's `calls`

A call's `input_tokens` include its cache reads. `usage_sent` is false for a stream that did not
ask for its usage. A paused turn has no reply, and a resumed one no user.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from tests.analytics.ingest.fake_model import serving_fake_model
from tests.senders import scenario
from tests.senders.script import new_script
from tests.senders.sink import serving_sink

ROOT = Path(__file__).parents[2]
PROGRAMS = {path.stem: path for path in Path(__file__).with_name("programs").glob("[a-z]*")}
RECORDINGS = Path(__file__).with_name("recordings")
# `uv run` names itself, which finds it when it is not on the PATH.
UV = os.environ.get("UV") or shutil.which("uv")

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
LATEST_CONVENTIONS = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
KERNEL_DIAGNOSTICS = "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS"
# Further recordings of a program, each with a switch that changes what it exports.
VARIANTS = {
    "claude_agent_sdk_content": (
        "claude_agent_sdk",
        {"OTEL_LOG_USER_PROMPTS": "1", "OTEL_LOG_TOOL_DETAILS": "1", "OTEL_LOG_TOOL_CONTENT": "1"},
    ),
    "google_adk_content": ("google_adk", {CAPTURE_CONTENT: "SPAN_ONLY"}),
    "google_adk_content_logs": ("google_adk", {CAPTURE_CONTENT: "EVENT_ONLY"}),
    "mlflow_genai_conventions": ("mlflow", {"MLFLOW_ENABLE_OTEL_GENAI_SEMCONV": "true"}),
    "otel_openai_v2_content": ("otel_openai_v2", {CAPTURE_CONTENT: "true"}),
    "otel_openai_v2_latest_conventions": (
        "otel_openai_v2",
        {**LATEST_CONVENTIONS, CAPTURE_CONTENT: "EVENT_ONLY"},
    ),
    "semantic_kernel_content": ("semantic_kernel", {f"{KERNEL_DIAGNOSTICS}_SENSITIVE": "true"}),
    "semantic_kernel_diagnostics": ("semantic_kernel", {KERNEL_DIAGNOSTICS: "true"}),
    "vercel_legacy": ("vercel", {"LEGACY_SPANS": "1"}),
    "google_adk_schema_1": ("google_adk", {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1"}),
    "strands_latest_conventions": ("strands", LATEST_CONVENTIONS),
}
NO_CALLS_HOME = {
    "AZURE_TELEMETRY_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "TRACELOOP_TELEMETRY": "false",
}
MACHINE_ATTRIBUTES = {
    "host.id",
    "host.name",
    "os.description",
    "os.version",
    "process.owner",
}


def environment(model_url, sink_url, home):
    """Inherits no variable but the PATH, so that no real key or endpoint reaches a program."""
    return {
        **NO_CALLS_HOME,
        "PATH": os.environ["PATH"],
        "HOME": home,
        "HTTP_PROXY": sink_url,
        "HTTPS_PROXY": sink_url,
        "NO_PROXY": "127.0.0.1",
        "PYTHONPATH": str(ROOT),
        # Otherwise programs/strands.py would import itself.
        "PYTHONSAFEPATH": "1",
        "OPENAI_BASE_URL": model_url,
        "OPENAI_API_KEY": "unused",
        "OTEL_EXPORTER_OTLP_ENDPOINT": sink_url,
        # For a program that is not in Python.
        "SCENARIO": json.dumps(
            {key: value for key, value in vars(scenario).items() if key.isupper()}
        ),
    }


def install(program):
    """Installs the program's dependencies, and gives a command that runs it without a network."""
    if program.is_dir():
        options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(["npm", "install", "--silent", *options], cwd=program, check=True)
        return ["node", program]
    script = ["--quiet", "--python", sys.executable, "--script", program]
    subprocess.run([UV, "sync", *script], check=True)
    cache = subprocess.check_output([UV, "cache", "dir"], text=True).strip()
    return [UV, "run", "--offline", "--cache-dir", cache, *script]


def scrub(value, paths):
    if isinstance(value, str):
        for path in sorted(paths, key=len, reverse=True):
            value = value.replace(path, paths[path])
        return value
    if isinstance(value, list):
        return [scrub(item, paths) for item in value]
    if isinstance(value, dict):
        if value.get("key") in MACHINE_ATTRIBUTES:
            return {**value, "value": {"stringValue": "scrubbed"}}
        return {key: scrub(item, paths) for key, item in value.items()}
    return value


def spans(requests):
    for request in requests:
        for of_resource in request["body"].get("resourceSpans", []):
            for of_scope in of_resource["scopeSpans"]:
                yield from of_scope["spans"]


def _between(timed, start, end):
    return [item for at, item in timed if start <= at < end]


def describe_turns(turns, calls, requests):
    """Gives each turn its model calls, and the traces in which it began a span."""
    starts = sorted((int(span["startTimeUnixNano"]), span["traceId"]) for span in spans(requests))
    ends = [turn["started_ns"] for turn in turns[1:]] + [time.time_ns()]
    return [
        {
            **turn,
            "trace_ids": list(dict.fromkeys(_between(starts, turn["started_ns"], end))),
            "calls": _between(calls, turn["started_ns"], end),
        }
        for turn, end in zip(turns, ends, strict=True)
    ]


def record(name):
    stem, settings = VARIANTS.get(name, (name, {}))
    command = install(PROGRAMS[stem])
    calls = []

    def log_call(reply, **facts):
        call = {**facts, "tool": reply.tool, "text": reply.text, **asdict(reply.usage)}
        calls.append((time.time_ns(), call))

    with (
        tempfile.TemporaryDirectory() as home,
        serving_fake_model(new_script(), log_call) as model_url,
        serving_sink() as sink,
    ):
        variables = environment(model_url, sink.url, home) | settings
        subprocess.run(
            command, env=variables, cwd=home, stdin=subprocess.DEVNULL, check=True, timeout=600
        )
        report = json.loads(Path(home, scenario.REPORT).read_text())
    if sink.refused:
        sys.exit(f"{name} tried to reach {', '.join(sorted(set(sink.refused)))}.")
    if not sink.requests:
        sys.exit(f"{name} exported nothing.")
    paths = {**report["paths"], str(ROOT): "/app", home: "/home"}
    recording = {
        "versions": report["versions"],
        "settings": settings,
        "supplied": report["supplied"],
        "turns": describe_turns(report["turns"], calls, sink.requests),
        "requests": scrub(sink.requests, paths),
    }
    packed = gzip.compress(json.dumps(recording, separators=(",", ":")).encode(), mtime=0)
    (RECORDINGS / f"{name}.json.gz").write_bytes(packed)
    print(f"{name}: {len(list(spans(sink.requests)))} spans, {len(packed):,} bytes")


def main():
    known = sorted([*PROGRAMS, *VARIANTS])
    parser = argparse.ArgumentParser(description="Records what real agent frameworks export.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args().names
    if unknown := set(names) - set(known):
        parser.error(f"there is no sender {', '.join(sorted(unknown))}")
    for name in names or known:
        record(name)


if __name__ == "__main__":
    main()
