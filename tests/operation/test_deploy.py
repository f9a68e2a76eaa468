"""The files in `deploy/` are checked, and their commands run, without a container engine."""

import json
import subprocess
import sys
from contextlib import suppress

import grpc
import httpx
import kubernetes_validate
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.operation.containers import DEPLOY, Container, Machine, image, run_tool
from tests.support.shop import AGENT, refund_trace, send
from tests.support.stack import ADMIN_KEY, SERVICE_KEY
from tests.support.waiting import eventually

KEYS = {"TRACEWATCH_ADMIN_KEY": ADMIN_KEY, "TRACEWATCH_SERVICE_KEY": SERVICE_KEY}
COMPOSE_SECRETS = KEYS | {"POSTGRES_PASSWORD": "for-postgres", "CLICKHOUSE_PASSWORD": "for-events"}


@pytest.fixture
def store_urls(postgres_cluster, clickhouse_server):
    return {
        "TRACEWATCH_DATABASE_URL": postgres_cluster.create_database(),
        "TRACEWATCH_CLICKHOUSE_URL": clickhouse_server.create_database(),
    }


@pytest.fixture(scope="module")
def manifests():
    built = run_tool("kubectl", "kustomize", "kubernetes")
    assert built.returncode == 0, built.stderr
    return list(yaml.safe_load_all(built.stdout))


def compose_config(secrets):
    arguments = ["--env-file", "/dev/null", "config", "--format", "json"]
    return run_tool("docker-compose", *arguments, **secrets)


def of_kind(manifests, kind):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] == kind}


def require_a_working_system(machine, processes):
    url, headers = machine.local("http://127.0.0.1:8080"), {"Authorization": f"Bearer {ADMIN_KEY}"}
    with httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as api:

        def is_ready():
            assert [process.poll() for process in processes] == [None] * 4
            with suppress(httpx.TransportError):
                return api.get("/readyz").is_success

        eventually(is_ready, seconds=120)
        [project] = api.get("/projects").json()["projects"]
        monitors = f"/projects/{project['id']}/monitors"
        monitor = api.post(monitors, json={"agent_name": AGENT, "template": "tool_failure"}).json()
        send(api, project["id"], [refund_trace(0)])
        eventually(lambda: api.get(f"{monitors}/{monitor['id']}/summary").json()["fit_count"] == 1)


def test_the_image_does_not_run_as_root_and_holds_no_secret():
    [user] = image("USER")
    assert int(user) > 0
    assert "_KEY" not in (DEPLOY / "Dockerfile").read_text()


@pytest.mark.parametrize("missing", COMPOSE_SECRETS)
def test_compose_has_no_default_for_a_secret(missing):
    refused = compose_config(COMPOSE_SECRETS | {missing: ""})
    assert refused.returncode != 0
    assert missing in refused.stderr


def test_the_compose_files_commands_start_a_working_system(store_urls, tmp_path):
    configured = compose_config(COMPOSE_SECRETS)
    assert (configured.returncode, configured.stderr) == (0, "")
    services = json.loads(configured.stdout)["services"]
    postgres = "postgresql://{POSTGRES_USER}:{POSTGRES_PASSWORD}@postgres:5432/{POSTGRES_DB}"
    events = "http://{CLICKHOUSE_USER}:{CLICKHOUSE_PASSWORD}@clickhouse:8123/{CLICKHOUSE_DB}"
    stores = {
        "TRACEWATCH_DATABASE_URL": postgres.format_map(services.pop("postgres")["environment"]),
        "TRACEWATCH_CLICKHOUSE_URL": events.format_map(services.pop("clickhouse")["environment"]),
    }
    containers = []
    for name, service in services.items():
        variables = service["environment"]
        for setting in variables.keys() & stores.keys():
            assert variables[setting] == stores[setting]
            variables[setting] = store_urls[setting]
        address = f"{name}:{service['ports'][0]['target']}"
        containers.append(Container(address, service["command"], variables))
    machine = Machine(containers, tmp_path)

    with machine.running() as processes:
        require_a_working_system(machine, processes)
        for service in services.values():
            _, _, *arguments = service["healthcheck"]["test"]
            subprocess.run([sys.executable, *map(machine.local, arguments)], check=True)


def test_the_manifests_fit_the_schemas_and_every_pod_has_limits(manifests):
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.35", strict=True)
    assert not of_kind(manifests, "Secret")
    for deployment in of_kind(manifests, "Deployment").values():
        pod = deployment["spec"]["template"]["spec"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["containers"][0]["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_manifests_commands_start_a_working_system(manifests, store_urls, tmp_path):
    secret, containers, probes = KEYS | store_urls, [], []
    for name, service in of_kind(manifests, "Service").items():
        pod = of_kind(manifests, "Deployment")[name]["spec"]["template"]
        assert service["spec"]["selector"] == pod["metadata"]["labels"]
        [own] = pod["spec"]["containers"]
        config = of_kind(manifests, "ConfigMap")[own["envFrom"][0]["configMapRef"]["name"]]
        keys = {v["name"]: v["valueFrom"]["secretKeyRef"]["key"] for v in own.get("env", [])}
        variables = config["data"] | {setting: secret[key] for setting, key in keys.items()}
        address = f"{name}:{service['spec']['ports'][0]['port']}"
        containers.append(Container(address, own["args"], variables))
        probes += [own[f"{kind}Probe"] for kind in ("startup", "readiness", "liveness")]
    machine = Machine(containers, tmp_path)

    with machine.running() as processes:
        require_a_working_system(machine, processes)
        assert [passes(probe, machine) for probe in probes] == [True] * 12


def passes(probe, machine):
    if request := probe.get("httpGet"):
        url = machine.local(f"http://127.0.0.1:{request['port']}{request['path']}")
        return httpx.get(url, trust_env=False).is_success
    address = machine.local(f"127.0.0.1:{probe['grpc']['port']}")
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 60)
    return answer.status == answer.SERVING
