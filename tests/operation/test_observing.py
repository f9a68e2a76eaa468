"""TLS, metrics and logs, all switched on in one running system."""

import json
import logging
import ssl

import grpc
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.certificates import make_certificate
from tests.support.ports import free_ports
from tests.support.stack import ADMIN_KEY, SERVICE_KEY, Stack, bearer
from tracewatch.access.v1.projects_pb2 import ListProjectsRequest
from tracewatch.access.v1.projects_pb2_grpc import ProjectServiceStub
from tracewatch_common.logs import LineFormatter
from tracewatch_common.settings import Settings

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


def scrape(stack, offset):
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
    assert {"monitors", "learning"} <= parts


def test_an_id_that_could_forge_a_log_line_is_replaced(stack):
    answered = stack.api.get("/healthz", headers={"X-Request-Id": 'a" b'})
    assert answered.headers["x-request-id"].isalnum()


def test_the_most_detailed_log_holds_no_key_and_no_text(stack):
    trace = {"name": "agent", "input": "marmalade"}
    stack.api.post("/traces/ingest", json={"project_id": stack.create_project(), "trace": trace})
    create_monitor(stack, "marzipan")

    assert "IngestTrace OK" in stack.log
    for secret in (ADMIN_KEY, SERVICE_KEY, "marmalade", "marzipan"):
        assert secret not in stack.log


def test_a_bug_is_logged_by_its_type_and_place_without_its_message():
    text = "marmalade"
    with pytest.raises(ValueError, match=text) as raised:
        int(text)
    record = logging.makeLogRecord({"msg": "Failed", "levelname": "ERROR"})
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
    stack.api.get("/projects/unknown")

    assert scrape(stack, offset=0)[rpc] == 1
    assert scrape(stack, offset=3)["tracewatch_http_request_seconds_count", "404"] == 1
