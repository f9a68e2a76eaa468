"""The product as a deployment runs it: each part started by `tracewatch serve`, in replicas."""

import subprocess
from contextlib import suppress

import grpc
import httpx
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ports import free_ports
from tests.support.stack import Stack, environment
from tests.support.waiting import eventually
from tracewatch_common.settings import SERVICES

PARTS = (*SERVICES, "gateway")


class Replica:
    def __init__(self, part, number, first_port):
        self.part = part
        self.name = f"{part} {number}"
        offset = 1 + SERVICES.index(part) if part in SERVICES else 0
        self.address = f"127.0.0.1:{first_port + offset}"
        self.ports = {
            "port": first_port,
            "grpc_port": first_port + 1,
            "metrics_port": first_port + len(PARTS) + offset,
        }
        self.process = None

    def is_ready(self):
        """A gateway is ready once it reaches every service."""
        with suppress(grpc.RpcError, httpx.TransportError):
            if self.part == "gateway":
                return httpx.get(f"http://{self.address}/readyz", trust_env=False).is_success
            with grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)]) as channel:
                check = health_pb2_grpc.HealthStub(channel).Check
                return bool(check(health_pb2.HealthCheckRequest(), timeout=5))
        return False

    def calls_answered(self, rpc):
        url = f"http://127.0.0.1:{self.ports['metrics_port']}/metrics"
        return sum(
            sample.value
            for family in text_string_to_metric_families(httpx.get(url, trust_env=False).text)
            for sample in family.samples
            if sample.name == "tracewatch_rpc_seconds_count"
            and sample.labels["rpc"].endswith(f"/{rpc}")
            and sample.labels["code"] == "OK"
        )


class Deployment(Stack):
    """Nothing restarts a replica but `start`."""

    def __init__(self, folder, copies, **settings):
        super().__init__(folder, **settings)
        self.replicas = []
        for number in range(1, copies + 1):
            first_port = free_ports(2 * len(PARTS))
            self.replicas += [Replica(part, number, first_port) for part in PARTS]
        for service in SERVICES:
            addresses = (replica.address for replica in self.replicas_of(service))
            self.settings[f"{service}_address"] = ",".join(addresses)
        self.urls = [f"http://{gateway.address}" for gateway in self.replicas_of("gateway")]
        self.url = self.api.base_url = self.urls[0]

    def replicas_of(self, part):
        return [replica for replica in self.replicas if replica.part == part]

    def address(self, service):
        return self.replicas_of(service)[0].address

    def ended(self):
        return [
            each for each in self.replicas if not each.process or each.process.poll() is not None
        ]

    def start(self):
        """Starts, all at once, the replicas that are not running."""
        try:
            for replica in self.ended():
                self._launch(replica)
            for replica in self.replicas:
                eventually(lambda each=replica: self.ended() or each.is_ready(), seconds=180)
            assert not self.ended(), self.log[-5000:]
        except BaseException:
            self.kill()
            raise

    def kill(self, *replicas):
        """`kill -9` of these replicas, or of them all."""
        processes = [each.process for each in replicas or self.replicas if each.process]
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()

    stop = kill

    def _launch(self, replica):
        with self._log.open("a") as log:
            replica.process = subprocess.Popen(
                [*self.command, "serve", replica.part],
                env=environment(**self.settings | replica.ports),
                stdout=log,
                stderr=log,
            )
