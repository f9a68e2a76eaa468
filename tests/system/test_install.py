import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.stack import Stack
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def installed(tmp_path):
    """The `tracewatch` command of a wheel, built from the source archive, in a new environment."""
    uv = os.environ.get("UV") or shutil.which("uv") or pytest.skip("needs uv")
    venv = tmp_path / "venv"

    def run(*arguments):
        variables = os.environ | {"UV_PROJECT_ENVIRONMENT": str(venv), "VIRTUAL_ENV": str(venv)}
        subprocess.run([uv, "--quiet", *arguments], cwd=CHECKOUT, env=variables, check=True)

    run("build", "--out-dir", tmp_path)
    run("sync", "--locked", "--no-dev", "--no-install-project")
    run("pip", "install", "--no-deps", *tmp_path.glob("*.whl"))
    return venv / "bin" / "tracewatch"


def test_a_wheel_does_the_whole_job_outside_the_checkout(tmp_path, installed):
    stack = Stack(tmp_path)
    stack.command = [installed]
    with stack:
        project = stack.create_project()
        trace = {"name": "shop", "input": "I would like a refund for my order"}
        stack.api.post("/traces/ingest", json={"project_id": project, "trace": trace})
        words = {"name": "User asks for a refund", "agent_name": "shop", "kind": "signal"}
        monitor = stack.api.post(f"/projects/{project}/monitors", json=words).json()["id"]
        summary = f"/projects/{project}/monitors/{monitor}/summary"

        eventually(lambda: stack.api.get(summary).json()["traces_seen"])
        assert stack.api.get(summary).json()["fit_count"] == 1
        for page in ("/", "/openapi.json"):
            assert stack.api.get(page, follow_redirects=True).status_code == 200
