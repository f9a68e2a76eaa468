"""Reads `deploy/` with its own tools, and runs what it describes as plain processes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.ports import free_ports
from tests.support.stack import MODEL_CACHE, environment

DEPLOY = Path(__file__).parents[2] / "deploy"
METRICS_PORT = "9464"


@dataclass
class Container:
    # The name by which the others reach it, and the port that they may use.
    address: str
    arguments: list[str]
    variables: dict[str, str]


def run_tool(program, *arguments, **variables):
    path = shutil.which(program) or pytest.skip(f"needs {program}")
    kept = {name: os.environ[name] for name in ("PATH", "HOME")}
    command = [path, *arguments]
    return subprocess.run(
        command, cwd=DEPLOY, env=kept | variables, capture_output=True, text=True, check=False
    )


def image(instruction):
    """What follows each such instruction in the Dockerfile's last stage."""
    stage = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]
    return re.findall(rf"^{instruction} (.*)", stage, re.MULTILINE)


class Machine:
    """Stands for all the hosts: their names become loopback, and their ports free ones."""

    def __init__(self, containers, folder):
        self._containers = containers
        self._folder = folder
        first = free_ports(4)
        self._ports = {str(port): first + n for n, port in enumerate([8080, 50051, 50052, 50053])}

    def local(self, text):
        return re.sub(r"\b\d{4,5}\b", lambda found: str(self._ports[found[0]]), text)

    @contextmanager
    def running(self):
        with ExitStack() as started:
            processes = [started.enter_context(self._running(each)) for each in self._containers]
            yield processes
            for process in processes:
                process.terminate()
            assert [process.wait(60) for process in processes] == [0] * len(processes)
        assert not list(self._folder.iterdir()), "a container's filesystem is read-only"

    @contextmanager
    def _running(self, container):
        [entrypoint], [own] = image("ENTRYPOINT"), image("ENV")
        program, *arguments = [*json.loads(entrypoint), *container.arguments]
        given = dict(pair.split("=", 1) for pair in shlex.split(own)) | container.variables
        settings = {
            name.removeprefix("TRACEWATCH_"): self._translate(name, value)
            for name, value in given.items()
            if name.startswith("TRACEWATCH_")
        }
        command = [Path(sys.executable).with_name(program), *arguments]
        variables = environment(model_cache_dir=MODEL_CACHE, **settings)
        with subprocess.Popen(command, cwd=self._folder, env=variables) as process:
            try:
                yield process
            finally:
                process.kill()

    def _translate(self, name, value):
        if name.endswith("_ADDRESS"):
            assert value in [container.address for container in self._containers]
            return f"127.0.0.1:{self.local(value.partition(':')[2])}"
        if name.endswith("_PORT"):
            return free_ports(1) if value == METRICS_PORT else self.local(value)
        return {"0.0.0.0": "127.0.0.1", "/data": self._folder / "data"}.get(value, value)
