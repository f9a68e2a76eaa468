"""The real product, started the way a user starts it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import grpc
import httpx
import psutil

from tests.support import clickhouse
from tests.support.ports import free_ports
from tests.support.waiting import eventually
from tracewatch_common.settings import SERVICES

ADMIN_KEY = "admin-key-for-tests"
SERVICE_KEY = "service-key-for-tests"
# Shared, because every new data directory would spend seconds preparing the model again.
MODEL_CACHE = Path(__file__).parents[2] / ".pytest_cache" / "model"
TRACEWATCH = [sys.executable, "-m", "tracewatch_cli"]


def environment(**settings):
    """This process's environment, with only the given Tracewatch settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRACEWATCH_")}
    kept.update({name: os.environ[name] for name in ["TRACEWATCH_MODEL_DIR"] if name in os.environ})
    given = {name: value for name, value in settings.items() if value is not None}
    return kept | {f"TRACEWATCH_{name.upper()}": str(value) for name, value in given.items()}


def bearer(key):
    """Metadata for a gRPC call."""
    return [("authorization", f"Bearer {key}")]


class Stack:
    """`tracewatch up` on free ports. Keyword arguments are settings, without their prefix."""

    def __init__(self, folder, *arguments, **settings):
        self.port = free_ports(4)
        self.grpc_port = self.port + 1
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir = folder / "data"
        self.command = TRACEWATCH
        self.arguments = arguments
        self.settings = {
            "data_dir": self.data_dir,
            "port": self.port,
            "grpc_port": self.grpc_port,
            "admin_key": ADMIN_KEY,
            "service_key": SERVICE_KEY,
            "model_cache_dir": MODEL_CACHE,
            **clickhouse.given_settings(),
            **settings,
        }
        self._log = folder / "up.log"
        self.api = self.client(ADMIN_KEY)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.api.close()
        self.stop()

    def start(self):
        starts = self.log.count("Tracewatch is running")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "up", *self.arguments],
                cwd=self._log.parent,
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def has_started():
            assert self.process.poll() is None, self.log
            return self.log.count("Tracewatch is running") > starts

        eventually(has_started, seconds=120)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        """`kill -9` of every process at once."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def part(self, name):
        """The process that runs one part now."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if " ".join(child.cmdline()).split() == ["tracewatch", name]:
                    return child
        raise LookupError(f"{name} is not running")

    def wait_until_ready(self):
        def is_ready():
            with suppress(httpx.TransportError):
                return self.api.get("/readyz").is_success

        eventually(is_ready)

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def client(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Past its limit the pool closes idle connections, even one that a thread has just taken.
        limits = httpx.Limits(max_connections=100, max_keepalive_connections=100)
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=90, trust_env=False, limits=limits
        )

    def address(self, service):
        return f"127.0.0.1:{self.grpc_port + SERVICES.index(service)}"

    def channel(self, service):
        return grpc.insecure_channel(self.address(service), [("grpc.enable_http_proxy", 0)])

    def create_project(self, name="Test"):
        return self.api.post("/projects", json={"name": name}).raise_for_status().json()["id"]

    def create_key(self, scope, project_id=None):
        body = {"name": "Test", "scope": scope, "project_id": project_id}
        return self.api.post("/api-keys", json=body).raise_for_status().json()["key"]
