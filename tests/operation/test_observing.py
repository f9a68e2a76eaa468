"""TLS, metrics and logs, all switched on in one running system."""

import json
import logging
import ssl

import grpc
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.analytics.ingest.exports import export, span
from tests.support.certificates import make_certificate
from tests.support.ports import free_ports
from tests.support.shop import send
from tests.support.stack import ADMIN_KEY, SERVICE_KEY, Stack, bearer
from tests.support.waiting import eventually
from tracewatch.access.v1.projects_pb2 import ListProjectsRequest
from tracewatch.access.v1.projects_pb2_grpc import ProjectServiceStub
from tracewatch_common.logs import LineFormatter
from tracewatch_common.settings import SERVICES, Settings

NAME = "tracewatch.test"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operation")
    certificate, key = folder / "cert.pem", folder / "key.pem"
    make_certificate(certificate, key, NAME)
    stack = Stack(
        folder,
        tls_cert_file=certificate,
        tls_key_file=key,
        tls_ca_file=certificate,
        tls_server_name=NAME,
        metrics_port=free_ports(4),
        log_level="debug",
        log_format="json",
    )
    stack.api.close()
    stack.api = httpx.Client(
        base_url=stack.url.replace("http", "https"),
        headers={"Authorization": f"Bearer {ADMIN_KEY}"},
        verify=ssl.create_default_context(cafile=certificate),
        event_hooks={"request": [lambda request: request.extensions.update(sni_hostname=NAME)]},
        timeout=60,
        trust_env=False,
    )
    with stack:
        yield stack


def create_monitor(stack, words, **options):
    body = {"name": "Watch", "agent_name": "agent", "kind": "signal", "seed_hint": words}
    return stack.api.post(f"/projects/{stack.create_project()}/monitors", json=body, **options)


def scrape(stack, part):
    offset = [*SERVICES, "gateway"].index(part)
    url = f"http://127.0.0.1:{stack.settings['metrics_port'] + offset}/metrics"
    families = text_string_to_metric_families(httpx.get(url, trust_env=False).text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_http_and_grpc_speak_only_tls(stack):
    trusted = grpc.ssl_channel_credentials(stack.settings["tls_ca_file"].read_bytes())
    options = [("grpc.ssl_target_name_override", NAME), ("grpc.enable_http_proxy", 0)]

    def list_projects(channel):
        with channel:
            stub = ProjectServiceStub(channel)
            return stub.ListProjects(ListProjectsRequest(), metadata=bearer(ADMIN_KEY), timeout=20)

    assert create_monitor(stack, "Calls between services too").status_code == 201
    assert list_projects(grpc.secure_channel(stack.address("monitors"), trusted, options)).projects
    with pytest.raises(grpc.RpcError):
        list_projects(stack.channel("monitors"))
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{stack.url}/healthz", trust_env=False)


def test_a_request_id_follows_a_request_across_services(stack):
    created = create_monitor(stack, "Words", headers={"X-Request-Id": "follow-me"})
    lines = [json.loads(line) for line in stack.log.splitlines() if line.startswith("{")]

    assert created.headers["x-request-id"] == "follow-me"
    parts = {line["part"] for line in lines if line.get("request_id") == "follow-me"}
    assert {"gateway", "monitors", "learning"} <= parts


def test_an_id_that_could_forge_a_log_line_is_replaced(stack):
    answered = stack.api.get("/healthz", headers={"X-Request-Id": 'a" b'})
    assert answered.headers["x-request-id"].isalnum()


def test_the_most_detailed_log_holds_no_key_and_no_text(stack):
    api, project = stack.api, stack.create_project()
    key = stack.create_key("read", project)
    of_project = {"project_id": project}
    trace = {"name": "agent", "input": "marmalade", "user_id": "marmalade"}
    mcp = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    for path, body in [
        ("/traces/ingest", of_project | {"trace": trace}),
        ("/traces/ingest", of_project | {"trace": trace | {"started_at": "marmalade"}}),
        ("/traces/bulk-delete", of_project | {"user_id": "marmalade"}),
        ("/v1/traces", {"resourceSpans": "marmalade"}),
        (f"/projects/{project}/analytics/query", {"from": "marmalade"}),
        ("/mcp", mcp | {"params": {"name": "marmalade", "arguments": "marmalade"}}),
        ("/mcp", mcp | {"params": {"name": "marmalade"}}),
        ("/mcp", {"jsonrpc": "2.0", "method": "marmalade"}),
    ]:
        headers = {"Accept": "application/json, text/event-stream"}
        assert api.post(path, json=body, headers=headers).status_code not in (404, 500), path
        api.post(path, content=b'{"marmalade', headers=headers)
    api.get("/traces/dashboard", params=of_project | {"query": "marmalade"})
    for each in (key, "marmalade"):
        api.get("/traces/marmalade", params=of_project, headers={"Authorization": f"Bearer {each}"})
    create_monitor(stack, "marzipan")

    assert "IngestEachTrace OK" in stack.log
    for secret in (ADMIN_KEY, SERVICE_KEY, key, "marmalade", "marzipan"):
        assert secret not in stack.log


def test_a_librarys_line_is_logged_by_its_place_without_its_message():
    text = "Task exception was never retrieved: ValueError('marmalade')"
    record = logging.LogRecord("asyncio", logging.ERROR, "base_events.py", 7, text, None, None)

    line = LineFormatter("analytics", Settings()).format(record)

    assert line.endswith("error analytics: asyncio reports trouble at base_events.py:7")


def test_a_bug_is_logged_by_its_type_and_place_without_its_message():
    text = "marmalade"
    with pytest.raises(ValueError, match=text) as raised:
        int(text)
    record = logging.makeLogRecord(
        {"name": "tracewatch_cli", "msg": "Failed", "levelname": "ERROR"}
    )
    record.exc_info = (raised.type, raised.value, raised.tb)

    line = LineFormatter("analytics", Settings()).format(record)

    assert "ValueError" in line
    assert "test_observing.py" in line
    assert text not in line


def test_metrics_count_requests_and_rpcs(stack):
    rpc = (
        "tracewatch_rpc_seconds_count",
        "NOT_FOUND",
        "/tracewatch.access.v1.ProjectService/GetProject",
    )
    http = "tracewatch_http_request_seconds_count", "404"
    before = scrape(stack, "gateway").get(http, 0)
    stack.api.get("/projects/unknown")

    assert scrape(stack, "monitors")[rpc] == 1
    assert scrape(stack, "gateway")[http] == before + 1


def test_metrics_count_what_waits_in_the_inbox(stack):
    headers = {"Content-Type": "application/x-protobuf", "X-Project-Id": stack.create_project()}
    without_its_root = export(span(2, 1))
    stack.api.post("/v1/traces", content=without_its_root, headers=headers).raise_for_status()

    eventually(lambda: scrape(stack, "analytics")["tracewatch_inbox_traces",] == 1)
    assert scrape(stack, "analytics")["tracewatch_inbox_bytes",] > 0
    assert scrape(stack, "analytics")["tracewatch_loading_lag_seconds",] == 0


def test_metrics_count_runs(stack):
    monitor = create_monitor(stack, "Words").json()
    path = f"/projects/{monitor['project_id']}/monitors/{monitor['id']}"
    send(stack.api, monitor["project_id"], [{"id": "t", "name": "agent", "input": "Words"}])
    stack.api.put(f"{path}/feedback/t", json={"verdict": "include"}).raise_for_status()
    stack.api.post(f"{path}/recalibrate").raise_for_status()

    eventually(lambda: scrape(stack, "learning")["tracewatch_runs_succeeded",] == 1)
    for name in ("tracewatch_runs_in_progress", "tracewatch_runs_failed"):
        assert scrape(stack, "learning")[name,] == 0
